"""How often a constraint or friction is found where there is none.

python -m benchmarks.false_findings

Each seed is a lab case of another system, with its own constants. Several conserve a momentum,
which is what most resembles a constraint.
"""

import argparse
import time
from dataclasses import replace
from typing import Any

import numpy as np

import nonholo
from benchmarks.common import print_markdown, short, write_results
from benchmarks.lab_data import record
from benchmarks.lab_systems import PI, PLANAR, LabSystem

# A seed draws each {} between 0.5 and 2.
KINDS = {
    "coupled_springs": LabSystem(
        "a b", "a_dot**2/2 + {}*b_dot**2/2 - 2*{}*a**2 - {}*b**2 - {}*(a - b)**2", [1, 1, 2, 2]
    ),
    "double_pendulum": LabSystem(
        "a b",
        "(0.7 + {}/2)*a_dot**2 + b_dot**2/2 + cos(a - b)*a_dot*b_dot + 15*{}*cos(a) + 8*{}*cos(b)",
        [1.5, 1.5, 2, 2],
        angles="a b",
    ),
    "free_cart_pole": LabSystem(
        "x tilt",
        "(0.4 + {}/4)*x_dot**2 + 0.15*cos(tilt)*x_dot*tilt_dot + 0.04*tilt_dot**2 + {}*cos(tilt)",
        [0.5, 2, 0.5, 2],
        angles="tilt",
    ),
    "spring_pendulum": LabSystem(
        "r swing",
        "(r_dot**2 + r**2*swing_dot**2)/2 + 5*{}*r*cos(swing) - 15*(1 + {})*(r - 1)**2",
        [0.2, 0.6, 0.8, 0.8],
        centre=[1.2, 0, 0, 0],
        angles="swing",
    ),
    "puck_in_well": LabSystem(
        "x y", f"{PLANAR}/2 - {{}}*(x**2 + y**2) - {{}}*(x**2 + y**2)**2/4", [1, 1, 1.5, 1.5]
    ),
    "coupled_pendulums": LabSystem(
        "a b",
        "a_dot**2/2 + {}*b_dot**2/2 + 6*{}*cos(a) + 6*{}*cos(b) + {}*cos(a - b)",
        [1.5, 1.5, 1.5, 1.5],
        angles="a b",
    ),
    "charge_in_field": LabSystem(
        "x y", f"{PLANAR}/2 + {{}}*x*y_dot - {{}}*x**2 - {{}}*y**2", [1, 1, 1.5, 1.5]
    ),
    "free_chain": LabSystem(
        "a b c",
        "a_dot**2/2 + {}*b_dot**2/2 + {}*c_dot**2/2 - 2*{}*(a - b)**2 - 2*{}*(b - c)**2",
        [0.5, 0.5, 0.5, 1, 1, 1],
    ),
    "puck_on_slope": LabSystem(
        "x y heading",
        f"{PLANAR}/2 + 0.1*heading_dot**2 + {{}}*x/4",
        [1, 1, PI, 1, 1, 3],
        angles="heading",
    ),
    "tethered_body": LabSystem(
        "x y heading",
        f"{PLANAR}/2 + 0.2*{{}}*heading_dot**2 - {{}}*(x**2 + y**2)"
        " - 0.6*{}*(x*cos(heading) + y*sin(heading))",
        [1, 1, PI, 1, 1, 2],
        angles="heading",
    ),
}


def run_case(kind: str, seed: int, noise: float) -> dict[str, Any]:
    constants = np.exp2(np.random.default_rng([seed, 3]).uniform(-1, 1, 4)).round(3)
    system = replace(KINDS[kind], lagrangian=KINDS[kind].lagrangian.format(*constants))
    recording, began = record(system, seed, noise), time.monotonic()
    model = nonholo.fit(recording, model="formula", seed=seed, verbose=False)
    result = {
        "seconds": time.monotonic() - began,
        "constraints": model.n_constraints,
        # Without inputs, every force is friction.
        "friction": len(model.equations(forces=True)) > len(model.equations()),
        "error": system.error(model.acceleration),
    }
    print(kind, f"seed {seed} ->", *(f"{key} {x:.2g}" for key, x in result.items()), flush=True)
    return {"system": kind, "seed": seed, "terms": list(model.coefficients)} | result


def row(name: str, runs: list[dict[str, Any]]) -> list[str]:
    false = [str(sum(bool(run[key]) for run in runs)) for key in ("constraints", "friction")]
    worst = [short(max(run[key] for run in runs)) for key in ("error", "seconds")]
    return [name, str(len(runs)), *false, *worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(100)))
    parser.add_argument("--noise", type=float, default=2e-3)
    arguments = parser.parse_args()
    kinds = arguments.systems
    runs = [run_case(kinds[seed % len(kinds)], seed, arguments.noise) for seed in arguments.seeds]
    groups = {kind: [run for run in runs if run["system"] == kind] for kind in kinds}
    print_markdown(
        ["System", "Recordings", "False constraint", "False friction", "Worst error", "Longest, s"],
        [row(name, own) for name, own in (groups | {"all": runs}).items() if own],
    )
    write_results("false_findings", {"runs": runs})


if __name__ == "__main__":
    main()
