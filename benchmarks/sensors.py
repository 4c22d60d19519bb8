"""Stated physics from sensors, with hidden coordinates and states, and without guesses.

python -m benchmarks.sensors
python -m benchmarks.sensors --cases gyroscope motor --seeds 100

Each case has five runs of 6 s. "Worst miss" is the largest distance of a determined constant from
its truth, in its own errors. With many seeds, "scatter" compares the constants' actual scatter with
their errors, and "held" is the share of 90 % intervals that hold the truth.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import nonholo
from benchmarks.common import parser_with_jobs, print_markdown, short, write_results
from benchmarks.lab_systems import AHEAD, ASIDE, PI, PLANAR, LabSystem, Motion

NOISE = 2e-3


@dataclass(frozen=True)
class Case:
    """`columns` gives each column's exact values (run, time) and its noise."""

    system: LabSystem
    columns: Callable[[Motion], dict[str, tuple[np.ndarray, float]]]
    reading: dict[str, Any]
    physics: dict[str, Any]
    truth: dict[str, float]
    rate: float = 60
    every: dict[str, int] = field(default_factory=dict)  # rows, for a column that is slower

    def table(self, seed: int) -> pd.DataFrame:
        motion, random = self.system.motion(seed, rate=self.rate), np.random.default_rng([seed, 4])
        run, row = np.indices(motion.q.shape[:2])
        table = {"run": run.ravel(), "t": motion.t[row].ravel()}
        for name, (values, noise) in self.columns(motion).items():
            seen = row % self.every.get(name, 1) == 0
            table[name] = np.where(seen, random.normal(values, noise), np.nan).ravel()
        return pd.DataFrame(table)

    def fitted(self, seed: int, **options: Any) -> nonholo.Model:
        recording = nonholo.read(self.table(seed), **self.reading)
        return nonholo.fit(recording, physics=self.physics, verbose=False, **options)


def _imu(motion: Motion) -> dict[str, tuple[np.ndarray, float]]:
    body = (motion.qddot[..., 0] + 1j * motion.qddot[..., 1]) * np.exp(-1j * motion.q[..., 2])
    positions = {name: (motion.q[..., k], NOISE) for k, name in enumerate("xy")}
    gyro = motion.qdot[..., 2] + 0.02
    return positions | {
        "ax": (body.real + 0.1, 0.05),
        "ay": (body.imag, 0.05),
        "gyro": (gyro, 0.01),
    }


