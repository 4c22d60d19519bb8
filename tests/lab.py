"""The lab case as a user would hand it in, and SymPy's reading of what a model prints."""

from functools import cache

import numpy as np
import pandas as pd

import nonholo
from benchmarks.lab_systems import SYSTEMS, LabSystem

NOISE = 2e-3


@cache
def motion_of(name, seed=0, runs=5, seconds=6, rate=60):
    return SYSTEMS[name].motion(seed, runs, seconds, rate)


def table_of(system, motion, noise=NOISE):
    runs = zip(system.measured(motion, noise, seed=0), motion.u, strict=True)
    columns = ["t", *system.names, *system.inputs.split()]
    tables = [pd.DataFrame(np.c_[motion.t, q, u], columns=columns) for q, u in runs]
    return pd.concat([x.assign(run=run) for run, x in enumerate(tables)], ignore_index=True)


def lab_table(name):
    return table_of(SYSTEMS[name], motion_of(name))


def fit_table(system, table, **options):
    inputs = system.inputs.split()
    return nonholo.fit(
        table.t.to_numpy(),
        table[system.names].to_numpy(),
        run=table.run.to_numpy(),
        u=table[inputs].to_numpy() if inputs else None,
        coordinates=system.names,
        angles=system.angles.split(),
        inputs=inputs,
        **{"verbose": False} | options,
    )


@cache
def lab_model(name):
    """With every default. It is fitted once in each process."""
    return fit_table(SYSTEMS[name], lab_table(name))


def printed_system(model, like):
    """What the model prints, as a system whose motion SymPy derives."""
    equations = model.equations(forces=True)
    (lagrangian,) = (x.rhs for x in equations if x.kind == "lagrangian")
    return LabSystem(
        like.coordinates,
        str(lagrangian),
        like.reach,
        centre=like.centre,
        constraints=tuple(str(x.expression) for x in equations if x.kind == "constraint"),
        forces={str(x.lhs)[2:]: str(x.rhs) for x in equations if x.kind == "force"},
        inputs=like.inputs,
    )
