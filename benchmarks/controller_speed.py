"""A model's speed for NumPy callers beside SciPy's, and its exports beside the model.

python -m benchmarks.controller_speed --before OLDER_CHECKOUT

SciPy's DOP853 gets the true accelerations, solved by SymPy and lambdified for Python's own numbers.
Its tolerance is the loosest whose error is no larger than ours. Each error is that from a far
tighter solution of the same equations. "PyTorch" is the same model without its compiled equations.
"""

import argparse
import ctypes
import os
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import sympy
import torch
from scipy.integrate import solve_ivp

import nonholo
from benchmarks.common import ROOT, print_markdown, short, write_results
from benchmarks.lab_data import record
from benchmarks.lab_systems import SYSTEMS, LabSystem
from nonholo.cli.hydra_setup import known_system
from nonholo.models.fitted import FittedModel

KEPT = ROOT / "outputs" / "benchmarks" / "controller_speed"
FORMULAS = ["particle", "double_pendulum", "rubbing_sleigh", "cart_pole", "disk"]
NETWORKS = {
    "mechanical": ["system=disk", "model=mechanical"],
    "three_network": ["system=ball_hollow", "noise=on"],
    "lagrangian": ["system=robot"],
    "lnn": ["system=double_pendulum", "model=lnn"],
}
T = np.linspace(0, 10, 501)
LOADING = (
    "import time; began = time.perf_counter(); import nonholo, numpy as np; load = nonholo.load;"
    "ready = time.perf_counter(); model = load({path!r}); q = np.ones(len(model.coordinates));"
    "model.acceleration(q, q, np.ones(len(model.inputs)) if model.inputs else None);"
    "print(time.perf_counter() - began, time.perf_counter() - ready)"
)


def seconds(call: Callable[[], Any], repeats: int = 5, number: int = 1) -> float:
    return min(timeit.repeat(call, repeat=repeats, number=number)) / number


def lambdified(system: LabSystem) -> Callable[..., list[float]]:
    q, v = (sympy.Matrix([system.parse(x + end) for x in system.names]) for end in ("", "_dot"))
    L, m = sympy.Matrix([system.parse(system.lagrangian)]), len(system.constraints)
    p, slips = L.jacobian(v).T, sympy.Matrix(m, 1, [*map(system.parse, system.constraints)])
    applied = sympy.Matrix([system.parse(system.forces.get(x, "0")) for x in system.names])
    matrix, right = p.jacobian(v), L.jacobian(q).T - p.jacobian(q) * v + applied
    if m:
        A = slips.jacobian(v)
        matrix = matrix.row_join(A.T).col_join(A.row_join(sympy.zeros(m)))
        right = right.col_join(-slips.jacobian(q) * v)
    solved = list(matrix.LUsolve(right))[: len(q)]
    inputs = [*map(system.parse, system.inputs.split())]
    return sympy.lambdify([list(q), list(v), inputs], solved, "math", cse=True)


def formula_row(name: str, starts: int) -> dict[str, Any]:
    system, file = SYSTEMS[name], KEPT / f"{name}.ckpt"
    if not file.exists():
        nonholo.fit(record(system, 0, 2e-3), model="formula", verbose=False).save(file)
    model, truth, n = nonholo.load(file), lambdified(system), len(system.names)
    motion = system.motion(7, runs=starts, seconds=0)
    q, qdot, u = motion.q[:, 0], motion.qdot[:, 0], [0.3] * len(model.inputs)
    driven: dict[str, Any] = {"u": np.array(u)} if u else {}

    def scipy_path(k: int, tolerance: float) -> np.ndarray:
        def rates(t: float, z: np.ndarray) -> list[float]:
            state = z.tolist()
            return state[n:] + truth(state[:n], state[n:], u)

        start = np.r_[q[k], qdot[k]]
        options = {"rtol": tolerance, "atol": tolerance, "t_eval": T}
        return np.asarray(solve_ivp(rates, T[[0, -1]], start, "DOP853", **options).y[:n].T)

    def our_path(k: Any, tolerance: float = 1e-9) -> np.ndarray:
        return np.asarray(model.simulate(T, q[k], qdot=qdot[k], tolerance=tolerance, **driven).q)

    def error(path: Callable[..., np.ndarray], tolerance: float) -> float:
        return float(
            np.median([np.abs(path(k, tolerance) - path(k, 3e-14)).max() for k in range(5)])
        )

    ours = error(our_path, 1e-9)
    equal = next((x for x in 10 ** -np.arange(7, 13, 0.25) if error(scipy_path, x) <= ours), 1e-13)
    began = time.perf_counter()
    for k in range(starts):
        scipy_path(k, equal)
    in_a_loop = time.perf_counter() - began
    one = q[0], qdot[0]
    return {
        "error": ours,
        "one": [
            np.mean([seconds(partial(x, k)) for k in range(5)])
            for x in (our_path, lambda k: scipy_path(k, equal))
        ],
        "many": [seconds(lambda: our_path(slice(None)), 1), in_a_loop],
        "call": [
            seconds(lambda: model.acceleration(*one, **driven), number=2000),
            seconds(lambda: truth(*one, u), number=2000),
        ],
        "exports": export_errors(model),
    }


