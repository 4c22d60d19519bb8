"""How often a model that calls itself complete is off by more than five of its own errors.

python -m benchmarks.honesty
python -m benchmarks.honesty --single

Each seed draws a system and a mix of imperfections: a filter, drifting noise, an offset marker,
noisy inputs, a knock, and one run in place of five. A model is off if, on new runs, the RMS miss of
its acceleration is over five times the RMS error that its covariance gives there.

With --single, each imperfection is tried alone, and the bands of 2 s forecasts are scored too.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np

import nonholo
from benchmarks.common import parser_with_jobs, print_markdown, short, write_results
from benchmarks.instruments import RATE, Instrument
from benchmarks.lab_systems import SYSTEMS, LabSystem
from nonholo.components.recipe import key_from_plain
from nonholo.estimation.quantities import States
from nonholo.estimation.residuals import Defect

NAMES = ["rubbing_sleigh", "cart_pole", "spring_pendulum", "robot", "double_pendulum"]
SHARES = {"filtered": 0.4, "drift": 0.4, "offset": 0.5, "noisy_inputs": 0.4, "knock": 0.2}
SINGLE_RUNS = 0.2


def errors(model: nonholo.Model, states: States) -> tuple[float, float]:
    """The median miss of the acceleration as a share of it, and the RMS miss over its own error."""
    size = states.qddot.std(0)
    miss = (
        model.acceleration(*states[:2], states.u if model.inputs else None) - states.qddot
    ) / size
    share = np.median(np.linalg.norm(miss, axis=1) / np.sqrt(len(size)))
    recipe, estimate = model._checkpoint.layout.built_recipe(), model._checkpoint.estimate
    assert estimate is not None
    if not estimate.root:
        return float(share), np.inf
    keys, root = zip(*estimate.root, strict=True)
    defect = Defect(recipe, states, states.qdot.std(0), size)
    spread = defect.columns([key_from_plain(recipe.names, key) for key in keys]) @ np.array(root)
    # The part across the constraints follows from theirs, and is scored by their slip.
    return float(share), float(np.linalg.norm(defect.values) / np.linalg.norm(spread))


def within_bands(model: nonholo.Model, system: LabSystem, instrument: Instrument) -> float:
    motion = instrument.motion(system, 1000, 20)
    q, u = (x.swapaxes(0, 1)[: 3 * RATE] for x in instrument.measured(motion, 1000))
    path = model.forecast(motion.t[: 3 * RATE], q[:RATE], u if model.inputs else None)
    return float(((path.lower <= q) & (q <= path.upper))[RATE:].mean())


def run_case(name: str, instrument: Instrument, seed: int, bands: bool = False) -> dict[str, Any]:
    system = SYSTEMS[name]
    result: dict[str, Any] = {"system": name, "seed": seed, **asdict(instrument)}
    recording, began = instrument.recording(system, seed), time.monotonic()
    try:
        model = nonholo.fit(recording, model="formula", verbose=False)
    except nonholo.InputError as refusal:
        return result | {"complete": False, "refusal": str(refusal)}
    result |= {"seconds": time.monotonic() - began, "count": model.n_constraints}
    result["complete"] = bool((model.metrics or {})["complete"])
    new = instrument.motion(system, 1000, 8)
    states = States(*(np.concatenate(x[:, : 3 * RATE : 10]) for x in new[1:]))
    result["error"], result["in_errors"] = errors(model, states)
    if bands:
        result["within"] = within_bands(model, system, instrument)
    shown = (
        key if x is True else f"{key} {x:.2g}" for key, x in result.items() if key != "system" and x
    )
    print(name, *shown, flush=True)
    return result


def mixed_case(seed: int) -> dict[str, Any]:
    random = np.random.default_rng([seed, 3])
    chosen: dict[str, Any] = {key: bool(random.random() < share) for key, share in SHARES.items()}
    instrument = Instrument(**chosen, runs=1 if random.random() < SINGLE_RUNS else 5)
    return run_case(NAMES[seed % len(NAMES)], instrument, seed)


def each_alone() -> None:
    cases: list[tuple[str, str, dict[str, Any]]] = [("rubbing_sleigh", "white noise", {})]
    cases += [("rubbing_sleigh", x, {x: True}) for x in ("filtered", "drift", "offset", "knock")]
    cases += [("cart_pole", "noisy_inputs", {"noisy_inputs": True})]
    cases += [("rubbing_sleigh", "one run", {"runs": 1})]
    runs = [run_case(name, Instrument(**options), 0, bands=True) for name, _, options in cases]
    rows = [
        [name, label, *(short(x[key]) for key in ("error", "within", "seconds"))]
        for (name, label, _), x in zip(cases, runs, strict=True)
    ]
    print_markdown(["System", "Imperfection", "Error", "In the 90 % band", "s"], rows)
    write_results("instruments", {"runs": runs})


def main() -> None:
    parser: argparse.ArgumentParser = parser_with_jobs(__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 200], metavar=("FIRST", "END"))
    parser.add_argument("--single", action="store_true")
    arguments = parser.parse_args()
    if arguments.single:
        return each_alone()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        runs = list(pool.map(mixed_case, range(*arguments.seeds)))
    rows = []
    for count in (5, 1):
        these = [x for x in runs if x["runs"] == count]
        complete = [x for x in these if x["complete"]]
        off = [x for x in complete if not x["in_errors"] <= 5]
        rows.append([str(len(x)) for x in (range(count), these, complete, off)])
    print_markdown(["Runs", "Recordings", "Complete", "Complete, but off"], rows)
    return write_results("honesty", {"runs": runs})


if __name__ == "__main__":
    main()
