"""Stated physics on the lab case: its coefficients, the rest that it leaves out, and its errors.

python -m benchmarks.stated_physics
python -m benchmarks.stated_physics --cases coverage --repeats 200

No guesses are given. Times leave out the imports.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

import nonholo
from benchmarks.common import print_markdown, short, write_results
from benchmarks.lab_data import record
from benchmarks.stated_systems import PLAIN_PENDULUM, STATED, Stated

NOISE, LEVEL = 2e-3, 0.9
PAST, AHEAD, NEW_RUNS = 1, 2, 4  # seconds, and runs for each repeat
Rows = Iterator[dict[str, Any]]


def fitted(
    stated: Stated, seed: int, physics: nonholo.Physics | None
) -> tuple[nonholo.Model, float]:
    recording, began = record(stated.system, seed, NOISE), time.monotonic()
    return nonholo.fit(recording, physics=physics, verbose=False), time.monotonic() - began


def deviations(stated: Stated, model: nonholo.Model) -> list[float]:
    """From the truth, in each coefficient's own error. Infinite where it is undetermined."""
    own = model.coefficients.items()
    return [abs(x.value - stated.truth[k]) / x.error if x.determined else np.inf for k, x in own]


def true_physics(arguments: argparse.Namespace) -> Rows:
    for name, stated in STATED.items():
        runs = [fitted(stated, seed, stated.physics()) for seed in arguments.seeds]
        yield {
            "System": name,
            "Unknowns": str(len(runs[0][0].coefficients)),
            "Largest miss, in errors": max(max(deviations(stated, x)) for x, _ in runs),
            "Acceleration error": max(stated.system.error(x.acceleration) for x, _ in runs),
            "s": max(seconds for _, seconds in runs),
        }


def rest(arguments: argparse.Namespace) -> Rows:
    dented = STATED["dented_pendulum"]
    cases = [
        (
            "dented_pendulum",
            "no dent, network",
            dented.physics(lagrangian=PLAIN_PENDULUM, rest="network"),
        ),
        ("dented_pendulum", "nothing", None),
        ("cart_pole", "all, network", STATED["cart_pole"].physics(rest="network")),
    ]
    rubbing = ((name, x) for name, x in STATED.items() if x.friction)
    cases += [
        (k, "no friction, formula", x.physics(forces=x.drive, rest="formula")) for k, x in rubbing
    ]
    for name, label, physics in cases:
        stated = STATED[name]
        runs = [fitted(stated, seed, physics) for seed in arguments.seeds]
        added = [x.coefficients.keys() - stated.truth.keys() for x, _ in runs]
        right = f"{sum(x == {*stated.friction} for x in added)} of {len(runs)}"
        yield {
            "System": name,
            "Stated, and the rest": label,
            "Exactly the missing terms": right if physics and physics.rest == "formula" else "",
            "With a network": str(
                sum(any("A network adds" in y for y in x.findings or []) for x, _ in runs)
            ),
            "Acceleration error": max(stated.system.error(x.acceleration) for x, _ in runs),
            "s": max(seconds for _, seconds in runs),
        }


def within_bands(stated: Stated, model: nonholo.Model, seed: int) -> np.ndarray:
    """For each time of the forecasts, the share of new runs' measurements in their band."""
    system, seed = stated.system, 10_000 + seed
    new = system.motion(seed, NEW_RUNS, PAST + AHEAD)
    q, past = system.measured(new, NOISE, seed).swapaxes(0, 1), int((new.t <= PAST).sum())
    path = model.forecast(new.t, q[:past], new.u.swapaxes(0, 1) if system.inputs else None, LEVEL)
    return np.asarray(((path.lower <= q) & (q <= path.upper))[past:].mean((1, 2)))


def coverage(arguments: argparse.Namespace) -> Rows:
    for name in ("cart_pole", "rubbing_sleigh"):
        stated, misses, bands = STATED[name], [], []
        for seed in range(arguments.repeats):
            model = fitted(stated, seed, stated.physics())[0]
            misses.append(deviations(stated, model))
            bands.append(within_bands(stated, model, seed))
        yield (
            {"System": name}
            | _shares(misses)
            | {
                "Bands, %": 100 * np.mean(bands),
                f"After {AHEAD} s": 100 * np.mean(bands, 0)[-1],
            }
        )


def _shares(misses: list[list[float]]) -> dict[str, Any]:
    each = 100 * (np.array(misses) <= ndtri((1 + LEVEL) / 2)).mean(0)
    return {
        "Intervals, %": each.mean(),
        "By coefficient": f"{each.min():.1f} to {each.max():.1f}",
        "Largest miss": np.max(misses),
    }


def correlated(arguments: argparse.Namespace) -> Rows:
    """Noise of which each value keeps 0.8 of the one before."""
    stated, misses = STATED["cart_pole"], []
    system = stated.system
    for seed in range(arguments.repeats // 4):
        motion = system.motion(seed)
        white = np.random.default_rng([seed, 1]).normal(0, NOISE, motion.q.shape)
        q = motion.q + lfilter([0.6], [1, -0.8], white, axis=1)
        names: dict[str, Any] = {
            "coordinates": system.names,
            "angles": ["tilt"],
            "inputs": ["volts"],
        }
        runs, flat = np.arange(len(q)).repeat(len(motion.t)), np.tile(motion.t, len(q))
        model = nonholo.fit(
            flat,
            np.concatenate(q),
            u=np.concatenate(motion.u),
            run=runs,
            physics=stated.physics(),
            verbose=False,
            **names,
        )
        misses.append(deviations(stated, model))
    yield {"System": "cart_pole, correlated noise"} | _shares(misses)


CASES = {x.__name__: x for x in (true_physics, rest, coverage, correlated)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    fitted(STATED["orbit"], 0, STATED["orbit"].physics())  # the imports, before any clock counts
    results = {}
    for name in arguments.cases:
        results[name] = rows = list(CASES[name](arguments))
        cells = [[x if isinstance(x, str) else short(x) for x in row.values()] for row in rows]
        print_markdown(list(rows[0]), cells)
    write_results("_".join(["stated_physics", *arguments.cases]), results)


if __name__ == "__main__":
    main()
