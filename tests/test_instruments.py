"""Real instruments and real machines: each imperfection against a closed form or SymPy's truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import nonholo
from benchmarks.honesty import run_case
from benchmarks.instruments import Instrument
from benchmarks.lab_systems import LabSystem
from nonholo.networks.learning.progress import Progress
from tests.lab import fit_table, table_of

RANDOM_SEED = 3


def fit(table, reading=None, **options):
    return nonholo.fit(nonholo.read(table, **reading or {}), verbose=False, **options)


def followed(law, start, t):
    return solve_ivp(law, (t[0], t[-1]), start, t_eval=t, rtol=1e-9, atol=1e-9).y[0]


def findings(model):
    return " ".join(model.findings)


def test_filtered_drifting_noise_and_an_offset_marker_need_no_settings():
    instrument = Instrument(filtered=True, drift=True, offset=True)
    result = run_case("rubbing_sleigh", instrument, seed=0, bands=True)
    assert result["count"] == 1 and result["complete"]
    assert result["error"] < 2e-3 and result["in_errors"] < 3 and 0.8 < result["within"] < 0.97


def test_a_noisy_torque_does_not_shrink_its_gain():
    random, t = np.random.default_rng(RANDOM_SEED), 0.01 * np.arange(2000)

    def drive(time):
        return 0.5 * np.sin(1.3 * time) + 0.4 * np.sin(3.1 * time + 1) + 0.3 * np.sin(7 * time)

    angle = followed(lambda s, y: [y[1], -16 * np.sin(y[0]) - y[1] / 2 + 10 * drive(s)], [0, 0], t)
    noise = random.normal(size=(2, len(t)))
    table = pd.DataFrame({"t": t, "a": angle + 1e-3 * noise[0], "tau": drive(t) + 0.5 * noise[1]})
    model = fit(table, {"angles": ["a"], "inputs": ["tau"]})
    gain = model.coefficients["tau on a"]
    assert abs(gain.value - 10) < 3 * gain.error < 1.5 and model.metrics["complete"]


def sliding_spring(x, t):
    """x'' = −20 x − 2 sign(x'), in closed form: half swings about ±0.1, until it sticks."""
    path, since, half = np.empty(len(t)), 0.0, np.pi / np.sqrt(20)
    while abs(x) > 0.1:
        centre = np.copysign(0.1, x)
        path[t >= since] = centre + (x - centre) * np.cos(np.sqrt(20) * (t[t >= since] - since))
        x, since = 2 * centre - x, since + half
    path[t >= since] = x
    return path


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Each run is drawn aside by hand for 0.6 s, and then let go."""
    random, t, tables = np.random.default_rng(RANDOM_SEED), 0.02 * np.arange(400), []
    for run, size in enumerate([2.13, -2.45, 2.67, -1.92, 2.35]):
        x = np.r_[size * np.sin(np.pi / 2 * t[:30] / 0.6) ** 2, sliding_spring(size, t[:-30])]
        tables.append(pd.DataFrame({"run": run, "t": t, "x": x + random.normal(0, 2e-3, len(t))}))
    folder = tmp_path_factory.mktemp("released") / "run"
    return fit(pd.concat(tables), folder=folder), folder


def test_a_pull_by_hand_is_left_out_and_shaded(released):
    model, folder = released
    assert "Left out, since the motion is not free there" in findings(model)
    assert (folder / "figures/disturbances.png").exists()
    assert model.coefficients["L: x^2"].value == pytest.approx(-10, rel=2e-3)
    assert model.coefficients["dry friction on x"].value == pytest.approx(2, rel=0.02)


def test_dry_friction_sticks_in_a_simulation_and_slides_in_a_linearisation(released):
    model, t = released[0], np.linspace(0, 6, 61)
    path = model.simulate(t, [1.05], qdot=[0.0])
    assert path.q[:, 0] == pytest.approx(sliding_spring(1.05, t), abs=0.02)
    assert np.ptp(path.q[-10:]) < 1e-9 and abs(path.q[-1, 0]) > 0.02
    assert model.acceleration([[0.05], [0.15]], [0.0])[:, 0] == pytest.approx([0, -1], abs=0.05)
    assert model.linearize([0.0], [0.0])[0] == pytest.approx(np.array([[0, 1], [-20, 0]]), abs=0.1)


def test_exports_say_how_friction_sticks(released, tmp_path):
    for name in ("spring.py", "spring.c"):
        released[0].export(tmp_path / name)
        assert "Dry friction is the sign of its speed" in (tmp_path / name).read_text()


def test_inverse_dynamics_has_the_friction(released):
    force = released[0].inverse_dynamics([[0.5], [0.5]], [[1.0], [-1.0]], [[3.0], [3.0]])
    assert force[:, 0] == pytest.approx([3 + 10 + 2, 3 + 10 - 2], abs=0.1)


def test_inverse_dynamics_under_a_constraint_is_the_least_force():
    from tests.lab import lab_model

    model, q, qdot = lab_model("rubbing_sleigh"), np.array([0.3, -0.2, 0.7]), np.array([1, 0.5, 2])
    qdot, A = model.project(q, qdot=qdot), model.constraints(q)[0]
    free = model.acceleration(q, qdot)
    assert model.inverse_dynamics(q, qdot, free) == pytest.approx(np.zeros(3), abs=1e-9)
    ahead = np.array([np.cos(0.7), np.sin(0.7), 0])
    force = model.inverse_dynamics(q, qdot, free + ahead)
    assert A @ force == pytest.approx([0], abs=1e-9)
    assert force @ ahead == pytest.approx(ahead @ model.mass_matrix(q) @ ahead, rel=1e-3)


def test_feedback_leaves_a_gain_in_doubt():
    random, t, tables = np.random.default_rng(RANDOM_SEED), 0.01 * np.arange(150), []

    def held_upright(time, y):
        return [y[1], 30 * np.sin(y[0]) - 0.1 * y[1] + 10 * (-8 * y[0] - 0.3 * y[1])]

    for run in range(5):
        start = random.uniform(-0.15, 0.15, 2)
        tilt, rate = solve_ivp(held_upright, (0, t[-1]), start, t_eval=t, rtol=1e-9, atol=1e-9).y
        seen = tilt + random.normal(0, 1e-3, len(t))
        tables.append(pd.DataFrame({"run": run, "t": t, "a": seen, "tau": -8 * tilt - 0.3 * rate}))
    model = fit(pd.concat(tables), {"angles": ["a"], "inputs": ["tau"]})
    assert not model.metrics["complete"] and "signal of their own" in findings(model)
    assert not all(x.determined for x in model.coefficients.values())
    # Without its controller it falls over, which the band must allow for.
    path = model.forecast(t[:50], seen[:20], u=np.r_[tables[-1].tau[:20], np.zeros(30)])
    fallen = followed(lambda s, y: [y[1], 30 * np.sin(y[0])], [tilt[19], rate[19]], t[19:40])[-1]
    assert abs(path.q[39, 0] - fallen) > 5e-3 and path.lower[39, 0] < fallen < path.upper[39, 0]


def swings(sizes, noise):
    random, t = np.random.default_rng(RANDOM_SEED), 0.05 * np.arange(200)
    paths = (x * np.cos(np.sqrt(20) * t + k) for k, x in enumerate(sizes))
    return [pd.DataFrame({"t": t, "a": x + random.normal(0, noise, len(t))}) for x in paths]


def test_a_torsion_spring_gets_a_hint_at_degrees_unless_its_unit_is_given():
    tables = swings([4.0, 5.0, 4.5, 5.5], 5e-3)
    model = fit(tables, {"angles": ["a"]})
    assert model.acceleration([4.0], [0.0]) == pytest.approx([-80], rel=1e-3)
    assert "units={a: deg}" in findings(model)
    assert "The data show no friction: any that there is makes under" in findings(model)
    assert "deg" not in findings(fit(tables, {"angles": ["a"], "units": {"a": "rad"}}))


def test_an_input_without_effect_is_named_with_a_bound():
    tables = [x.assign(u=np.sin(1.7 * x.t + k)) for k, x in enumerate(swings([1, 2, 3, 4], 5e-3))]
    said = findings(fit(tables, {"inputs": ["u"]}))
    assert "no force depends on u. Any effect that it has is under" in said


@pytest.mark.parametrize("angles", [[], ["a"]])
@pytest.mark.parametrize("kind", ["uniform", "normal", "walk"])
def test_pure_noise_gives_no_model(kind, angles):
    random = np.random.default_rng(RANDOM_SEED)
    values = random.uniform(-3, 3, 3000) if kind == "uniform" else random.normal(0, 0.5, 3000)
    table = pd.DataFrame({"t": 0.01 * np.arange(3000), "a": values})
    if kind == "walk":
        table["a"] = 0.01 * values.cumsum()
    with pytest.raises(nonholo.InputError, match=r"noise|usable samples"):
        fit(table, {"angles": angles, "units": dict.fromkeys(angles, "rad"), "flips": "keep"})


@pytest.mark.parametrize("hidden_by", ["a wild sample", "a long rest", "a coarse encoder"])
def test_motion_is_not_taken_for_noise(hidden_by):
    t = 0.01 * np.arange(200_000 if hidden_by == "a long rest" else 2000)
    q = np.random.default_rng(RANDOM_SEED).normal(0, 1e-3, len(t))
    q[-2000:] += np.sin(3 * t[:2000])
    q[500] += 1e6 * (hidden_by == "a wild sample")
    if hidden_by == "a coarse encoder":
        t = np.arange(0, 10, 1e-4)
        q = np.round(40 * np.sin(3 * t)) / 40
    model = nonholo.fit(t, q, verbose=False)
    assert model.acceleration([0.5], [0.0]) == pytest.approx(-4.5, rel=1e-3)


def test_a_loss_that_climbs_and_stays_high_ends_the_training():
    def progress(losses):
        return Progress(history=[{"step": k, "train/loss": x} for k, x in enumerate(losses, 1)])

    assert progress([5, 1, 20, 30, 40, 90]).is_climbing
    assert not progress([5, 1, 20, 30, 40, 2]).is_climbing
    assert not progress([500, 100, 50, 20, 10, 1]).is_climbing


def test_a_stated_torque_sets_the_units_of_a_found_lagrangian():
    from tests.lab import SYSTEMS, fit_table, lab_table

    system = SYSTEMS["cart_pole"]
    physics = nonholo.Physics(constraints=[], forces={"x": "3*volts"}, rest="formula")
    found = fit_table(system, lab_table("cart_pole"), physics=physics).coefficients
    assert all(x.determined for x in found.values()) and not any("volts" in x for x in found)
    assert found["L: x_dot^2"].value == pytest.approx(1.3 / 2, rel=2e-3)


def test_a_block_that_only_slides_down_may_have_dry_friction():
    random, t = np.random.default_rng(RANDOM_SEED), 0.01 * np.arange(200)
    slides = (speed * t + 1.5 * t**2 + random.normal(0, 1e-3, len(t)) for speed in (1, 2, 3, 4))
    said = findings(fit([pd.DataFrame({"t": t, "x": x}) for x in slides]))
    assert "the data do not rule it out" in said


def test_a_knock_in_the_test_run_alone_is_not_scored():
    tables = swings([1, 2, 3, 4, 5], 2e-3)
    after = tables[3].t.clip(lower=5) - 5
    tables[3]["a"] += np.sin(np.sqrt(20) * after)
    model = fit(tables)
    assert "run 3, 4." in findings(model) and model.metrics["error_beyond_noise"] < 1e-3


def test_one_settled_sine_determines_neither_gravity_nor_the_gain():
    random, t = np.random.default_rng(RANDOM_SEED), 0.01 * np.arange(2000)
    # The settled answer of q'' = −15 q − 0.6 q' + 12 u, to u = sin 6t / 10.
    q = (1.2 / (15 - 36 + 3.6j) * np.exp(6j * t)).imag + random.normal(0, 1e-3, len(t))
    model = fit(pd.DataFrame({"t": t, "q": q, "u": np.sin(6 * t) / 10}), {"inputs": ["u"]})
    assert not model.coefficients["L: q^2"].determined and not model.metrics["complete"]
    assert "signal of their own" in findings(model) and "makes under" not in findings(model)


def test_a_hold_by_hand_is_not_taken_for_an_equilibrium():
    random, t = np.random.default_rng(RANDOM_SEED), 0.01 * np.arange(1000)
    swing = followed(lambda s, y: [y[1], -19.62 * np.sin(y[0]) - 0.2 * y[1]], [1, 0], t)
    by_hand = np.r_[np.sin(np.pi / 2 * t[:100]) ** 2, 1 + 3e-3 * np.sin(50 * t[:100])]
    angle = np.r_[by_hand, swing] + random.normal(0, 5e-4, 1200)
    model = fit(pd.DataFrame({"t": 0.01 * np.arange(1200), "a": angle}), {"angles": ["a"]})
    assert model.coefficients["L: cos(a)"].value == pytest.approx(19.62, rel=1e-3)
    assert len(model.coefficients) == 3


def test_a_torque_with_the_wrong_sign_is_told():
    from tests.lab import SYSTEMS, fit_table, lab_table

    physics = nonholo.Physics(constraints=[], forces={"x": "-3*volts"}, rest="formula")
    model = fit_table(SYSTEMS["cart_pole"], lab_table("cart_pole"), physics=physics)
    assert "Check the signs of the inputs" in findings(model) and not model.metrics["complete"]


def test_the_imbalance_of_a_fast_rotor_is_found_within_the_counts_of_its_encoder():
    rotor = LabSystem(
        "turn",
        "0.001*turn_dot**2 + 0.05*cos(turn)",
        [3, 10],
        centre=[0, 200],
        angles="turn",
        inputs="torque",
        forces={"turn": "0.03*torque - 0.0001*turn_dot"},
    )
    table, count = table_of(rotor, rotor.motion(0, 4, 2, 1000), 0), 2 * np.pi / 2048
    table["turn"] = count * np.round(table["turn"] / count)
    physics = nonholo.Physics("J*turn_dot**2 + U*cos(turn)", [], rotor.forces)
    value, error, _ = fit_table(rotor, table, physics=physics).coefficients["U"]
    assert abs(value - 0.05) < 4 * error < 0.01


def test_an_uneven_floor_does_not_stand_in_for_friction_beside_the_marker():
    instrument = Instrument(filtered=True, offset=True, noisy_inputs=True)
    result = run_case("rubbing_sleigh", instrument, 275)
    assert result["complete"] and result["error"] < 3e-3 and result["in_errors"] < 3
