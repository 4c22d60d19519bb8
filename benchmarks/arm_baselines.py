"""Two other ways to fit the real arm. Each is told that one motor turns joints 5 and 6."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
import pinocchio
from lxml import etree
from scipy.signal import butter, filtfilt

STEP, FITTED = 0.001, 5.6
SPEEDS = np.r_[np.eye(6), [[0, 0, 0, 0, 1, 1]]]  # of the joints, and of that motor
CREEP = 0.02  # rad/s, over which dry friction builds up
WINDOW = 200  # rows of one of MuJoCo's rollouts
Torques = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Log(NamedTuple):
    t: np.ndarray
    q: np.ndarray
    qdot: np.ndarray
    qddot: np.ndarray
    torques: np.ndarray


def low_passed(values: np.ndarray, hertz: float) -> np.ndarray:
    return np.asarray(filtfilt(*butter(4, 2 * hertz * STEP), values, axis=0))


def _of_motors(qdot: np.ndarray, qddot: np.ndarray) -> np.ndarray:
    """(samples, 6, 21): the torques of each rotor, viscous friction and dry friction."""
    sizes = np.c_[qddot @ SPEEDS.T, qdot @ SPEEDS.T, np.tanh(qdot @ SPEEDS.T / CREEP)]
    return np.asarray(sizes[:, None] * np.tile(SPEEDS.T, 3))


def least_squares(file: Path, log: Log) -> Torques:
    """On Pinocchio's regressor, with both sides filtered alike, and each joint weighted."""
    model = pinocchio.buildModelFromUrdf(str(file))
    data = model.createData()

    def columns(q: np.ndarray, qdot: np.ndarray, qddot: np.ndarray) -> np.ndarray:
        rows = zip(q, qdot, qddot, strict=True)
        links = [pinocchio.computeJointTorqueRegressor(model, data, *x).copy() for x in rows]
        return np.concatenate(
            [links, _of_motors(qdot, qddot), np.tile(np.eye(6), (len(q), 1, 1))], 2
        )

    fitted = (log.t > 0.05) & (log.t < FITTED)
    left, right = (low_passed(x, 20)[fitted][::10] for x in (columns(*log[1:4]), log.torques))
    weights = np.ones(6)
    for _ in range(2):
        flat = (left * weights[:, None]).reshape(right.size, -1)
        values = np.linalg.lstsq(flat, (right * weights).ravel(), 1e-6)[0]
        weights = 1 / (left @ values - right).std(0)
    return lambda q, qdot, qddot: columns(q, qdot, qddot) @ values


def _spec(file: Path) -> Any:
    tree = etree.parse(file)
    etree.strip_elements(tree, "visual", "collision")
    for axis in "xyz":  # the file gives the last link no inertia, which MuJoCo refuses
        tree.find("link[@name='link_6']/inertial/inertia").set(f"i{axis}{axis}", "2e-4")
    spec = mujoco.MjSpec.from_string(etree.tostring(tree, encoding="unicode"))
    spec.option.timestep, spec.option.integrator = STEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_LIMIT
    spec.compiler.balanceinertia = True
    tendon = spec.add_tendon(name="wrist")
    for kind in (mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtSensor.mjSENS_JOINTVEL):
        for joint in spec.joints:
            spec.add_sensor(
                name=f"{joint.name}_{int(kind)}",
                type=kind,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                objname=joint.name,
            )
    for joint in spec.joints:
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    for name in ("joint_5", "joint_6"):
        tendon.wrap_joint(name, 1.0)
    return spec


def _set(attribute: str, spec: Any, parameter: Any) -> None:
    for element, value in zip([*spec.joints, *spec.tendons], parameter.value, strict=True):
        old = getattr(element, attribute)
        setattr(element, attribute, np.r_[value, old[1:]] if np.ndim(old) else value)


def mujoco_sysid(file: Path, log: Log) -> Torques:
    """Its toolbox fits rollouts, with a pseudo-inertia for each link and the same motors."""
    from mujoco import sysid

    spec, parameters = _spec(file), sysid.ParameterDict()
    model, t = spec.compile(), STEP * np.arange(WINDOW)
    for k in range(1, 7):
        parameters.add(sysid.body_inertia_param(spec, model, f"link_{k}", sysid.InertiaType.Pseudo))
    for attribute, first, most in (
        ("armature", 0.05, 2),
        ("damping", 2, 30),
        ("frictionloss", 2, 30),
    ):
        values = (np.full(7, x, float) for x in (first, 1e-4, most))
        parameters.add(sysid.Parameter(attribute, *values, modifier=partial(_set, attribute)))
    firsts = range(50, int(FITTED / STEP) - WINDOW, WINDOW)
    sequences = sysid.ModelSequences(
        "arm",
        spec,
        [str(k) for k in firsts],
        [sysid.create_initial_state(model, log.q[k], log.qdot[k]) for k in firsts],
        [sysid.TimeSeries(t, log.torques[k : k + WINDOW]) for k in firsts],
        [
            sysid.TimeSeries.from_names(t[1:], np.c_[log.q, log.qdot][k + 1 : k + WINDOW], model)
            for k in firsts
        ],
    )
    residuals = sysid.build_residual_fn(models_sequences=[sequences])
    found = sysid.optimize(
        parameters, residuals, "scipy_parallel_fd", False, max_iters=25, x_scale="jac"
    )[0]
    motors = np.concatenate([found[x].value for x in ("armature", "damping", "frictionloss")])
    model = sysid.apply_param_modifiers(found, spec)
    data, model.dof_armature[:] = mujoco.MjData(model), 0

    def torques(q: np.ndarray, qdot: np.ndarray, qddot: np.ndarray) -> np.ndarray:
        rigid = np.zeros(q.shape)
        for k, row in enumerate(rigid):
            data.qpos[:], data.qvel[:] = q[k], qdot[k]
            mujoco.mj_forward(model, data)
            data.qacc[:] = qddot[k]
            mujoco.mj_rne(model, data, 1, row)
        return np.asarray(rigid + _of_motors(qdot, qddot) @ motors)

    return torques
