"""Textbook systems passed in as files, with every choice left to the defaults.

python -m benchmarks.from_files
python -m benchmarks.from_files --model lagrangian --cases runs
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import nonholo
from benchmarks.common import measure, parser_with_jobs, print_markdown, short, write_results
from benchmarks.textbook_systems import SYSTEMS
from nonholo.data.sampling import draw_points, observe
from nonholo.evaluation.metrics import force_error
from nonholo.evaluation.states import States
from nonholo.report.style import panels, paper_style
from nonholo.systems import KnownSystem

TIMES = torch.linspace(0, 2, 201, dtype=torch.float64)
JITTER = 2e-4  # metres and radians


def write_states(system: KnownSystem, file: Path) -> None:
    """20,000 exact samples with momenta."""
    x = observe(system, draw_points(system, 20_000, np.random.default_rng(0)), "p")
    np.savez(file, names=system.coordinates, q=x.q, p=x.motion, qdot=x.qdot, pdot=x.motion_rate)


def simulate_runs(system: KnownSystem, count: int, seed: int) -> nonholo.Trajectory[Tensor]:
    starts = draw_points(system, count, np.random.default_rng(seed))
    return nonholo.Mechanism(system).simulate(TIMES, starts.q, qdot=starts.motion, method="rk4")


def write_runs(system: KnownSystem, file: Path) -> None:
    """60 runs of 2 s at 100 Hz, positions only."""
    q = simulate_runs(system, 60, seed=0).q.transpose(0, 1).flatten(0, 1).numpy()
    millimetres = np.abs(q).max(0) > 100
    jitter = np.random.default_rng(1).normal(0, JITTER * np.where(millimetres, 1000, 1), q.shape)
    table = pd.DataFrame(q + jitter, columns=system.coordinates)
    table.assign(t=np.tile(TIMES, 60), run=np.repeat(range(60), len(TIMES))).to_csv(
        file, index=False
    )


def score_states(system: KnownSystem, run: Path) -> dict[str, Any]:
    model = nonholo.load(run)
    true = States.of(system, draw_points(system, 3000, np.random.default_rng(2)), "p")
    force = model.constraint_force(true.q, true.motion)
    miss = model.energy(true.q, true.motion) - true.energy
    error = force_error(force, true.force, system.undetermined_forces(true.q))
    return {
        "force_error": None if np.isnan(error) else error,
        "energy_percent": float(100 * (miss - miss.mean()).abs().mean() / true.energy.std()),
        "formulas": len(model.equations()),
        "family": model.family,
    }


def score_runs(system: KnownSystem, run: Path) -> dict[str, Any]:
    path, model = simulate_runs(system, 20, seed=3), nonholo.load(run)
    true, learned = (x.acceleration(path.q, path.qdot) for x in (nonholo.Mechanism(system), model))
    share = (learned - true).norm(dim=-1).median() / true.norm(dim=-1).median()
    return {
        "median_percent": float(100 * share),
        "formulas": len(model.equations()),
        "family": model.family,
    }


CASES = {"states": (".npz", write_states, score_states), "runs": (".csv", write_runs, score_runs)}
COLUMNS = {
    "force_error": "Force error",
    "energy_percent": "Energy error, % of its spread",
    "median_percent": "Median acceleration error, %",
    "command_seconds": "Command, s",
}


def run_case(name: str, case: str, model: str) -> dict[str, Any]:
    system, (suffix, write, score) = SYSTEMS[name], CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / f"{name}{suffix}"
        write(system, file)
        angles = f"system.angles=[{','.join(system.angles)}]"
        result = measure(
            ["system=recording", f"system.path={file}", angles, f"model={model}"],
            partial(score, system),
        )
    return result | {"system": name, "case": case, "true_constraints": system.n_constraints}


def main() -> None:
    parser = parser_with_jobs(__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--model", default="auto", help="auto tries the formula first")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        pending = [
            pool.submit(run_case, x, case, arguments.model)
            for case in arguments.cases
            for x in arguments.systems
        ]
        runs = [each.result() for each in pending]
    rows = [
        [
            f"{run['system']}, {run['case']}",
            run["family"],
            f"{run['n_constraints']} ({run['true_constraints']})",
            run["constraint_kind"],
            f"{run['formulas']} of {run['n_constraints'] + 1}",
            *(short(run.get(key)) for key in COLUMNS),
        ]
        for run in runs
    ]
    print_markdown(
        ["", "Family", "Constraints (true)", "Kind", "Formulas", *COLUMNS.values()], rows
    )
    with paper_style():
        figure, both = panels(2, height=2)
        for axes, key in zip(both, ("energy_percent", "median_percent"), strict=True):
            own = [run for run in runs if key in run]
            axes.barh([run["system"] for run in own], [run[key] for run in own], log=bool(own))
            axes.set_xlabel(COLUMNS[key])
        write_results("from_files", {"runs": runs}, figure)


if __name__ == "__main__":
    main()
