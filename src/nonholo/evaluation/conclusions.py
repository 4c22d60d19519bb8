"""What a trained model says about its system. It is worked out once, and stored with the model."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.formulas.constraints import constraint_formulas
from nonholo.discovery.formulas.energy import energy_formula
from nonholo.discovery.formulas.terms import Formula
from nonholo.evaluation.holonomy import integrable_constraints
from nonholo.mechanics.geometry import root_mean_square
from nonholo.models.families import LearnedModel
from nonholo.storage.archive import expecting_whole
from nonholo.storage.checkpoint import Checkpoint

MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class Conclusions:
    """`holonomic` and `integrable` count combinations of rows, in (q, t) and in q alone."""

    formulas: list[Formula]
    holonomic: int | None
    integrable: int | None

    @classmethod
    @torch.no_grad()
    def of(cls, model: LearnedModel, train: Samples, validation: Samples, test: Samples) -> Self:
        train = thinned(train, MOST_SAMPLES)
        formulas = []
        with suppress(np.linalg.LinAlgError):  # from a model too wild for any formula
            formulas += constraint_formulas(model, train, validation, test)
            formulas += filter(None, [energy_formula(model, train, validation, test)])
        if model.constraint_network is None:
            return cls(formulas, 0, 0)
        slip = root_mean_square(model.slips(test.q, test.qdot))
        counts = (integrable_constraints(model, test.q, slip, x) for x in (True, False))
        return cls(formulas, *counts)

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        formulas = [Formula.from_plain(each) for each in values["formulas"]]
        return cls(formulas, values["holonomic"], values["integrable"])

    def kind(self, m: int) -> str:
        if m == 0:
            return "none"
        return {None: "undecided", 0: "nonholonomic", m: "holonomic"}.get(self.holonomic, "mixed")

    def sentences(self, model: LearnedModel) -> list[str]:
        m, lines = model.n_constraints, []
        if m:
            lines.append(
                {
                    "undecided": "Some constraints are nonholonomic, and perhaps all.",
                    "mixed": f"The constraints are mixed: {self.holonomic} of {m} holonomic.",
                }.get(self.kind(m), f"The constraints are {self.kind(m)}.")
            )
        if m and model.form == "p" and self.integrable is not None:
            lines.append(
                f"H and the forces are not unique: along {self.integrable} of the rows, a force "
                "cannot be told from a potential."
                if self.integrable
                else "The forces are unique, and so is H on the constraints, up to a constant."
            )
        if missing := m - sum(formula.solved is not None for formula in self.formulas):
            lines.append(f"No short formula fits {missing} of the {m} constraints.")
        if all(formula.solved is not None for formula in self.formulas):
            lines.append("No short formula fits the energy.")
        return lines


def stored_conclusions(checkpoint: Checkpoint, path: Path) -> Conclusions | None:
    if checkpoint.conclusions is None:
        return None
    with expecting_whole(path):
        return Conclusions.from_plain(checkpoint.conclusions)
