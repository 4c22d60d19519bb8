"""A rattleback's shape and inertia from five tracked runs, and the reversal that they predict.

python examples/rattleback.py    # simulates the tracker's file first
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import nonholo

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.body_plants import PLANTS, RATE, noisy, spun, table_of

plant, folder = PLANTS["rattleback"], Path("outputs")
folder.mkdir(exist_ok=True)
table_of(noisy(plant.poses(seed=0), seed=0)).to_csv(folder / "rattleback.csv", index=False)

model = nonholo.fit(nonholo.read(folder / "rattleback.csv"))
print(model.body)

# A new spin, against the rattleback's liking. The model sees only its first half second.
t = np.arange(6 * RATE) / RATE
measured = noisy(spun(plant, -3.0, t), seed=1)
path = model.forecast(t, measured[: RATE // 2])


def spin(poses: np.ndarray) -> np.ndarray:
    """About the vertical, over six frames."""
    turns = Rotation.from_quat(poses[:, 3:])
    return np.asarray((turns[6:] * turns[:-6].inv()).as_rotvec()[:, 2] * RATE / 6)


figure, axes = plt.subplots(figsize=(7, 2.6), layout="constrained")
axes.axvspan(0, 0.5, color="0.92", label="seen by the model")
axes.axhline(0, color="0.7", linewidth=0.6)
axes.plot(t[3:-3], spin(measured), ".", color="0.55", markersize=3, label="measured")
axes.plot(t[3:-3], spin(path.q), label="forecast")
axes.set(xlabel="time (s)", ylabel="spin (rad/s)", title="A rattleback reverses its spin")
axes.legend(frameon=False)
figure.savefig(folder / "rattleback.png", dpi=130)
print(f"Wrote {folder / 'rattleback.png'}")
