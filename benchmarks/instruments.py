"""A lab system's runs as real instruments record them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt, lfilter

import nonholo
from benchmarks.lab_systems import LabSystem, Motion

RATE, SECONDS, NOISE = 100, 8, 2e-3
MARKER = complex(0.07, 0.04)  # ahead of the plant's own point, and to its left
POSE = ["x", "y", "heading"]


@dataclass(frozen=True)
class Instrument:
    """`drift` keeps 0.8 of the noise from one sample to the next, and a filter cuts off at 10 Hz.

    A `knock` changes the velocities of the first run, halfway through it.
    """

    filtered: bool = False
    drift: bool = False
    offset: bool = False
    noisy_inputs: bool = False
    knock: bool = False
    runs: int = 5

    def motion(self, system: LabSystem, seed: int, runs: int) -> Motion:
        """Of the tracked point."""
        motion = system.motion(seed, runs, SECONDS, RATE)
        if self.offset and system.names[:3] == POSE:
            heading, turn, rate = (x[..., 2] for x in motion[1:4])
            arm = MARKER * np.exp(1j * heading)
            shifts = arm, 1j * turn * arm, (1j * rate - turn**2) * arm
            for values, shift in zip(motion[1:4], shifts, strict=True):
                values[..., :2] += np.stack([shift.real, shift.imag], -1)
        return motion

    def measured(self, motion: Motion, seed: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([seed, 2])
        noise = random.normal(0, NOISE, motion.q.shape)
        q = motion.q + (lfilter([0.6], [1, -0.8], noise, axis=1) if self.drift else noise)
        if self.filtered:
            q = filtfilt(*butter(2, 10, fs=RATE), q, axis=1, padlen=150)
        return q, motion.u + self.noisy_inputs * random.normal(0, 0.5, motion.u.shape)

    def recording(self, system: LabSystem, seed: int) -> nonholo.Recording:
        motion = self.motion(system, seed, self.runs)
        if self.knock:
            _knock(system, motion, seed)
        inputs, angles = system.inputs.split(), system.angles.split()
        tables = [
            pd.DataFrame(np.c_[motion.t, q, u], columns=["t", *system.names, *inputs])
            for q, u in zip(*self.measured(motion, seed), strict=True)
        ]
        units = dict.fromkeys(angles, "rad")
        return nonholo.read(tables, system.names, angles, inputs=inputs, units=units)


def _knock(system: LabSystem, motion: Motion, seed: int) -> None:
    """The second half of the first run starts where the first half ends, at another velocity."""
    half, n = len(motion.t) // 2, len(system.names)
    centre = np.r_[motion.q[0, half], motion.qdot[0, half]]
    reach = np.r_[np.zeros(n), system.reach[n:]] / 2
    after = replace(system, centre=centre.tolist(), reach=reach.tolist(), settle=None)
    rest = after.motion(seed + 1, 1, SECONDS, RATE)
    for values, further in zip(motion[1:], rest[1:], strict=True):
        values[0, half:] = further[0, : len(motion.t) - half]
