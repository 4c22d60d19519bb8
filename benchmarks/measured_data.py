"""Two public recordings of real double pendulums, smoothed and split into pieces.

multiarm-pendulum/DoublePendulumDataForParameterEstimation.mat
    Kaheman, Fasel, Bramburger, Strom, Kutz and Brunton, arXiv 2205.06231. MIT licence.
    github.com/dynamicslab/MultiArm-Pendulum at e99a7e1, in ParameterEstimation/DoublePendulum/.
ibm-double-pendulum/0.csv, 1.csv and 2.csv
    IBM Research's Double Pendulum Chaotic Dataset. CDLA-Sharing-1.0.
    As held in github.com/erwincoumans/tiny-differentiable-simulator at 8381b8c.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.io import loadmat
from scipy.signal import savgol_filter

from nonholo.data.samples import Samples

MULTIARM = "multiarm-pendulum/DoublePendulumDataForParameterEstimation.mat"
IBM = [f"ibm-double-pendulum/{number}.csv" for number in range(3)]


class Recording(NamedTuple):
    """Unbroken pieces of motion, with both angles from the downward vertical."""

    rate: int
    train: list[Samples]
    validation: list[Samples]
    test: list[Samples]


def _pieces(angles: np.ndarray, rate: int, window: int, seconds: int) -> list[Samples]:
    """Each piece is smoothed by itself, so no held-out sample leaks into another."""
    pieces = []
    for piece in np.array_split(angles, round(len(angles) / rate / seconds)):
        q, qdot, qddot = (
            torch.from_numpy(
                savgol_filter(piece, window, 5, order, 1 / rate, axis=0)[window:-window]
            )
            for order in range(3)
        )
        pieces.append(Samples(q, qdot, qdot, qddot, q[:, :0]))
    return pieces


def multiarm(folder: Path) -> Recording:
    """One 80 s swing that dies down, so the held-out pieces come from all along it."""
    cells = loadmat(folder / MULTIARM)
    angles = np.concatenate(
        [cell[:2].T for key in ("Y_id", "Y_vad") for cell in cells[key].ravel()]
    )
    pieces = _pieces(angles - np.pi, 1000, window=61, seconds=4)
    test, validation = range(1, len(pieces), 4), range(3, len(pieces), 8)
    train = [index for index in range(len(pieces)) if index not in (*test, *validation)]
    return Recording(1000, *([pieces[i] for i in chosen] for chosen in (train, validation, test)))


def ibm(folder: Path) -> Recording:
    """Filmed markers at the pivot, joint and tip. The third run is the test."""
    runs = []
    for name in IBM:
        rods = np.diff(np.loadtxt(folder / name, delimiter=",").reshape(-1, 3, 2), axis=1)
        angles = np.unwrap(np.arctan2(rods[..., 1], rods[..., 0]), axis=0)
        runs.append(_pieces(angles, 400, window=21, seconds=4))
    pieces = runs[0] + runs[1]
    validation = range(2, len(pieces), 7)
    train = [piece for index, piece in enumerate(pieces) if index not in validation]
    return Recording(400, train, [pieces[index] for index in validation], runs[2])
