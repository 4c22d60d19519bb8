"""From a real double pendulum's logs to a controller that holds it upright. See docs/balancing.md.

python examples/balance_real_pendulum.py run00.csv run01.csv run03.csv ...

Each file has the time t, the angles q1 and q2, and the measured torques tau1 and tau2. Such logs
are published by DFKI's Underactuated Robotics Lab (BSD-3-Clause licence):
github.com/dfki-ric-underactuated-lab/double_pendulum, in design_C.0/20220914/sys_id/.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.linalg import solve_continuous_are

import nonholo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", type=Path, nargs="+")
files = parser.parse_args().files

joints, torques = ["q1", "q2"], ["tau1", "tau2"]
recording = nonholo.read(files, coordinates=joints, angles=joints, inputs=torques)
physics = nonholo.Physics(
    lagrangian="""(a + 2*b*cos(q2))/2*q1_dot**2 + (c + b*cos(q2))*q1_dot*q2_dot + d/2*q2_dot**2
        + g1*cos(q1) + g2*cos(q1 + q2)""",
    constraints=[],
    forces={
        "q1": "tau1 - viscous1*q1_dot - dry1*dry(q1_dot)",
        "q2": "tau2 - viscous2*q2_dot - dry2*dry(q2_dot)",
    },
)
model = nonholo.fit(recording, physics=physics)

upright, rest = np.array([np.pi, 0.0]), np.zeros(2)
A, B = model.linearize(upright, rest, u=rest)
gain = B.T @ solve_continuous_are(A, B, np.diag([100.0, 100, 1, 1]), np.eye(2))
print(f"\nPoles at the upright: {np.sort(np.linalg.eigvals(A).real).round(2)}")
print(f"Gain:\n{gain.round(2)}")


def controller(t: float, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
    return -gain @ np.r_[q - upright, qdot]


start = upright + np.array([0.2, -0.2])
path = model.simulate(np.linspace(0, 3, 301), start, qdot=rest, u=controller, tolerance=1e-7)
print(f"From 11° off, it is {np.degrees(np.abs(path.q[-1] - upright)).max():.2f}° off after 3 s.")
