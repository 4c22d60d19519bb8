"""From a recording to samples, and the choices that are made from them."""

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from benchmarks.from_files import TIMES, simulate_runs
from benchmarks.textbook_systems import SYSTEMS
from nonholo import InputError, fit, pipeline
from nonholo.cli.composing import settings_with
from nonholo.data.mass import constant_mass
from nonholo.data.pieces import pooled
from nonholo.data.recording import Episode, Recording
from nonholo.estimation.preparing import Prepared
from nonholo.estimation.smoothing import spacing_and_bins
from tests.support import settings_for


@pytest.fixture
def random():
    return np.random.default_rng(0)


def waves(t, order=0):
    rates = np.array([3.0, 7.0])
    return rates**order * np.sin(rates * t[:, None] + order * np.pi / 2)


def recording_of(*runs, names=("a", "b"), angles=()):
    return Recording([Episode(t, q) for t, q in runs], list(names), list(angles))


def pieces_of(*arguments):
    prepared = Prepared(*arguments)
    return prepared.pieces(prepared.motion)


def problem_of(recording, **changes):
    return pipeline.prepare(settings_with({"system": "recording"} | changes), recording)


def discovered(recording, **changes):
    """The problem after the search, and what was printed on the way."""
    said = []
    problem = pipeline.discover(problem_of(recording, **changes), changes, said.append)
    return problem, "\n".join(said)


def counted(recording, **changes):
    """Without the search for the dynamics."""
    alone = {"model": "lagrangian", "conclusions": False, "system.resmooth": False}
    return discovered(recording, **alone | changes)


@pytest.mark.parametrize(("jitter", "bound"), [(0, 1e-3), (2e-4, 0.02), (5e-3, 0.1)])
def test_the_smoothing_suits_the_noise_on_uneven_steps(jitter, bound, random):
    t = np.cumsum(random.uniform(0.005, 0.015, 2000))
    (piece,) = pieces_of(recording_of((t, waves(t) + random.normal(0, jitter, (2000, 2)))), "qdot")
    true = waves(piece.t, 2)
    assert ((piece.samples.motion_rate - true).std(0) < bound * true.std(0)).all()


def test_no_derivative_is_taken_across_a_gap_a_glitch_or_a_standstill():
    t = np.arange(3000) / 100
    q = waves(t)
    q[1000:1500] = q[1000]
    q[2500:2503] = 5  # a tracker that has lost its marker
    kept = (t < 20) | (t > 21)
    pieces = pieces_of(recording_of((t[kept], q[kept])), "qdot")
    assert len(pieces) == 3  # the glitch is dropped, and the path bridges it
    for piece in pieces:
        np.testing.assert_allclose(piece.samples.motion_rate, waves(piece.t, 2), atol=0.1)


def test_a_short_motion_in_a_long_rest_is_kept(random):
    t = np.arange(20_000) / 100
    q = waves(t.clip(100, 104)) + random.normal(0, 2e-4, (20_000, 2))
    kept = np.concatenate([piece.t for piece in pieces_of(recording_of((t, q)), "qdot")])
    assert len(kept) > 300 and kept.min() > 99.5 and kept.max() < 104.5


def test_a_stray_point_is_mended_without_a_cut(random):
    t = np.arange(2000) / 100
    q = waves(t) + random.normal(0, 2e-4, (2000, 2))
    q[1000] += 0.1
    prepared = Prepared(recording_of((t, q)), "qdot")
    (piece,) = prepared.pieces(prepared.motion)
    assert prepared.strays == 2
    misses = np.abs(piece.samples.motion_rate - waves(piece.t, 2))
    assert misses[np.abs(piece.t - 10) < 1].max() < 0.6


def test_smoothing_again_along_a_formula_cuts_the_noise_that_networks_train_on(random):
    t, rates = np.arange(300) / 100, np.array([3.0, 7.0])
    runs = [
        (t, size * np.sin(rates * t[:, None] + phase) + random.normal(0, 1e-3, (300, 2)))
        for size, phase in random.uniform(0.5, [[1.5], [6]], (8, 2, 2))
    ]
    first, second = (
        counted(recording_of(*runs), conclusions=again, **{"system.resmooth": again})[0]
        for again in (False, True)
    )

    def error(problem):
        return (
            problem.training.train.motion_rate.numpy() + rates**2 * problem.training.train.q.numpy()
        ).std(0)

    assert (error(second) < error(first) / 2).all()
    assert np.array_equal(first.reference.test.motion_rate, second.reference.test.motion_rate)


