"""Five noisy runs of each lab system: nonholo, its estimator given the true terms, and PySINDy.

python -m benchmarks.lab_case
python -m benchmarks.lab_case --methods true_terms sindy weak_sindy --noise 2e-3
python -m benchmarks.lab_case --methods nonholo networks --systems dented_pendulum

`nonholo` is `nonholo.fit` with its defaults; `formula` and `networks` each name a family. A cell
has the worst acceleration error of the seeds, on new runs, and the longest time without imports.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import nonholo
from benchmarks.common import print_markdown, short, write_results
from benchmarks.lab_data import record
from benchmarks.lab_systems import DENTED_PENDULUM, NONLINEAR, SYSTEMS, LabSystem
from benchmarks.true_terms import GivenTerms, perturbed, true_terms
from nonholo.data.recording import Recording

Fitted = tuple[Callable[..., np.ndarray], dict[str, Any]]  # q̈, and what else there is to say
CASES = SYSTEMS | NONLINEAR | {"dented_pendulum": DENTED_PENDULUM}


def by_nonholo(family: str | None, system: LabSystem, recording: Recording, seed: int) -> Fitted:
    model = nonholo.fit(recording, model=family, seed=seed, verbose=False)
    found = {"count": model.n_constraints, "family": model.family, "findings": model.findings}
    return model.acceleration, found | {"terms": list(model.coefficients)}


def by_true_terms(system: LabSystem, recording: Recording, seed: int) -> Fitted:
    start = perturbed(true_terms(system), seed)
    fitted = GivenTerms(recording, start, pruning=len(system.constraints) > 2)
    return fitted.model().acceleration, {}


def by_sindy(weak: bool, system: LabSystem, recording: Recording, seed: int) -> Fitted:
    from benchmarks.sindy import fit_sindy  # the other methods need no PySINDy

    runs = [run.arrays() for run in recording.runs]
    q = np.stack([run["q"] for run in runs])
    u = np.stack([run.get("u", run["q"][:, :0]) for run in runs])
    is_angle = [name in recording.angles for name in recording.coordinates]
    return fit_sindy(np.asarray(recording.runs[0].t), q, u, is_angle, weak), {}


METHODS: dict[str, Callable[[LabSystem, Recording, int], Fitted]] = {
    "nonholo": partial(by_nonholo, None),
    "formula": partial(by_nonholo, "formula"),
    "networks": partial(by_nonholo, "lagrangian"),
    "true_terms": by_true_terms,
    "sindy": partial(by_sindy, False),
    "weak_sindy": partial(by_sindy, True),
}
COUNTING = ("nonholo", "formula", "networks")


def run_case(name: str, noise: float, method: str, seed: int) -> dict[str, Any]:
    system = CASES[name]
    recording, began = record(system, seed, noise), time.monotonic()
    try:
        acceleration, result = METHODS[method](system, recording, seed)
        result["seconds"] = time.monotonic() - began
        result["error"] = float(np.nan_to_num(system.error(acceleration), nan=np.inf))
    except Exception as failure:  # it shows in the table, and the other cases still run
        result = {"seconds": time.monotonic() - began, "error": np.inf, "failure": repr(failure)}
    shown = [f"{key} {result[key]}" for key in ("count", "family", "failure") if key in result]
    shown += [f"{key} {short(result[key])}" for key in ("error", "seconds")]
    print(name, f"noise {noise:g}", method, f"seed {seed} ->", *shown, flush=True)
    if name not in SYSTEMS:  # the run must say that no formula is complete
        print(*(f"    {line}" for line in result.get("findings") or []), sep="\n")
    return {"system": name, "noise": noise, "method": method, "seed": seed} | result


def cells(runs: list[dict[str, Any]]) -> list[str]:
    """Of one method's seeds."""
    worst = [short(max(run[key] for run in runs)) for key in ("error", "seconds")]
    if runs[0]["method"] not in COUNTING:
        return worst
    counts, families = (
        ", ".join(dict.fromkeys(str(run.get(key, "failed")) for run in runs))
        for key in ("count", "family")
    )
    return [*worst, counts, families]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["nonholo", "true_terms", "sindy", "weak_sindy"]
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=usual)
    parser.add_argument("--systems", nargs="+", choices=CASES, default=list(SYSTEMS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--noise", type=float, nargs="+", default=[2e-3, 2e-2])
    arguments = parser.parse_args()
    if "true_terms" in arguments.methods and "dented_pendulum" in arguments.systems:
        parser.error("dented_pendulum has no true terms in the library: choose other --methods")
    if any("sindy" in method for method in arguments.methods):
        import_module("benchmarks.sindy")  # before any clock starts
    everything, rows = [], []
    for noise in arguments.noise:
        for name in arguments.systems:
            rows.append([name, f"{noise:g}", str(len(CASES[name].constraints))])
            for method in arguments.methods:
                runs = [run_case(name, noise, method, seed) for seed in arguments.seeds]
                rows[-1] += cells(runs)
                everything += runs
    header = ["System", "Noise", "Constraints"]
    for method in arguments.methods:
        header += [f"Error, {method}", "s", *["Found", "Family"] * (method in COUNTING)]
    print_markdown(header, rows)
    name = "dented_pendulum" if arguments.systems == ["dented_pendulum"] else "lab_case"
    write_results("_".join([name, *arguments.methods]), {"runs": everything})


if __name__ == "__main__":
    main()
