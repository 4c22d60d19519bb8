"""An arm's inertias and friction, from its URDF and a log of its joints.

python examples/robot_arm.py    # simulates the log, and writes a URDF whose values are 30 % off
"""

import sys
from pathlib import Path

import numpy as np

import nonholo

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.robot_plants import excited, tree

JOINTS = ["j1", "j2", "j3", "j4"]
TORQUES = [f"tau_{name}" for name in JOINTS]
(folder := Path("outputs")).mkdir(exist_ok=True)
(folder / "arm.urdf").write_text(tree(seed=0, count=4, error=0.3))
excited(tree(seed=0, count=4), count=4, seed=0).to_csv(folder / "arm.csv", index=False)

recording = nonholo.read(folder / "arm.csv", inputs=TORQUES)
physics = nonholo.Physics(urdf=folder / "arm.urdf", forces=dict(zip(JOINTS, TORQUES, strict=True)))
model = nonholo.fit(recording, physics=physics)
print("The fitted URDF cannot hold:", *model.export(folder / "fitted.urdf"), sep="\n  ")

pose, rest = np.full(4, 0.5), np.zeros(4)
for name, robot in (("file", nonholo.Mechanism(physics)), ("fit", model)):
    print(f"Holding torques, by the {name}:", robot.inverse_dynamics(pose, rest, rest).round(3))
