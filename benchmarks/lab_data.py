"""A lab system's noisy runs, read from a file as a user's would be."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nonholo
from benchmarks.lab_systems import LabSystem
from nonholo.data.recording import Recording


def read_runs(tables: list[pd.DataFrame], angles: list[str], inputs: list[str]) -> Recording:
    """Each table is one run, with `t` in seconds and the angles in radians."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "runs.csv"
        pd.concat([x.assign(run=run) for run, x in enumerate(tables)]).to_csv(file, index=False)
        names = [name for name in tables[0] if name not in ("t", *inputs)]
        return nonholo.read(file, names, angles, inputs=inputs, units=dict.fromkeys(angles, "rad"))


def record(
    system: LabSystem, seed: int, noise: float, runs: int = 5, seconds: float = 6, rate: float = 60
) -> Recording:
    motion, inputs = system.motion(seed, runs, seconds, rate), system.inputs.split()
    tables = [
        pd.DataFrame(np.c_[motion.t, q, u], columns=["t", *system.names, *inputs])
        for q, u in zip(system.measured(motion, noise, seed), motion.u, strict=True)
    ]
    return read_runs(tables, system.angles.split(), inputs)
