"""Robots from a URDF, against Pinocchio, MuJoCo and published values."""

import re
from functools import cache

import mujoco
import numpy as np
import pytest
import yaml
from scipy.optimize import brentq

import nonholo
from benchmarks.robot_plants import excited, friction_of, joint, link, rigid_torques, tree, urdf
from benchmarks.robots import (
    acceleration_error,
    fitted_tree,
    fitted_wheeled,
    misses_of_base_parameters,
)
from benchmarks.wheeled_plants import balancing_robot, tractor
from tests.support import evaluate, train
from tests.test_bags import START, write_bag

JOINTS = ["j1", "j2", "j3"]
FORCES = {x: f"tau_{x}" for x in JOINTS}
TRUE, FILE = tree(0, 3), tree(0, 3, error=0.2)


def random_states(n, count=20):
    return np.random.default_rng(n).normal(size=(3, count, n))


def recording_of(table):
    return nonholo.read(table, JOINTS, inputs=[*FORCES.values()])


@cache
def log():
    return excited(TRUE, 3, 0, runs=4)


@cache
def arm():
    return fitted_tree(3, True, 0, runs=4)


@pytest.mark.parametrize("seed", range(4))
def test_inverse_dynamics_agrees_with_pinocchio_on_random_trees(seed):
    text = tree(seed, 9, chain=False, kinds=("revolute", "revolute", "prismatic", "fixed"))
    robot = nonholo.Mechanism(nonholo.Physics(urdf=text))
    states = random_states(len(robot.coordinates))
    assert robot.coordinates == sorted(robot.coordinates)
    np.testing.assert_allclose(
        robot.inverse_dynamics(*states),
        rigid_torques(text, robot.coordinates, *states),
        rtol=0,
        atol=1e-10,
    )


def test_a_mimic_and_a_locked_joint_follow_the_chain_rule():
    text, (q, qdot, qddot) = tree(1, 4), random_states(2)
    mimic = '<mimic joint="j1" multiplier="-2" offset="0.3"/><parent link="l2"/>'
    robot = nonholo.Mechanism(
        nonholo.Physics(
            urdf=text.replace('<parent link="l2"/>', mimic),
            locked={"j2": 0.7},
            joints={"tip": "j4"},
        )
    )
    gains = np.array([[1, 0, -2, 0], [0, 0, 0, 1.0]])
    true = rigid_torques(
        text, [*JOINTS, "j4"], q @ gains + np.array([0, 0.7, 0.3, 0]), qdot @ gains, qddot @ gains
    )
    assert robot.coordinates == ["j1", "tip"]
    np.testing.assert_allclose(robot.inverse_dynamics(q, qdot, qddot), true @ gains.T, atol=1e-10)


def test_the_benchmark_bicycle_has_its_published_weave_and_capsize_speeds():
    """Meijaard, Papadopoulos, Ruina and Schwab, Proc. R. Soc. A 463 (2007), tables 1 and 2."""
    text = urdf(
        link("frame", 85, [0.3, 0, 0.6], [9.2, 11, 2.8]).replace('ixz="0"', 'ixz="-2.4"'),
        link("fork", 4, [-0.2, 0, 0.7], [0.05892, 0.06, 0.00708]).replace(
            'ixz="0"', 'ixz="0.00756"'
        ),
        link("rear_wheel", 2, [0] * 3, [0.0603, 0.12, 0.0603], radius=0.3),
        link("front_wheel", 3, [0] * 3, [0.1405, 0.28, 0.1405], radius=0.35),
        joint("rear", "continuous", "frame", "rear_wheel", [0] * 3, [0, 1, 0]),
        joint(
            "steer",
            "continuous",
            "frame",
            "fork",
            [1.1, 0, -0.3],
            [-np.sin(np.pi / 10), 0, np.cos(np.pi / 10)],
        ),
        joint("front", "continuous", "fork", "front_wheel", [-0.08, 0, 0.35], [0, 1, 0]),
    )
    base = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    bicycle = nonholo.Mechanism(
        nonholo.Physics(urdf=text, base=base, rolls=["rear_wheel", "front_wheel"])
    )
    assert bicycle.coordinates == [*base, "rear", "steer", "front"] and bicycle.n_constraints == 7

    def growth(speed):
        """Of lean and steer. The constraints give the other velocities."""

        def rates(lean, steer, leaning, steering):
            q, given = np.array([0, 0, 0.3, lean / 2, 0, 0, 1, 0, steer, 0]), [3, 8, 7]
            matrix = np.r_[bicycle.constraints(q)[0], np.eye(10)[given]]
            qdot = np.linalg.solve(matrix, [*[0] * 7, leaning / 2, steering, speed / 0.3])
            return np.r_[leaning, steering, bicycle.acceleration(q, qdot)[given[:2]] * [2, 1]]

        slopes = [(rates(*x) - rates(*-x)) / 2e-6 for x in 1e-6 * np.eye(4)]
        return np.linalg.eigvals(slopes).real.max()

    assert brentq(growth, 4, 5) == pytest.approx(4.29238254, abs=1e-6)
    assert brentq(growth, 5, 7) == pytest.approx(6.02426202, abs=1e-6)


