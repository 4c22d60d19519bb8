"""A measured double pendulum, from its file to constants with errors. docs/tutorial.md explains it.

python examples/measured_pendulum.py DoublePendulumDataForParameterEstimation.mat

The recording is by Kaheman, Fasel, Bramburger, Strom, Kutz and Brunton (arXiv 2205.06231, MIT
licence): github.com/dynamicslab/MultiArm-Pendulum, in ParameterEstimation/DoublePendulum/.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import nonholo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
file = parser.parse_args().file
if not file.is_file():
    parser.error(f"{file} is missing.\n\n{__doc__}")

pieces = loadmat(file)["Y_id"].ravel()
angles = np.concatenate([piece[:2].T for piece in pieces])[::5] - np.pi
names = ["upper", "lower"]


def fit(title: str, physics: nonholo.Physics) -> nonholo.Model:
    model = nonholo.fit(
        0.005, angles, coordinates=names, angles=names, physics=physics, verbose=False
    )
    print(f"\n{title}\n", model.coefficients, *model.findings or [], sep="\n", flush=True)
    return model


textbook = nonholo.Physics(
    lagrangian="""(I1 + m1*a1**2 + m2*l**2)/2*upper_dot**2 + (I2 + m2*a2**2)/2*lower_dot**2
        + m2*l*a2*cos(upper - lower)*upper_dot*lower_dot
        + g*((m1*a1 + m2*l)*cos(upper) + m2*a2*cos(lower))""",
    constraints=[],
    known={"g": 9.81},
)
fit("1. The textbook", textbook)

physics = nonholo.Physics(
    lagrangian="""J1/2*upper_dot**2 + J2/2*lower_dot**2
        + l*cos(upper - lower + offset)*upper_dot*lower_dot
        + g*(w*cos(upper) + cos(lower - offset))""",
    constraints=[],
    known={"g": 9.81},
    guess={"offset": 0.0},
)
laws = {"viscous": "{}", "drag": "{0}*abs({0})", "dry": "dry({})"}
pivot = " + ".join(f"{name}1*{law.format('upper_dot')}" for name, law in laws.items())
joint = " + ".join(f"{name}2*{law.format('(lower_dot - upper_dot)')}" for name, law in laws.items())
physics.forces = {"upper": f"-({pivot}) + {joint}", "lower": f"-({joint})"}
fit("2. What the data determine, with three laws of friction at each bearing", physics)

physics.forces, physics.rest = {}, "formula"
model = fit("3. What the search adds", physics)

t = 0.005 * np.arange(300)
last = angles[-len(t) :]
path = model.forecast(t, last[:100])
inside = (path.lower <= last) & (last <= path.upper)
print(f"\nAfter 1 s: {path.q[-1]} ± {(path.upper - path.q)[-1]} rad, measured {last[-1]}.")
print(f"{inside[100:].mean():.0%} of the measurements are within the 90 % band.")
