"""Simulated robots, from URDFs whose masses and inertias are off by about 20 %.

python -m benchmarks.robots

Arms and trees have five runs of 6 s at 200 Hz, with noise of 1e-4 rad and of 2 % of each torque.
Their worst miss is that of a determined base parameter, in its own errors. Machines on wheels have
the lab case's runs and noise, and their wheels are not measured.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nonholo
from benchmarks.common import print_markdown, write_results
from benchmarks.robot_plants import excited, friction_of, tree
from benchmarks.wheeled_plants import Wheeled, balancing_robot, tractor
from nonholo.components.robots.inertia import ENTRIES
from nonholo.components.robots.links import links_of

ERROR = 0.2


def misses_of_base_parameters(model: nonholo.Model, true_urdf: str) -> np.ndarray:
    """In their errors, of those that are determined."""
    truth = {
        f"{name} of {x.name}": value
        for x in links_of(true_urdf)
        for name, value in zip(ENTRIES, x.inertia, strict=True)
    }
    for law, values in friction_of(len(model.coordinates)).items():
        truth |= {f"{law} {name}": x for name, x in zip(model.coordinates, values, strict=True)}
    found = ((model.coefficients[label], x) for label, x in model.robot.base_parameters.items())
    return np.array(
        [
            (x.value - sum(c * truth.get(name, 0) for name, c in parts.items())) / x.error
            for x, parts in found
            if x.determined
        ]
    )


def tree_job(
    count: int, chain: bool, seed: int, runs: int = 5
) -> tuple[nonholo.Recording, dict[str, Any]]:
    names = [f"j{k}" for k in range(1, count + 1)]
    recording = nonholo.read(
        excited(tree(seed, count, chain), count, seed, runs),
        names,
        inputs=[f"tau_{x}" for x in names],
    )
    physics = nonholo.Physics(
        urdf=tree(seed, count, chain, ERROR), forces={x: f"tau_{x}" for x in names}
    )
    return recording, {"physics": physics}


def fitted_tree(count: int, chain: bool, seed: int, runs: int = 5) -> nonholo.Model:
    recording, options = tree_job(count, chain, seed, runs)
    return nonholo.fit(recording, verbose=False, **options)


def of_tree(count: int, chain: bool, seed: int) -> str:
    model = fitted_tree(count, chain, seed)
    print(model.coefficients, *model.findings or [], sep="\n", flush=True)
    misses = misses_of_base_parameters(model, tree(seed, count, chain))
    share = f"{len(misses)} of {len(model.coefficients)} determined"
    return f"{share}; worst miss {np.abs(misses).max():.1f}, RMS {misses.std():.2f}"


def acceleration_error(model: nonholo.Model, plant: Wheeled, seed: int) -> float:
    """On new runs. The wheels' rates follow from the model's constraints."""
    states, u = (np.concatenate(x)[::9] for x in plant.runs(1000 + seed, 3))
    (q, qdot, true), n = np.stack([*map(plant.motion, states, u)], 1), len(plant.coordinates)
    q = np.pad(q, [(0, 0), (0, len(model.coordinates) - n)])
    A = model.constraints(q)[0]
    wheels = -(np.linalg.pinv(A[..., n:]) @ A[..., :n] @ qdot[..., None])[..., 0]
    misses = model.acceleration(q, np.c_[qdot, wheels], u)[:, :n] - true
    return float(
        np.median(np.linalg.norm(misses, axis=1)) / np.median(np.linalg.norm(true, axis=1))
    )


def fitted_wheeled(plant: Wheeled, seed: int) -> nonholo.Model:
    recording = nonholo.read(
        plant.table(seed), plant.coordinates, plant.coordinates[2:], inputs=["left", "right"]
    )
    return nonholo.fit(recording, physics=plant.physics(ERROR), verbose=False)


def of_wheeled(plant: Wheeled, seed: int) -> str:
    model = fitted_wheeled(plant, seed)
    print(model.coefficients, *model.findings or [], sep="\n", flush=True)
    return f"acceleration error {acceleration_error(model, plant, seed):.2g}"


CASES: dict[str, Callable[[int], str]] = {
    "arm": partial(of_tree, 7, True),
    "tree": partial(of_tree, 20, False),
    "balancing": partial(of_wheeled, balancing_robot()),
    "trailers": partial(of_wheeled, tractor(8)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments, rows = parser.parse_args(), []
    for name in arguments.cases:
        for seed in arguments.seeds:
            began, result = time.monotonic(), CASES[name](seed)
            rows.append([f"{name}, seed {seed}", result, f"{time.monotonic() - began:.0f}"])
    print_markdown(["Case", "Result", "Seconds, with the simulation"], rows)
    write_results("robots", {"runs": rows})


if __name__ == "__main__":
    main()