def test_the_base_parameters_are_within_their_errors():
    misses = misses_of_base_parameters(arm(), TRUE)
    assert len(misses) > 18 and np.abs(misses).max() < 4 and 0.5 < misses.std() < 1.6
    assert arm().metrics["complete"] and arm().angles == JOINTS


def test_pinocchio_and_mujoco_give_the_exported_torques(tmp_path):
    left_out = arm().export(file := tmp_path / "fitted.urdf")
    arm().export(file)
    (q, qdot, qddot), text = random_states(3), file.read_text()
    model = mujoco.MjModel.from_xml_path(str(file))
    data, rigid = mujoco.MjData(model), rigid_torques(text, JOINTS, q, qdot, qddot)
    data.qpos[:], data.qvel[:] = q[0], qdot[0]
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(
        data.qfrc_bias, rigid_torques(text, JOINTS, q, qdot, 0 * qddot)[0], atol=1e-4
    )
    assert all(x.startswith("rotor of") and x in text for x in left_out)
    rotors = dict.fromkeys(JOINTS, 0.0) | {x[9:11]: float(x.split(" = ")[1]) for x in left_out}
    torques = (
        rigid
        + model.dof_damping * qdot
        + model.dof_frictionloss * np.sign(qdot)
        + qddot * [*rotors.values()]
    )
    np.testing.assert_allclose(arm().inverse_dynamics(q, qdot, qddot), torques, atol=1e-6)
    file.write_text(FILE)
    with pytest.raises(nonholo.InputError, match=r"fitted\.urdf"):
        arm().export(file)


def test_a_run_keeps_its_file_with_all_that_is_not_mechanics(tmp_path):
    extra = '<!-- ${kept} --><gazebo><sensor:camera name="eye"/></gazebo></robot>'
    mesh = '<link name="l0"><visual><geometry><mesh filename="package://gone/é.stl"/></geometry></visual></link>'
    (tmp_path / "arm.urdf").write_text(
        FILE.replace("</robot>", extra).replace('<link name="l0"/>', mesh), "utf-8"
    )
    (tmp_path / "arm.yaml").write_text(yaml.safe_dump({"urdf": "arm.urdf", "forces": FORCES}))
    log().to_csv(tmp_path / "arm.csv", index=False)
    arguments = [
        f"system.path={tmp_path}/arm.csv",
        f"system.physics={tmp_path}/arm.yaml",
        "system.inputs=[tau_j1,tau_j2,tau_j3]",
    ]
    assert not train(tmp_path / "run", "system=recording", *arguments).status
    (tmp_path / "arm.urdf").unlink()
    assert not evaluate(f"run={tmp_path}/run").status
    nonholo.load(tmp_path / "run").export(tmp_path / "fitted.urdf")
    text = (tmp_path / "fitted.urdf").read_text("utf-8")
    assert extra in text and mesh in text and (tmp_path / "run/figures/inputs.png").exists()


