"""Rigid bodies in space, against Newton's and Euler's equations."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import nonholo
from benchmarks.bodies import GYROSCOPE, true_moments
from benchmarks.body_plants import MARKER, MOUNT, PLANTS, POSE, RATE, misses, noisy, table_of

SHORT = {"count": 4, "seconds": 2.0}


def recording_of(plant, seed=0):
    return nonholo.read(table_of(noisy(plant.poses(seed, **SHORT), seed)))


@cache
def fitted(name):
    return nonholo.fit(recording_of(PLANTS[name]), verbose=False)


def moments_of(model):
    return np.linalg.eigvalsh(model.body.inertia)


@pytest.mark.parametrize("name", [x for x in PLANTS if x not in ("coin", "ball_on_a_table")])
def test_the_kind_the_shape_and_the_inertia_are_found(name):
    plant, model = PLANTS[name], fitted(name)
    assert (model.body.kind, model.body.shape) == (plant.kind, plant.shape)
    np.testing.assert_allclose(moments_of(model), true_moments(plant), rtol=0.02)
    assert model.metrics["complete"] and not any("Warning" in x for x in model.findings)
    centre = MOUNT.apply(-MARKER, inverse=True)
    if plant.kind == "pivoted":
        np.testing.assert_allclose(
            model.body.pivot, centre + MOUNT.apply(plant.centre, inverse=True), atol=1e-4
        )
        centre = -MOUNT.apply(plant.centre, inverse=True) / np.linalg.norm(plant.centre)
    np.testing.assert_allclose(model.body.centre_of_mass, centre, atol=1e-3)
    true = plant.poses(9, 3, 1.5)
    path = model.forecast(np.arange(len(true)) / RATE, noisy(true[:90], 9))
    distances, angles = misses(path.q[-1], true[-1])
    assert distances.max() < 3e-3 and angles.max() < 0.03


@pytest.mark.parametrize("name", ["thrown", "heavy_top"])
def test_a_past_whose_quaternion_is_written_otherwise_is_refused(name):
    model, t = fitted(name), np.arange(30) / RATE
    true = PLANTS[name].poses(9, 1, 0.5)[:30, 0]
    past = noisy(true[:, None], 9)[:, 0]
    with pytest.raises(nonholo.InputError, match="w first"):
        model.forecast(t, past[:, [0, 1, 2, 6, 3, 4, 5]])
    with pytest.raises(nonholo.InputError, match="inverse rotation"):
        model.forecast(t, past * [1, 1, 1, -1, -1, -1, 1])
    rough = np.random.default_rng(0).normal(true, 5 * np.asarray(model.noise))
    assert misses(model.forecast(t, rough).q, true)[1].max() < 0.03


def test_friction_and_the_floor_are_found_and_equations_print_in_the_body_frame():
    model = fitted("tyre_on_a_slope")
    truth = {"rolling_friction": 2e-3, "slope_east": 0.02, "radius": 0.1, "tube_radius": 0.02}
    for name, value in truth.items():
        assert (
            abs(model.coefficients[name].value - value)
            < 4 * model.coefficients[name].error
            < value / 10
        )
    symbols = {str(y) for x in model.equations(forces=True) for y in x.rhs.free_symbols}
    assert {"omega_x", "up_z"} <= symbols and not any(x.startswith("q") for x in symbols)
    assert "2 of 4 holonomic" in " ".join(model.findings)


def test_a_turning_table_and_a_tracker_in_millimetres_with_y_up():
    plant = replace(PLANTS["ball_on_a_table"], table_rate=1.5)
    poses = noisy(plant.poses(0, **SHORT), 0)[..., [1, 2, 0, 4, 5, 3, 6]] * [*[1e3] * 3, 1, 1, 1, 1]
    recording = nonholo.read(table_of(poses), up="y", units=dict.fromkeys("xyz", "mm"))
    model = nonholo.fit(
        recording, physics={"rigid_body": "rolling", "known": {"radius": 50}}, verbose=False
    )
    assert model.coefficients["table_rate"].value == pytest.approx(1.5, rel=0.01)
    assert model.coefficients["radius"][:2] == (50, 0)
    np.testing.assert_allclose(moments_of(model), 2 / 3 * 50**2, rtol=0.01)


def test_a_plain_ball_on_a_level_floor_does_not_show_its_inertia():
    plant = replace(PLANTS["ball_on_a_table"], table_rate=0.0)
    model = nonholo.fit(recording_of(plant), verbose=False)
    assert model.body.sizes["radius"] == pytest.approx(0.05, rel=0.01)
    assert np.isnan(np.diag(model.body.inertia)).all()
    assert any("does not determine moment_1" in x for x in model.findings)


def test_a_skid_and_a_hop_are_named_and_left_out():
    plant = PLANTS["chaplygin_ball"]
    poses, t = plant.poses(0, **SHORT), np.arange(2 * RATE + 1) / RATE
    poses[:, 0, 0] += 0.05 * (t - 0.8).clip(0, 0.25) / 0.25
    poses[:, 2, 2] += (4.9 * (t - 1) * (1.2 - t)).clip(0)
    model = nonholo.fit(nonholo.read(table_of(noisy(poses, 0))), verbose=False)
    text = " ".join(model.findings)
    assert "slips in run 0, 0.7" in text and re.search(
        r"leaves the floor in run 2, \S+ to 1.2", text
    )
    np.testing.assert_allclose(moments_of(model), true_moments(plant), rtol=0.02)


def test_a_gyroscope_alone_gives_the_moments_of_a_free_body():
    plant, t = PLANTS["thrown"], np.arange(100) / 100
    omega = plant.followed(plant.first_states(0, 8), t)[..., 7:10].swapaxes(0, 1)
    omega[2, 85:] *= np.linspace(1, 0, 15)[:, None]  # a catch
    table = pd.DataFrame(
        np.random.default_rng(0).normal(np.concatenate(omega), 0.01), columns=[*GYROSCOPE]
    )
    recording = nonholo.read(table.assign(t=np.tile(t, 8)), coordinates=[], sensors=GYROSCOPE)
    model = nonholo.fit(recording, physics=nonholo.Physics(rigid_body="free"), verbose=False)
    np.testing.assert_allclose(moments_of(model), [0.3, 0.8, 1], atol=0.005)
    assert model.body.centre_of_mass is None and "to 0.99 s" in " ".join(model.findings)
    path = model.forecast(t, sensors=omega[0, :40])
    np.testing.assert_allclose(path.sensors, omega[0], atol=0.05)
    with pytest.raises(nonholo.InputError, match="needs its orientation"):
        nonholo.fit(recording, physics=nonholo.Physics(rigid_body="rolling"), verbose=False)


def test_stated_physics_may_use_omega_and_up_and_the_rest_is_found():
    plant = replace(PLANTS["heavy_top"], centre=np.array([0, 0, -0.03]), drag=2e-4)
    poses = plant.followed(plant.first_states(0, 4), np.arange(2 * RATE) / RATE)[..., :7]
    recording = nonholo.read(table_of(noisy(poses, 0)), POSE[3:])
    physics = nonholo.Physics(
        "A/2*omega_x**2 + B/2*omega_y**2 + C/2*omega_z**2 - 9.81*0.03*up_z",
        constraints=[],
        rest="formula",
    )
    found = nonholo.fit(recording, physics=physics, verbose=False).coefficients
    assert [*found] == ["A", "B", "C", "drag"]
    np.testing.assert_allclose(
        [x.value for x in found.values()], [2.9e-3, 3.3e-3, 4e-3, 2e-4], rtol=0.01
    )
    physics = nonholo.Physics(
        rigid_body="pivoted", forces={f"omega_{x}": f"-c*omega_{x}" for x in "xyz"}
    )
    found = nonholo.fit(recording, physics=physics, verbose=False).coefficients
    assert found["c"].value == pytest.approx(2e-4 / 0.03, rel=0.01)


def test_a_run_has_its_drawing_and_its_model_can_be_saved_and_exported(tmp_path):
    model = nonholo.fit(recording_of(PLANTS["coin"]), folder=tmp_path / "run", verbose=False)
    assert {"body.png", "animation.svg"} <= {x.name for x in (tmp_path / "run/figures").iterdir()}
    model.save(tmp_path / "coin.ckpt")
    again = nonholo.load(tmp_path / "coin.ckpt")
    assert again.body.shape == "disk" and again.physics.rigid_body == "rolling"
    poses = PLANTS["coin"].poses(1, 1, 0.5)[:, 0]
    path = again.forecast(np.arange(len(poses)) / RATE, poses[:30])
    q, qdot = path.q[29], path.qdot[29]
    later = again.simulate(np.arange(32) / RATE, q, qdot=qdot)
    assert later.status == "ok" and misses(later.q[-1:], poses[-1:])[1] < 0.01
    again.export(tmp_path / "coin.py")
    exported = {}
    exec((tmp_path / "coin.py").read_text(), exported)
    np.testing.assert_allclose(
        exported["rhs"](0, np.r_[q, qdot])[7:], again.acceleration(q, qdot), atol=1e-9
    )
    step = 1e-6 * np.eye(14)[4]
    change = (
        again.acceleration(q + step[:7], qdot) - again.acceleration(q - step[:7], qdot)
    ) / 2e-6
    np.testing.assert_allclose(again.linearize(q, qdot)[0][7:, 4], change, atol=1e-4)


@cache
def tumbling():
    return PLANTS["chaplygin_ball"].poses(0, 1, 2)[:, 0]


def assert_same_pose(recording, true):
    assert recording.coordinates == POSE and not recording.warnings
    q = recording.runs[0].q
    assert max(map(np.max, misses(q, true))) < 1e-6
    assert np.abs(np.diff(q, axis=0)).max() < 0.1 and np.allclose(
        np.linalg.norm(q[:, 3:], axis=1), 1
    )


@pytest.mark.parametrize("form", ["signs", "w first", "q0", "ROS", "matrix", "whole numbers"])
def test_a_pose_that_tilts_stays_a_quaternion_in_any_form(form):
    true = tumbling()
    place, e = true[:, :3], true[:, 3:] * np.random.default_rng(0).choice([-1, 1], (len(true), 1))
    matrix = Rotation.from_quat(e).as_matrix().reshape(-1, 9)
    names, values = {
        "signs": (POSE, np.c_[place, e]),
        "w first": (["QW", "QX", "QY", "QZ", "tx", "ty", "tz"], np.c_[np.roll(e, 1, 1), place]),
        "q0": ([*"xyz", "q0", "q1", "q2", "q3"], np.c_[place, np.roll(e, 1, 1)]),
        "ROS": (
            [f"field.pose.position.{x}" for x in "xyz"]
            + [f"field.pose.orientation.{x}" for x in "xyzw"],
            np.c_[place, e],
        ),
        "matrix": ([*"xyz", *(f"r{i}{j}" for i in "123" for j in "123")], np.c_[place, matrix]),
        "whole numbers": (POSE, np.c_[place, np.rint(e * 2**30)]),
    }[form]
    table = pd.DataFrame(values, columns=names).assign(t=np.arange(len(true)) / RATE)
    assert_same_pose(nonholo.read([table, table]), true)
    assert nonholo.read(table, angles=["yaw", "pitch", "roll"]).angles == ["yaw", "pitch", "roll"]


@pytest.mark.parametrize(
    "names", ["q1 q2 q3 q4", "quat_0 quat_1 quat_2 quat_3", "a[0] a[1] a[2] a[3]"]
)
def test_a_quaternion_whose_order_nothing_settles_is_refused_where_it_is_needed(names):
    true, names = tumbling(), [*"xyz", *names.split()]
    table = pd.DataFrame(true, columns=names).assign(t=np.arange(len(true)) / RATE)
    with pytest.raises(nonholo.InputError, match="whether w comes first"):
        nonholo.read(table)
    assert_same_pose(nonholo.read(table, columns=[*POSE, "t"]), true)
    assert nonholo.read(table, ["x", "y"]).coordinates == ["x", "y"]
    np.testing.assert_allclose(nonholo.read(table, names).runs[0].q, true)


def test_four_joints_that_hardly_move_are_no_quaternion():
    t, names = np.arange(200) / 100, ["q0", "q1", "q2", "q3"]
    q = np.array([1, 2, -1, 0.5]) + 0.01 * np.sin(np.outer(t, [3, 4, 5, 6]))
    assert nonholo.read(pd.DataFrame(q, columns=names).assign(t=t)).coordinates == names


def test_three_or_more_markers_give_a_pose_even_while_one_is_hidden():
    true, own = tumbling(), np.array([[0, 0, 0], [0.1, 0, 0], [0.03, 0.08, 0], [0.02, 0.02, 0.06]])
    places = (
        true[:, None, :3] + (own - own.mean(0)) @ Rotation.from_quat(true[:, 3:]).as_matrix().mT
    )
    places[50:70, 1] = np.nan
    names = [f"{x}_{axis}" for x in ("top", "left", "right", "tip") for axis in "xyz"]
    table = pd.DataFrame(places.reshape(-1, 12), columns=names).assign(
        t=np.arange(len(true)) / RATE
    )
    assert_same_pose(nonholo.read([table, table]), true)
    assert_same_pose(nonholo.read(table, markers=["top", "left", "right", "tip"]), true)
    table["tip_x"] += np.linspace(0, 0.1, len(table))
    assert len(nonholo.read(table).coordinates) == 12
    with pytest.raises(nonholo.InputError, match="do not keep their distances"):
        nonholo.read(table, markers=["top", "left", "tip"])


@pytest.mark.parametrize("side", [1, -1])
def test_a_pendulum_whose_centre_of_mass_lies_along_the_tracked_z_axis(side):
    inertia, centre = np.diag([0.5, 0.4, 0.2]), np.array([0, 0, side])

    def rates(_, state):
        e, omega = state[:4], state[4:]
        weight = Rotation.from_quat(e).inv().apply([0, 0, -9.81])
        torque = np.cross(centre, weight) - np.cross(omega, inertia @ omega)
        turning = np.r_[e[3] * omega + np.cross(e[:3], omega), -e[:3] @ omega] / 2
        return np.r_[turning, np.linalg.solve(inertia, torque)]

    t, start = np.arange(0, 6, 0.01), Rotation.from_rotvec([0.8 + np.pi * (side > 0), 0.3, 0])
    path = solve_ivp(rates, (0, 6), [*start.as_quat(), 1, 2, 3], t_eval=t, rtol=1e-9, atol=1e-10)
    jitter = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 1e-3, (len(t), 3)))
    pose = (Rotation.from_quat(path.y[:4].T) * jitter).as_quat()
    table = pd.DataFrame(np.c_[t, pose], columns=["t", "qx", "qy", "qz", "qw"])
    body = nonholo.fit(nonholo.read(table), physics={"rigid_body": "pivoted"}, verbose=False).body
    np.testing.assert_allclose(body.inertia, inertia, atol=1e-3)
    np.testing.assert_allclose(body.centre_of_mass, centre, atol=1e-3)
