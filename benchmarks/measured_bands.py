"""How often a real pendulum's next measurements fall within a forecast's 90 % band.

python -m benchmarks.measured_bands FOLDER

Each model is fitted to five pieces of 4 s. It forecasts 1 s of other pieces from 0.5 s of past.
benchmarks/measured_data.py says where to get the recordings.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

import nonholo
from benchmarks import measured_data
from benchmarks.common import print_markdown, write_results
from benchmarks.five_pieces import EVERY, PAST, five_pieces
from benchmarks.measured_data import Recording
from benchmarks.measured_pendulums import ANGLES, HORIZONS

A, B = ANGLES
TEXTBOOK = nonholo.Physics(
    f"{A}_dot**2/2 + I/2*{B}_dot**2 + C*cos({A} - a0 - {B} + b0)*{A}_dot*{B}_dot"
    f" + W1*cos({A} - a0) + W2*cos({B} - b0)",
    [],
    {A: f"-c1*{A}_dot - c2*({A}_dot - {B}_dot)", B: f"c2*({A}_dot - {B}_dot)"},
)
MODELS: dict[str, dict[str, Any]] = {
    "stated": {"physics": TEXTBOOK},
    "formula": {"model": "formula"},
    "auto": {},
    "lagrangian": {"model": "lagrangian"},
}


def score(model: nonholo.Model, recording: Recording) -> dict[str, float]:
    past, every, *ahead = (round(x * recording.rate) for x in (PAST, EVERY, *HORIZONS))
    rows = np.arange(past + ahead[-1])
    starts = [(x, i) for x in recording.unseen for i in range(0, len(x) - rows[-1], every)]
    q = np.stack([piece[first + rows] for piece, first in starts], 1)
    path = model.forecast(rows / recording.rate, q[:past], level=0.9)
    inside = 100 * ((path.lower <= q) & (q <= path.upper))[past:].mean((1, 2))
    return {
        "Within, %": inside.mean(),
        **{f"At {x:g} s": inside[k - 1] for x, k in zip(HORIZONS, ahead, strict=True)},
        "Median miss at 1 s, rad": np.median(np.sqrt(((path.q - q)[-1] ** 2).mean(-1))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="choose the pieces")
    arguments = parser.parse_args()
    measured_data.require(parser, arguments.folder)
    runs = []
    for read in (measured_data.multiarm, measured_data.ibm):
        recording = read(arguments.folder)
        for name in arguments.models:
            for seed in arguments.seeds:
                raw, began = five_pieces(recording, seed)[1], time.monotonic()
                model = nonholo.fit(raw, seed=seed, verbose=False, **MODELS[name])
                run = {
                    "Recording": read.__name__,
                    "Model": name,
                    "Family": model.family,
                    "Seed": seed,
                }
                runs.append(run | {"Fit, s": time.monotonic() - began} | score(model, recording))
                print(runs[-1], flush=True)
    cells = [[x if isinstance(x, str) else f"{x:.3g}" for x in run.values()] for run in runs]
    print_markdown(list(runs[0]), cells)
    write_results("measured_bands", {"runs": runs})


if __name__ == "__main__":
    main()
