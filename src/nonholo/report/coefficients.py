"""A formula's coefficients by name, with their errors."""

import math
from typing import NamedTuple, Self

from nonholo.estimation.estimate import Estimate
from nonholo.models.fitted import FittedModel


class Coefficient(NamedTuple):
    """`error` is one standard deviation.

    It is zero for a coefficient that sets a scale or was given, and infinite for one that the data
    have not `determined`: other values of that give the same motion.
    """

    value: float
    error: float
    determined: bool


class Coefficients(dict[str, Coefficient]):
    """Prints as a table."""

    HEADER = ("Coefficient", "Value", "Error")

    @classmethod
    def of(cls, model: FittedModel, estimate: Estimate | None) -> Self:
        """Empty for a network family."""
        if (recipe := model.recipe) is None or estimate is None:
            return cls()
        values = dict(estimate.parameters.values) if estimate.parameters else {}
        values |= {
            label: value for key, value in recipe.values.items() if (label := recipe.label(key))
        }
        values |= estimate.derived
        rows = zip(values.items(), estimate.covariance, estimate.determined, strict=True)
        return cls(
            (label, Coefficient(value, max(row[k], 0) ** 0.5 if known else math.inf, known))
            for k, ((label, value), row, known) in enumerate(rows)
        )

    def rows(self) -> list[list[str]]:
        words = {0.0: "fixed", math.inf: "undetermined"}
        return [
            [name, f"{x.value:.6g}", words.get(x.error, f"{x.error:.2g}")]
            for name, x in self.items()
        ]

    def __repr__(self) -> str:
        if not self:
            return "No coefficients: only a formula model with unknowns has them."
        width = max(map(len, [*self, self.HEADER[0]]))
        return "\n".join(f"{a:<{width}}  {b:>12}  {c}" for a, b, c in [self.HEADER, *self.rows()])

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(repr(self))  # type: ignore[attr-defined]
