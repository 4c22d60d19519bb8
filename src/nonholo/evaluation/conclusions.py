"""What a trained model says about its system. It is worked out once, and stored with the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nonholo.arrays import relative_error, root_mean_square
from nonholo.components.recipe import Recipe
from nonholo.components.robots.robot import Robot
from nonholo.data.samples import Samples, thinned
from nonholo.discovery.constraints import MOST_SLIP
from nonholo.evaluation.formulas import (
    Formula,
    constraint_formulas,
    hamiltonian_formula,
    lagrangian_formula,
)
from nonholo.evaluation.holonomy import integrable_constraints
from nonholo.evaluation.states import rates_at
from nonholo.models.fitted import FittedModel
from nonholo.models.layout import joints_of
from nonholo.storage.archive import expecting_whole
from nonholo.storage.checkpoint import Checkpoint

SCORED_SAMPLES = 1000
WORST_ERROR = 0.25
NONLINEAR = (
    "A constraint is nonlinear in the velocities. Its force is taken along ∂φ/∂q̇, by Chetaev's "
    "rule. Such a force may do work, so the energy need not be conserved."
)


def rate_error(model: FittedModel, samples: Samples) -> float:
    samples, unit = thinned(samples, SCORED_SAMPLES), model.scales.force
    return relative_error(rates_at(model, samples).motion_rate / unit, samples.motion_rate / unit)


@dataclass(frozen=True)
class Conclusions:
    """`holonomic` and `integrable` count combinations of rows, in (q, t) and in q alone."""

    formulas: list[Formula]
    holonomic: int | None
    integrable: int | None

    @classmethod
    def of(
        cls,
        model: FittedModel,
        constraints: Recipe | None,
        formula: FittedModel | None,
        validation: Samples,
        test: Samples,
    ) -> Self:
        """Networks are described by the formula's L or H only if it does about as well as they."""
        formulas = [] if constraints is None else constraint_formulas(constraints, test)
        if formula is not None and (recipe := formula.recipe) is not None:
            error, rival = rate_error(formula, test), rate_error(model, validation)
            as_good = min(max(3 * rival, 1e-4), 1.1 * rival + 0.01, WORST_ERROR)
            if formula is model:
                if recipe.names.n_mechanical and not recipe.component(Robot):
                    formulas.append(lagrangian_formula(recipe, error))
            elif error <= WORST_ERROR and rate_error(formula, validation) <= as_good:
                hamiltonian = model.form == "p" and hamiltonian_formula(recipe, error)
                formulas.append(hamiltonian or lagrangian_formula(recipe, error))
        if not model.n_constraints:
            return cls(formulas, 0, 0)
        # Brackets need a plane of velocities at each position, and fade along a robot's chain.
        if model.nonlinear_constraints or (model.recipe and model.recipe.component(Robot)):
            return cls(formulas, None, None)
        slip = root_mean_square(model.slips(test.q, test.qdot))
        if slip > MOST_SLIP:  # these are no constraints of this motion
            return cls(formulas, None, None)
        counts = (integrable_constraints(model, test.q, slip, x) for x in (True, False))
        return cls(formulas, *counts)

    def plain(self) -> dict[str, Any]:
        return vars(self) | {"formulas": [formula.plain() for formula in self.formulas]}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        formulas = [Formula.from_plain(each) for each in values["formulas"]]
        return cls(formulas, values["holonomic"], values["integrable"])

    def kind(self, model: FittedModel) -> str:
        if not (m := model.n_constraints) or model.nonlinear_constraints:
            return "nonlinear" if m else "none"
        return {None: "undecided", 0: "nonholonomic", m: "holonomic"}.get(self.holonomic, "mixed")

    def sentences(self, model: FittedModel) -> list[str]:
        m, lines = model.n_constraints, []
        if m and not (model.recipe and model.recipe.component(Robot)):
            lines.append(
                {
                    "undecided": "It is undecided whether any constraint is holonomic.",
                    "mixed": f"The constraints are mixed: {self.holonomic} of {m} holonomic.",
                    "nonlinear": NONLINEAR,
                }.get(self.kind(model), f"The constraints are {self.kind(model)}.")
            )
        if joints := dict.fromkeys(i for row in model.layout.chain for i in sorted(joints_of(row))):
            lines.append(
                f"They form a chain along {', '.join(model.coordinates[i] for i in joints)}: each "
                "has the sines and cosines of an earlier one, turned by one more of these."
            )
        if m and model.form == "p" and self.integrable is not None:
            lines.append(
                f"H and the forces are not unique: along {self.integrable} of the rows, a force "
                "cannot be told from a potential."
                if self.integrable
                else "The forces are unique, and so is H on the constraints, up to a constant."
            )
        if model.layout.quaternion:
            lines.append("One constraint only keeps the length of the quaternion.")
        missing = m - sum(formula.kind == "constraint" for formula in self.formulas)
        if missing and not (model.layout.quaternion or (model.recipe and model.recipe.machine)):
            lines.append(f"No short formula fits {missing} of the {m} constraints.")
        has_energy = model.layout.names.n_mechanical and not (model.recipe and model.recipe.machine)
        if has_energy and all(formula.kind == "constraint" for formula in self.formulas):
            lines.append("No short formula fits the energy.")
        return lines


def stored_conclusions(checkpoint: Checkpoint, path: Path) -> Conclusions | None:
    if checkpoint.conclusions is None:
        return None
    with expecting_whole(path):
        return Conclusions.from_plain(checkpoint.conclusions)