def test_held_out_data_are_whole_runs_or_blocks_apart():
    t = np.arange(1400) / 100
    split = problem_of(recording_of(*[(t, waves(t))] * 8)).split
    runs = [{span.run for span in spans} for spans in split[:3]]
    assert sum(map(len, runs)) == len(set.union(*runs)) == 8 and all(runs)
    task = problem_of(recording_of((t, waves(t))))
    test = task.prepared.within(task.split.test)
    fitted, tested = (np.concatenate([x.t for _, x in each]) for each in (task.motion, test))
    assert sorted([*fitted, *tested]) == list(t) and min(len(x.t) for _, x in test) > 50
    assert fitted.max() < 0.86 * tested.max()


def test_a_mass_matrix_gives_momenta_and_forces():
    t, mass = np.arange(500) / 100, np.array([[2.0, 0.5], [0.5, 1.0]])
    (piece,) = pieces_of(recording_of((t, waves(t))), "p", constant_mass(mass, 2))
    np.testing.assert_allclose(piece.samples.motion_rate, waves(piece.t, 2) @ mass, atol=0.05)

    def varying(q):
        return torch.diag_embed(1 + q**2)

    samples = pooled(pieces_of(recording_of((t, waves(t))), "p", varying), 50)
    q, v, a = samples.q, samples.qdot, -samples.q * [9, 49]
    np.testing.assert_allclose(
        samples.motion_rate, (1 + q**2) * a + 2 * q * v**2, rtol=0, atol=0.05
    )
    with pytest.raises(InputError, match="positive"):
        constant_mass([[1, 2], [2, 1]], 2)


def test_too_little_motion_is_refused():
    t = np.arange(60) / 100
    with pytest.raises(InputError, match="60 usable samples"):
        Prepared(recording_of((t, waves(t))), "qdot")


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_count_is_right_from_jittery_positions_in_any_units(name, random):
    system = SYSTEMS[name]
    q = simulate_runs(system, 10, seed=0).q.transpose(0, 1).numpy()
    q = q + random.normal(0, [0.2, 0.2, 2e-4] if name == "sleigh" else 2e-4, q.shape)
    units = np.array([1.0 if each in system.angles else 1000.0 for each in system.coordinates])
    problems = [
        counted(
            recording_of(
                *((TIMES.numpy() * time, x * scale) for x in q),
                names=system.coordinates,
                angles=system.angles,
            )
        )
        for scale, time in ((1, 1), (units, 60))
    ]
    assert [x.layout.n_constraints for x, _ in problems] == [system.n_constraints] * 2
    assert "Warning" not in problems[0][1]
    slips = [x.reference.evidence[0].held_out for x, _ in problems]
    assert slips[0] == pytest.approx(slips[1], rel=0.02)


def orbit(speed, radius=1.0, turned=0.0):
    def gravity(time, z):
        return [*z[2:], *(-z[:2] / np.hypot(*z[:2]) ** 3)]

    t, out = np.arange(0, 30, 0.02), np.array([np.cos(turned), np.sin(turned)])
    start = [*(radius * out), -speed * out[1], speed * out[0]]
    return t, solve_ivp(gravity, (0, 30), start, t_eval=t, rtol=1e-10, atol=1e-10).y[:2].T


def test_one_orbit_is_no_constraint_and_warns_of_conserved_quantities():
    single, said = counted(recording_of(orbit(1.15)))
    assert single.layout.n_constraints == 0 and "conserve" in said and single.reference.one_path
    x = single.training.train
    states = Recording(
        [Episode(None, x.q.numpy(), x.qdot.numpy(), x.motion_rate.numpy())], ["a", "b"], []
    )
    problem, said = counted(states)
    assert problem.layout.n_constraints == 0 and "conserve" in said


def test_unrelated_states_are_no_path_even_with_times(random):
    q, qdot = random.normal(size=(2, 500, 2))
    states = Recording([Episode(np.arange(500.0), q, qdot, -q)], ["a", "b"], [])
    assert not Prepared(states, "qdot").are_paths


@pytest.mark.parametrize(("count", "turned"), [(2, 6), (3, 0), (8, 6), (12, 0)])
def test_several_orbits_have_no_constraint(count, turned):
    """Not even with like angular momenta, and their axes in line."""
    starts = np.random.default_rng(0).uniform([0.85, 0.9, 0], [1.15, 1.2, turned], (count, 3))
    several, said = counted(recording_of(*(orbit(*start) for start in starts)))
    assert several.layout.n_constraints == 0
    assert count < 4 or "four or more" not in said.lower()


def test_a_few_runs_pin_constraints_that_need_one_coordinate(random):
    cart = SYSTEMS["cart"]
    q = simulate_runs(cart, 7, seed=0).q.transpose(0, 1).numpy()
    runs = ((TIMES.numpy(), x + random.normal(0, 2e-4, x.shape)) for x in q)
    layout = counted(recording_of(*runs, names=cart.coordinates, angles=cart.angles))[0].layout
    assert (layout.n_constraints, layout.constraint_inputs) == (3, (2,))


