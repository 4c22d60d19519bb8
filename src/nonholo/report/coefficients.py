"""A formula's coefficients by name, with their errors."""

import math
from typing import NamedTuple, Self

from nonholo.estimation.estimate import Estimate
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of
from nonholo.models.notation import TEXT, Notation
from nonholo.models.vehicle import VehicleModel
from nonholo.report.vehicle_formulas import VehiclePrinter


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
        if isinstance(model, VehicleModel) and estimate is not None:
            return cls._of_vehicle(model, estimate)
        if (equations := equations_of(model)) is None or estimate is None:
            return cls()
        name = Notation(TEXT, model.coordinates, model.inputs).term
        values = dict(estimate.parameters.values) if estimate.parameters else {}
        values |= {
            name(term): value for term, value in equations.values().items() if not term.origin
        }
        for kind, each in zip(
            ("delay", "lag"), zip(*equations.responses, strict=True), strict=False
        ):
            values |= {
                f"{kind} of {x}, s": value for x, value in zip(model.inputs, each, strict=True)
            }
        own = zip(values.items(), estimate.covariance, estimate.determined, strict=True)
        return cls(
            (key, Coefficient(value, max(row[k], 0) ** 0.5 if known else math.inf, known))
            for k, ((key, value), row, known) in enumerate(own)
        )

    @classmethod
    def _of_vehicle(cls, model: VehicleModel, estimate: Estimate) -> Self:
        vehicle, found = model.vehicle, cls()
        name = VehiclePrinter(TEXT, model.coordinates, model.inputs).coefficient
        for k, key in enumerate(vehicle.listed):
            value = vehicle.reach[int(key[1])] - vehicle[key] if key[0] == "cut" else vehicle[key]
            found[name(vehicle, key)] = Coefficient(value, estimate.covariance[k][k] ** 0.5, True)
        return found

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
