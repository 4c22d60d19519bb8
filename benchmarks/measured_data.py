"""Two public recordings of real double pendulums, smoothed and split into pieces.

multiarm-pendulum/DoublePendulumDataForParameterEstimation.mat
    Kaheman, Fasel, Bramburger, Strom, Kutz and Brunton, arXiv 2205.06231. MIT licence.
    github.com/dynamicslab/MultiArm-Pendulum at e99a7e1, in ParameterEstimation/DoublePendulum/.
ibm-double-pendulum/0.csv, 1.csv and 2.csv
    IBM Research's Double Pendulum Chaotic Dataset. CDLA-Sharing-1.0.
    As held in github.com/erwincoumans/tiny-differentiable-simulator at 8381b8c.
"""

import argparse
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
    measured: list[np.ndarray]  # the angles of the first two sets, before smoothing
    unseen: list[np.ndarray]  # and those of the test set


def require(parser: argparse.ArgumentParser, folder: Path) -> None:
    for name in (MULTIARM, *IBM):
        if not (folder / name).is_file():
            parser.error(f"{folder / name} is missing.\n\n{__doc__}")


def _pieces(angles: np.ndarray, rate: int) -> list[np.ndarray]:
    return np.array_split(angles, round(len(angles) / rate / 4))


def _recording(rate: int, window: int, *sets: list[np.ndarray]) -> Recording:
    """Each piece is smoothed by itself, so no held-out sample leaks into another."""

    def smoothed(piece: np.ndarray) -> Samples:
        q, qdot, qddot = (
            torch.from_numpy(
                savgol_filter(piece, window, 5, order, 1 / rate, axis=0)[window:-window]
            )
            for order in range(3)
        )
        return Samples(q, qdot, qdot, qddot, q[:, :0])

    train, validation, test = ([smoothed(piece) for piece in pieces] for pieces in sets)
    return Recording(rate, train, validation, test, sets[0] + sets[1], sets[2])


def multiarm(folder: Path) -> Recording:
    """One 80 s swing that dies down, so the held-out pieces come from all along it."""
    cells = loadmat(folder / MULTIARM)
    angles = np.concatenate(
        [cell[:2].T for key in ("Y_id", "Y_vad") for cell in cells[key].ravel()]
    )
    pieces = _pieces(angles - np.pi, 1000)
    test, validation = range(1, len(pieces), 4), range(3, len(pieces), 8)
    train = [index for index in range(len(pieces)) if index not in (*test, *validation)]
    return _recording(
        1000, 61, *([pieces[i] for i in chosen] for chosen in (train, validation, test))
    )


def ibm(folder: Path) -> Recording:
    """Filmed markers at the pivot, joint and tip. The third run is the test."""
    runs = []
    for name in IBM:
        rods = np.diff(np.loadtxt(folder / name, delimiter=",").reshape(-1, 3, 2), axis=1)
        angles = np.unwrap(np.arctan2(rods[..., 1], rods[..., 0]), axis=0)
        runs.append(_pieces(angles, 400))
    pieces = runs[0] + runs[1]
    validation = range(2, len(pieces), 7)
    train = [piece for index, piece in enumerate(pieces) if index not in validation]
    return _recording(400, 21, train, [pieces[index] for index in validation], runs[2])