def test_only_a_payload_is_fitted_from_currents_and_a_shared_motor_is_found():
    def loaded(mass):
        return TRUE.replace(
            "</robot>",
            link("load", mass, [0.05, 0, 0], [1e-3] * 3)
            + joint("grip", "fixed", "l3", "load", [0, 0.1, 0], [1, 0, 0])
            + "</robot>",
        )

    table = excited(loaded(0.8), 3, 1, runs=4, noise=1e-6)
    shared = sum(
        np.gradient(table[x].to_numpy().reshape(4, -1), 1 / 200, axis=1).ravel() for x in JOINTS[1:]
    )
    table = table.assign(
        tau_j1=table.tau_j1 / 2.5,
        tau_j2=table.tau_j2 + 0.7 * shared,
        tau_j3=table.tau_j3 + 0.7 * shared,
    )
    physics = nonholo.Physics(
        urdf=loaded(0.3),
        fit_links=["load"],
        forces=FORCES | {"j1": "k*tau_j1"},
        known={"dry friction on j1": friction_of(3)["dry friction on"][0]},
    )
    model = nonholo.fit(recording_of(table), physics=physics, verbose=False)
    assert model.robot.links["load"].mass == pytest.approx(0.8, rel=0.03)
    assert model.coefficients["k"].value == pytest.approx(2.5, rel=0.01)
    assert model.coefficients["viscous friction on j2 + j3"].value == pytest.approx(0.7, rel=0.02)
    assert "One motor turns j2 and j3 together." in model.findings


def test_a_bag_goes_straight_in_and_impossible_inertias_are_mended(tmp_path):
    table = log().query("run == 0")
    text = FILE.replace('ixx="', 'ixx="9', 1).replace(
        "</robot>",
        link("finger", 0.01, [0] * 3, [1e-6] * 3)
        + joint("grip", "prismatic", "l3", "finger", [0] * 3, [1, 0, 0])
        + "</robot>",
    )
    rows = [
        (
            START + 5_000_000 * k,
            {"name": ["grip", *JOINTS], "position": [0.02, *row[:3]], "effort": [0, *row[3:6]]},
        )
        for k, row in enumerate(table.to_numpy())
    ]
    bag = write_bag(tmp_path / "run", "ros1", {"/joint_states": ("sensor_msgs/JointState", rows)})
    model = nonholo.fit(nonholo.read(bag), physics=nonholo.Physics(urdf=text), verbose=False)
    assert model.coordinates == JOINTS and model.physics.locked == {"grip": 0.02}
    assert any("gives l1 no inertia, or an impossible one" in x for x in model.findings)
    states = random_states(3)
    np.testing.assert_allclose(
        model.inverse_dynamics(*states), arm().inverse_dynamics(*states), atol=0.5
    )


@pytest.mark.parametrize("plant", [balancing_robot(), tractor(1)], ids=["balancing", "trailer"])
def test_machines_on_wheels_that_nobody_measured(plant):
    model = fitted_wheeled(plant, 0)
    assert model.n_constraints == len(model.coordinates) - len(
        plant.start(np.random.default_rng(0))
    ) + len(plant.coordinates)
    assert model.metrics["complete"] and acceleration_error(model, plant, 0) < 2e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"urdf": FILE.replace('xyz="0.0 0.0 1.0"', 'xyz="0 0 ${up}"')}, "xacro macro in line"),
        ({"urdf": FILE.replace("</robot>", "<xacro:include/></robot>")}, "xacro macro"),
        (
            {
                "urdf": FILE.replace(
                    "</robot>", joint("again", "fixed", "l1", "l3", [0] * 3, [1, 0, 0]) + "</robot>"
                )
            },
            "has a loop",
        ),
        ({"urdf": FILE.replace('<parent link="l0"/>', '<parent link="l3"/>')}, "has a loop"),
        ({"urdf": FILE.replace('<mass value="', '<mass value="1,')}, "malformed link or joint"),
        ({"urdf": FILE.replace('<mass value="', '<mass value="-')}, r"the mass -\S+ at 'l1'"),
        ({"urdf": FILE.replace('ixx="', 'ixx="-', 1), "fit_links": ["l3"]}, "principal moment -"),
        ({"known": {"rotor of j1": -1}}, "'rotor of j1' at -1"),
        ({"urdf": FILE[:-20]}, "cannot be read"),
        ({"urdf": "missing.urdf"}, "Cannot read the URDF missing.urdf"),
        ({"urdf": tree(0, 4)}, "Nothing says how j4"),
        ({"urdf": FILE.replace('"j2"', '"elbow"')}, r"joints=\{j2: elbow\}"),
        ({"locked": {"j9": 0}}, "locked has 'j9'"),
        ({"forces": {}}, "Nothing says what the inputs do"),
        ({"known": {"mass of l9": 1}}, "known has 'mass of l9'"),
    ],
)
def test_what_is_wrong_with_a_robot_is_named(change, message):
    with pytest.raises(nonholo.InputError, match=message):
        nonholo.fit(
            recording_of(log()), physics={"urdf": FILE, "forces": FORCES} | change, verbose=False
        )