def network_row(family: str) -> dict[str, Any]:
    folder = KEPT / family
    if not folder.exists():
        command = [sys.executable, ROOT / "train.py", *NETWORKS[family], f"hydra.run.dir={folder}"]
        subprocess.run([*command, "trainer.max_steps=4000"], check=True, capture_output=True)  # type: ignore[list-item]
    model = nonholo.load(folder)
    q, p, _ = (system := known_system(NETWORKS[family][0])).test_start()
    motion = p if model._dynamics.form == system.form else system.velocity(q, p)
    start: dict[str, Any] = {"q": q.numpy(), model._dynamics.form: motion.detach().numpy()}
    start |= {"u": np.zeros(len(model.inputs))} if model.inputs else {}
    began = time.perf_counter()
    path = model.simulate(T, **start)
    first, later = time.perf_counter() - began, seconds(lambda: model.simulate(T, **start))
    with mock.patch.object(FittedModel, "compiled", lambda self: None):
        before = seconds(lambda: model.simulate(T, **start), 2)
    return {"status": path.status, "one": [first, later, before], "exports": export_errors(model)}


def export_errors(model: nonholo.Model, count: int = 1000) -> list[float]:
    """Of CasADi, C and Python: the largest error of any rate, over the largest rate."""
    own, random, n = model._in_velocities, np.random.default_rng(0), len(model.coordinates)
    states = own.scales.centre + own.scales.spread * random.uniform(-1, 1, (count, 2 * n))
    u = random.uniform(-1, 1, (count, len(model.inputs)))
    rates = torch.cat(own.vector_field(*map(torch.tensor, (states[:, :n], states[:, n:], u))), -1)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("cart.c", "cart.py"):
            model.export(Path(scratch, name))
        subprocess.run(
            ["cc", "-O1", "-shared", "-fPIC", "cart.c", "-o", "cart.so", "-lm"],
            cwd=scratch,
            check=True,
        )
        in_c = ctypes.CDLL(f"{scratch}/cart.so").cart_rhs
        rhs = runpy.run_path(f"{scratch}/cart.py")["rhs"]
    from_c = np.zeros_like(states)
    for rows in zip(states, u, from_c, strict=True):
        in_c(*(row.ctypes.data_as(ctypes.c_void_p) for row in rows))
    casadi = model.to_casadi()
    found = [[casadi(*x).full()[:, 0] for x in zip(states, u, strict=True)], from_c]
    found.append([rhs(0, *x) for x in zip(states, u, strict=True)])
    true = rates.detach().numpy()
    return [float(np.abs(x - true).max() / np.abs(true).max()) for x in found]


def loading(checkout: Path) -> list[float]:
    """In a new process, with the imports and without."""
    stored = ROOT / "tests/stored_runs/v2/formula_of_a_recording"  # which older checkouts open too
    command = [sys.executable, "-c", LOADING.format(path=str(stored))]
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    runs = [subprocess.check_output(command, env=environment).split() for _ in range(5)]
    return list(np.array(runs, float).min(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=Path, help="a checkout with formulas, to time its loading")
    parser.add_argument("--starts", type=int, default=1000)
    arguments = parser.parse_args()
    formulas = {name: formula_row(name, arguments.starts) for name in FORMULAS}
    print_markdown(
        [
            "Formula",
            "Error",
            "10 s, ms",
            "SciPy",
            f"{arguments.starts:,} starts, s",
            "SciPy",
            "A call, µs",
            "Lambdified",
        ],
        [
            [
                name,
                *map(
                    short,
                    [
                        x["error"],
                        *(1e3 * y for y in x["one"]),
                        *x["many"],
                        *(1e6 * y for y in x["call"]),
                    ],
                ),
            ]
            for name, x in formulas.items()
        ],
    )
    networks = {family: network_row(family) for family in NETWORKS}
    print_markdown(
        ["Networks", "Status", "10 s, first time, s", "Later", "PyTorch"],
        [[name, x["status"], *map(short, x["one"])] for name, x in networks.items()],
    )
    rows = [[name, *map(short, x["exports"])] for name, x in (formulas | networks).items()]
    print_markdown(["Export of", "CasADi", "C", "Python"], rows)
    checkouts = {"now": ROOT} | ({"before": arguments.before} if arguments.before else {})
    loads = {name: loading(checkout) for name, checkout in checkouts.items()}
    rows = [[name, *map(short, x)] for name, x in loads.items()]
    print_markdown(["Loading and one call", "With the imports, s", "Without"], rows)
    write_results("controller_speed", {"formulas": formulas, "networks": networks, "loads": loads})


if __name__ == "__main__":
    main()