SLEIGH = LabSystem(
    "x y heading",
    f"{PLANAR} + 0.15*heading_dot**2 + 2.4*x",
    [2, 2, PI, 1.5, 1.5, 3],
    constraints=(f"{ASIDE} - 0.25*heading_dot",),
    forces={
        "x": f"-0.4*cos(heading)*{AHEAD}",
        "y": f"-0.4*sin(heading)*{AHEAD}",
        "heading": "-0.05*heading_dot",
    },
)
STATED_SLEIGH = {
    "lagrangian": f"m/2*{PLANAR} + I/2*heading_dot**2 + m*a*x",
    "constraints": [f"{ASIDE} - d*heading_dot"],
    "forces": {
        "x": f"-c*cos(heading)*{AHEAD}",
        "y": f"-c*sin(heading)*{AHEAD}",
        "heading": "-b*heading_dot",
    },
    "known": {"m": 2.0},
    "hidden": {"heading": "angle"},
}
OF_SLEIGH = {"I": 0.3, "a": 1.2, "d": 0.25, "c": 0.4, "b": 0.05}
CASES = {
    "gyroscope": Case(
        LabSystem(
            "swing",
            "swing_dot**2/2 + 9.81/0.7*cos(swing)",
            [1.5, 2],
            forces={"swing": "-0.15*swing_dot"},
        ),
        lambda motion: {"gyro": (motion.qdot[..., 0] + 0.05, 0.01)},
        {"coordinates": [], "sensors": ["gyro"]},
        {
            "lagrangian": "swing_dot**2/2 + g/l*cos(swing)",
            "forces": {"swing": "-c*swing_dot"},
            "hidden": {"swing": "angle"},
            "sensors": {"gyro": "swing_dot + bias"},
            "known": {"g": 9.81},
        },
        {"l": 0.7, "c": 0.15, "bias": 0.05},
    ),
    "hidden_pole": Case(
        LabSystem(
            "x tilt",
            "0.65*x_dot**2 + 0.15*cos(tilt)*x_dot*tilt_dot + 0.0375*tilt_dot**2 + 1.4715*cos(tilt)",
            [0.5, 2.5, 0.5, 2],
            forces={"x": "3*volts - 0.8*x_dot", "tilt": "-0.01*tilt_dot"},
            inputs="volts",
        ),
        lambda motion: {"x": (motion.q[..., 0], NOISE), "volts": (motion.u[..., 0], 0)},
        {"inputs": ["volts"]},
        {
            "lagrangian": "(M + m)/2*x_dot**2 + m*l*cos(tilt)*x_dot*tilt_dot + m*l**2/2*tilt_dot**2"
            " + m*g*l*cos(tilt)",
            "forces": {"x": "k*volts - c*x_dot", "tilt": "-b*tilt_dot"},
            "hidden": {"tilt": "angle"},
            "known": {"M": 1.0, "g": 9.81},
        },
        {"m": 0.3, "l": 0.5, "k": 3.0, "c": 0.8, "b": 0.01},
    ),
    # The current is the velocity of a charge, whose mass is the lag.
    "motor": Case(
        LabSystem(
            "arm charge",
            "arm_dot**2/2 + 12*cos(arm) + 0.08*charge_dot**2/2",
            [1.5, 0, 2, 1],
            forces={
                "arm": "9*charge_dot - 0.3*arm_dot",
                "charge": "volts - charge_dot - 0.1*arm_dot",
            },
            inputs="volts",
        ),
        lambda motion: {"arm": (motion.q[..., 0], NOISE), "volts": (motion.u[..., 0], 0)},
        {"angles": ["arm"], "inputs": ["volts"]},
        {
            "lagrangian": "arm_dot**2/2 + w*cos(arm)",
            "forces": {"arm": "k*current - c*arm_dot"},
            "states": {"current": "(volts - current - e*arm_dot)/lag"},
        },
        {"w": 12.0, "k": 9.0, "c": 0.3, "e": 0.1, "lag": 0.08},
    ),
    "no_heading": Case(
        SLEIGH,
        lambda motion: {name: (motion.q[..., k], NOISE) for k, name in enumerate("xy")},
        {},
        STATED_SLEIGH,
        OF_SLEIGH,
    ),
    "imu": Case(
        SLEIGH,
        _imu,
        {"coordinates": ["x", "y"], "sensors": ["ax", "ay", "gyro"]},
        STATED_SLEIGH
        | {
            "sensors": {
                "ax": "cos(heading)*x_ddot + sin(heading)*y_ddot + bias_x",
                "ay": "cos(heading)*y_ddot - sin(heading)*x_ddot",
                "gyro": "heading_dot + bias_gyro",
            }
        },
        OF_SLEIGH | {"bias_x": 0.1, "bias_gyro": 0.02},
        rate=200,
        every={"x": 100, "y": 100},
    ),
}


def run_case(name: str, seed: int) -> dict[str, Any]:
    case = CASES[name]
    recording, began = nonholo.read(case.table(seed), **case.reading), time.monotonic()
    model = nonholo.fit(recording, physics=case.physics, verbose=False)
    seconds, found = time.monotonic() - began, model.coefficients
    misses = {k: (x.value - case.truth[k]) / x.error for k, x in found.items() if x.determined}
    shown = (f"{key} {x.value:.4g} ± {x.error:.1g}" for key, x in found.items())
    print(name, f"seed {seed}, {seconds:.1f} s:", *shown, flush=True)
    open_ = len(found) - len(misses)
    return {"case": name, "seed": seed, "seconds": seconds, "misses": misses, "open": open_}


def main() -> None:
    parser: argparse.ArgumentParser = parser_with_jobs(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    arguments, everything, rows = parser.parse_args(), [], []
    for name in arguments.cases:
        with ProcessPoolExecutor(arguments.jobs) as pool:
            runs = list(pool.map(partial(run_case, name), range(arguments.seeds)))
        misses = np.abs([x for run in runs for x in run["misses"].values()])
        figures = misses.max(initial=0), np.sqrt(np.mean(misses**2)), 100 * np.mean(misses < 1.645)
        open_, seconds = (max(run[key] for run in runs) for key in ("open", "seconds"))
        rows.append([name, *map(short, figures), str(open_), short(seconds)])
        everything += runs
    print_markdown(["Case", "Worst miss", "Scatter", "Held, %", "Undetermined", "s"], rows)
    write_results("sensors", {"runs": everything})


if __name__ == "__main__":
    main()