def test_without_a_urdf_an_arm_gets_the_advice_to_give_one():
    names = [*JOINTS, "j4"]
    recording = nonholo.read(
        excited(tree(0, 4), 4, 0, runs=1), names, names, inputs=[f"tau_{x}" for x in names]
    )
    with pytest.raises(nonholo.InputError, match="Give its URDF"):
        nonholo.fit(recording, verbose=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"known": {"mass of l1": 5}}, "cannot use 'mass of l1'"),
        ({"urdf": re.sub(' iyy="[^"]*"', "", FILE)}, "has no iyy"),
        ({"urdf": FILE.replace('<mass value="', '<mass value="-')}, r"the mass -\S+ at 'l1'"),
        ({"urdf": FILE.replace('ixy="0"', 'ixy="5"', 1)}, "'l1' has the principal moment -"),
        (
            {"urdf": FILE.replace("</joint>", '<dynamics damping="-1"/></joint>')},
            "damping -1 at 'j1'",
        ),
        (
            {
                "urdf": urdf(link("ball", 1, [0] * 3, [1] * 3, radius=-1)),
                "base": ["x", "y", "heading"],
                "rolls": ["ball"],
            },
            "positive radius",
        ),
    ],
)
def test_a_mechanism_neither_drops_nor_makes_up_a_value(change, message):
    with pytest.raises(nonholo.InputError, match=message):
        nonholo.Mechanism(nonholo.Physics(**{"urdf": FILE} | change))


def test_a_mechanism_takes_massless_links_point_masses_and_rounded_inertias():
    parts = ['<link name="l0"/>']
    for k, (mass, moments) in enumerate([(0, [0] * 3), (2, [0] * 3), (1, [-1e-9, 0.1, 0.11])], 1):
        parts.append(link(f"l{k}", mass, [0.3, 0.1, 0], moments))
        parts.append(
            joint(f"j{k}", "revolute", f"l{k - 1}", f"l{k}", [0.2, 0, 0], np.eye(3)[k - 1])
        )
    text, states = urdf(*parts), random_states(3)
    torques = nonholo.Mechanism(nonholo.Physics(urdf=text)).inverse_dynamics(*states)
    np.testing.assert_allclose(torques, rigid_torques(text, JOINTS, *states), atol=1e-10)


def test_a_joint_that_is_parked_elsewhere_in_each_run_is_not_locked():
    table = log().assign(**{JOINTS[-1]: lambda x: 0.5 * x.run})
    recording = nonholo.read(table, inputs=list(FORCES.values()))
    with pytest.raises(nonholo.InputError, match="rests elsewhere in each run"):
        nonholo.fit(recording, physics={"urdf": FILE, "forces": FORCES}, verbose=False)


def test_angles_in_degrees_without_a_unit_are_refused_by_the_joints_limits():
    limited = re.sub("<limit[^>]*>", "", FILE).replace("continuous", "revolute")
    limited = limited.replace("</joint>", '<limit lower="-3" upper="3"/></joint>')
    table = log().assign(**{x: np.degrees(log()[x]) for x in JOINTS})
    recording = nonholo.read(table, inputs=list(FORCES.values()))
    with pytest.raises(nonholo.InputError, match="its limits in the URDF allow 6 rad"):
        nonholo.fit(recording, physics={"urdf": limited, "forces": FORCES}, verbose=False)


def test_a_joint_that_counts_otherwise_than_in_the_urdf_is_named():
    table = log().query("run == 0")
    table = table.assign(j1=-table.j1, tau_j1=-table.tau_j1, j2=table.j2 + np.pi / 2)
    remedy = r"if you negate the position and the torque of 'j1'; add -90° to 'j2'\. Do that"
    with pytest.raises(nonholo.InputError, match=remedy):
        nonholo.fit(recording_of(table), physics={"urdf": FILE, "forces": FORCES}, verbose=False)
