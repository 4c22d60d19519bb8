"""Two real pendulums from five pieces of 4 s: the terms found, and forecasts of other pieces.

python -m benchmarks.five_pieces FOLDER

The textbook's equations are fitted twice: by least squares to the smoothed accelerations of all
five pieces, and from there by our estimator, to the raw pieces that train the formula. Every model
forecasts through `model.forecast`, from the raw angles before each start.
benchmarks/measured_data.py says where to get the recordings.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nonholo
from benchmarks import measured_data
from benchmarks.common import print_markdown, short, write_results
from benchmarks.lab_data import read_runs
from benchmarks.measured_data import Recording
from benchmarks.measured_pendulums import ANGLES, HORIZONS, Textbook, least_squares_textbook
from benchmarks.true_terms import GivenTerms
from nonholo.components.terms import (
    Factor,
    Monomial,
    Term,
    lagrangian_term,
)
from nonholo.discovery.library import LAWS
from nonholo.networks.models.lagrangian_networks import STICTION_SPEED

PIECES = 5
PAST, EVERY = 0.5, 0.25  # seconds: of measurements before a start, and between starts


def as_terms(textbook: Textbook) -> dict[Term, float]:
    """An offset of the vertical turns a cosine into a cosine and a sine."""
    (coupling, inertia), weights, offsets = textbook.coefficients[:6].view(3, 2).numpy()
    values = {lagrangian_term((), 0, 0): 0.5, lagrangian_term((), 1, 1): inertia / 2}
    for kind, share in (("cos", np.cos), ("sin", lambda offset: -np.sin(offset))):
        bend = lagrangian_term((Factor(kind, 0, 1, -1),), 0, 1)
        values[bend] = coupling * share(offsets[0] - offsets[1])
        for link in range(2):
            values[lagrangian_term((Factor(kind, link),))] = weights[link] * share(offsets[link])
    first, second = (Monomial((), (link,)) for link in range(2))
    directions = [(first,), (second,), (first, second._replace(sign=-1))]
    speeds = [*textbook.typical_speeds.tolist(), float(textbook.typical_speeds.norm())]
    for law, own in zip(LAWS, textbook.coefficients[6:].view(3, 3).tolist(), strict=True):
        for along, speed, value in zip(directions, speeds, own, strict=True):
            values[Term(law, along, creep=STICTION_SPEED * speed * (law == "dry"))] = value
    return {term: value for term, value in values.items() if value}


def forecast_errors(model: nonholo.Model, recording: Recording) -> list[float]:
    """The median RMS error of the two angles at each horizon, against the raw measurements."""
    past, every, *ahead = (round(x * recording.rate) for x in (PAST, EVERY, *HORIZONS))
    rows = np.r_[np.arange(past), past - 1 + np.array(ahead)]
    starts = [(x, i) for x in recording.unseen for i in range(0, len(x) - rows[-1], every)]
    q = np.stack([piece[first + rows] for piece, first in starts], 1)
    misses = (model.forecast(rows / recording.rate, q[:past]).q - q)[past:]
    return list(np.median(np.nan_to_num(np.sqrt((misses**2).mean(-1)), nan=np.inf), 1))


def five_pieces(recording: Recording, seed: int) -> tuple[list[int], nonholo.Recording]:
    """One from each fifth, since the swing dies down."""
    fifths = np.array_split(np.arange(len(recording.train)), PIECES)
    chosen = [*map(np.random.default_rng(seed).choice, fifths)]
    tables = [pd.DataFrame(recording.measured[index], columns=ANGLES) for index in chosen]
    return chosen, read_runs(
        [x.assign(t=x.index / recording.rate) for x in tables], list(ANGLES), []
    )


def run_case(recording: Recording, seed: int) -> dict[str, dict[str, Any]]:
    chosen, raw = five_pieces(recording, seed)
    times = [time.monotonic()]
    formula = nonholo.fit(raw, model="formula", seed=seed, verbose=False)
    times.append(time.monotonic())
    textbook = as_terms(least_squares_textbook([recording.train[index] for index in chosen]))
    times.append(time.monotonic())
    refined = GivenTerms(raw, textbook)
    times.append(time.monotonic())
    print(formula.coefficients, flush=True)

    models = {
        "formula": formula,
        "textbook, least squares": refined.model(textbook),
        "textbook, our estimator": refined.model(),
    }
    results: dict[str, dict[str, Any]] = {
        name: {"errors": forecast_errors(x, recording), "count": x.n_constraints, "seconds": took}
        for (name, x), took in zip(models.items(), np.diff(times), strict=True)
    }
    results["formula"] |= {"coefficients": formula.coefficients, "findings": formula.findings}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    readers = {"multiarm": measured_data.multiarm, "ibm": measured_data.ibm}
    parser.add_argument("--recordings", nargs="+", choices=readers, default=list(readers))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="choose the pieces")
    arguments = parser.parse_args()
    measured_data.require(parser, arguments.folder)
    everything, rows = [], []
    for name in arguments.recordings:
        recording = readers[name](arguments.folder)
        for seed in arguments.seeds:
            print(f"\n{name}, seed {seed}")
            for method, run in run_case(recording, seed).items():
                everything.append({"recording": name, "seed": seed, "model": method} | run)
                errors = [f"{error:.3g}" for error in run["errors"]]
                rows.append(
                    [name, str(seed), method, str(run["count"]), *errors, short(run["seconds"])]
                )
    horizons = [f"After {horizon:g} s, rad" for horizon in HORIZONS]
    print_markdown(["Recording", "Seed", "Model", "m", *horizons, "Time, s"], rows)
    write_results("five_pieces", {"runs": everything})


if __name__ == "__main__":
    main()