def test_a_wavy_rail_is_a_constraint():
    t, runs = TIMES.numpy(), []
    for start, speed in np.random.default_rng(0).uniform(-2, 2, (20, 2)):
        x = start + speed * np.sin(t)
        runs.append((t, np.c_[x, 0.3 * np.sin(2 * x)]))
    assert counted(recording_of(*runs))[0].layout.n_constraints == 1


def test_a_slipping_wheel_counts_and_comes_with_its_slip(random):
    """It drifts sideways by a twentieth of its speed, at a pace of its own."""
    t, runs = np.arange(6000) / 1000, []
    for a, b, c, d in random.uniform(0, 6, (6, 4)):
        speed, heading = 1 + 0.5 * np.sin(1.3 * t + a), b + 1.5 * np.sin(1.1 * t + c)
        velocity = (speed + 0.07j * np.sin(2.3 * t + d)) * np.exp(1j * heading)
        place = (np.cumsum(velocity) - velocity / 2) / 1000
        q = np.c_[place.real, place.imag, heading][::20]
        runs.append((t[::20], q + random.normal(0, 1e-3, q.shape)))
    problem, said = counted(recording_of(*runs, names=["x", "y", "heading"], angles=["heading"]))
    first = problem.reference.evidence[0]
    assert (problem.layout.n_constraints, first.verdict) == (1, "slips")
    assert 0.04 < first.held_out < 0.09
    assert "Constraint 1 slips by" in said and "noise explains" not in said


def test_choices_follow_the_data_unless_overridden():
    recording = recording_of(orbit(1.15))
    model = problem_of(recording).settings.model
    assert (model.family, model.friction) == ("lagrangian", "auto")
    assert problem_of(recording, **{"system.mass": [1, 1]}).settings.model.family == "mechanical"
    forced, said = counted(recording, **{"system.constraints": 1, "model.friction": False})
    assert "Constraints: 1, as set" in said
    assert forced.layout.n_constraints == 1 and forced.settings.model.friction is False
    with pytest.raises(InputError, match="needs momenta"):
        problem_of(recording, model="mechanical")
    with pytest.raises(InputError, match="mass must be constant"):
        problem_of(recording, **{"system.mass": 1, "model": "lnn"})
    with pytest.raises(InputError, match="fewer than the 2 coordinates"):
        problem_of(recording, **{"system.constraints": 2})


@pytest.mark.parametrize("model", ["auto", "lnn"])
def test_python_and_the_command_share_their_defaults(model):
    ours = settings_with({"system": "recording", "model": model, "callbacks": "quiet"})
    assert ours == settings_for("system=recording", f"model={model}", "callbacks=quiet")


@pytest.mark.parametrize("rate", [1000, 10_000])
@pytest.mark.parametrize("instrument", ["noisy", "humming", "encoder"])
def test_a_fast_log_is_cut_at_a_rest_and_not_at_its_turning_points(rate, instrument, random):
    t, count = np.arange(0, 8 * np.pi, 1 / rate), 2 * np.pi / 1024
    q = np.where(t < 6 * np.pi, 0.5 * np.cos(2 * t), 0.5)
    if instrument == "encoder":
        q = count * np.round(q / count)
    else:
        q += random.normal(0, 2e-3, len(t)) + 2e-3 * np.sin(295 * t) * (instrument == "humming")
    prepared = Prepared(recording_of((t, q[:, None]), names="a"), "qdot")
    (stretch,) = prepared.motion
    np.testing.assert_allclose(stretch.episode.t[[0, -1]], [0, 6 * np.pi], atol=1)
    if instrument != "humming":  # which is motion too
        (piece,) = prepared.pieces(prepared.motion)
        assert np.median(np.abs(piece.samples.motion_rate + 4 * piece.samples.q)) < 0.05


@pytest.mark.parametrize("noise", [2e-3, 2e-2])
def test_dips_that_white_noise_has_by_chance_do_not_bring_the_knots_closer(noise, random):
    t = np.arange(361) / 60
    draws = np.sin(2 * t)[:, None] + random.normal(0, noise, (50, 4, len(t), 1))
    spacings = [spacing_and_bins([Episode(t, q) for q in runs])[0] for runs in draws]
    assert np.quantile(spacings, 0.05) > 0.07  # two samples are 0.033 s


@pytest.mark.parametrize(("counts", "held"), [(1024, 1), (1e9, 10), (4096, 33)])
def test_a_fast_log_of_a_coarse_or_slow_instrument_gives_its_pendulum(counts, held):
    rows, count = np.arange(20_000), 2 * np.pi / counts
    read_at = rows // held * held / 1000
    q = count * np.round(np.exp(-0.02 * read_at) * np.cos(2 * read_at) / count)
    model = fit(rows / 1000, q, verbose=False)
    accelerations = model.acceleration([[0.5], [0.0]], [[0.0], [1.0]])[:, 0]
    np.testing.assert_allclose(accelerations, [-0.5 * (4 + 0.02**2), -0.04], atol=5e-4)
