"""A vehicle's equations and coefficients, by the names of its recording."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from nonholo.evaluation.results import Results
from nonholo.models.fitted import FittedModel
from nonholo.models.functions import expression_of
from nonholo.models.notation import TEXT
from nonholo.models.terms import function_of
from nonholo.models.vehicle import VehicleModel
from nonholo.models.vehicle_equations import SIDE, SPEED, TURN, Key, VehicleEquations
from nonholo.report.formulas import Equation, Printer

MOTION = ("speed", "turn")
SUMS = ("speed_goal", "turn_goal", "slip")
OF_INPUTS = {
    "delay": "delay of {}, s",
    "lag": "lag of {}, s",
    "dead zone": "dead zone of {}",
    "cut": "limit of {}",
}
OF_MOTION = {"settling": "settling time of {}, s", "restraint": "1 / (greatest rate of {})²"}
OF_POSE = {
    ("misalignment", 0): "misalignment, rad",
    ("offset", 0): "offset ahead",
    ("offset", 1): "offset to the left",
}


class VehiclePrinter(Printer):
    """x_felt is the state of the actuator that follows the command x."""

    def variable(self, kind: str, index: int) -> str:
        if kind == "q":
            return self.name(self.coordinates[index])
        return self.name(
            self._apart(MOTION[index] if kind == "v" else f"{self.inputs[index]}_felt")
        )

    def _apart(self, name: str) -> str:
        """From the recording's own names."""
        return self._apart(f"{name}_") if name in (*self.coordinates, *self.inputs) else name

    def sum_names(self, vehicle: VehicleEquations) -> list[str]:
        return [*SUMS, *(f"{self.coordinates[index]}_dot" for index in vehicle.followers)]

    def coefficient(self, vehicle: VehicleEquations, key: Key) -> str:
        first, second = key
        if isinstance(first, int):
            return (
                f"{self.sum_names(vehicle)[first]}: {self.product(function_of(str(second))) or 1}"
            )
        if first in OF_INPUTS:
            return OF_INPUTS[first].format(self.inputs[int(second)])
        return (
            OF_MOTION[first].format(MOTION[int(second)])
            if first in OF_MOTION
            else OF_POSE[first, int(second)]
        )

    def equations(self, vehicle: VehicleEquations) -> Iterator[list[str]]:
        equals = self.write("sign", "=")
        for k, name in enumerate(self.sum_names(vehicle)):
            terms = [
                (vehicle[x], self.product(function_of(x[1]))) for x in vehicle.terms if x[0] == k
            ]
            terms += [(1.0, self.name("network"))] * (k < SIDE and bool(vehicle.units))
            if k < SIDE:
                gap = self.write(
                    "group", self.name(name) + self.write("sign", "−") + self.variable("v", k)
                )
                settling, factor = vehicle["settling", k], ""
                if restraint := vehicle["restraint", k]:
                    inside = self.sum(
                        [(1.0, ""), (restraint / settling**2, self.write("power", gap, 2))]
                    )
                    factor = self.write(
                        "raised", self.write("group", "".join(inside)), self.write("number", "−0.5")
                    )
                left = self.write("qdot", self.variable("v", k)) + equals
                yield [left, *self.sum([(1 / settling, self.times(gap, factor))])]
            yield [self.name(name) + equals, *self.sum(terms)]


def vehicle_as_sympy(
    vehicle: VehicleEquations, coordinates: Sequence[str], inputs: Sequence[str], error: float
) -> list[Equation]:
    """In full: the rates of the coordinates, the speed, the turn rate and the actuators."""
    import sympy

    from nonholo.models.parsing import with_sympy_functions

    names = VehiclePrinter(TEXT, coordinates, inputs)
    sizes = {"q": vehicle.n, "v": 2, "u": len(inputs)}
    q, motion, felt = (
        [sympy.Symbol(names.variable(kind, k)) for k in range(size)] for kind, size in sizes.items()
    )
    symbols = {
        sympy.Symbol(f"{kind}{k}"): x
        for kind, own in zip(sizes, (q, motion, felt), strict=True)
        for k, x in enumerate(own)
    }
    sums: list[Any] = [sympy.S.Zero] * vehicle.n
    for k, text in vehicle.terms:
        sums[k] += vehicle[k, text] * with_sympy_functions(expression_of(text).xreplace(symbols))
    for k, unit in vehicle.units:
        offsets = zip([*motion, *felt], vehicle.usual, vehicle.centres[unit], strict=True)
        square = sympy.Add(*((x / size - centre) ** 2 for x, size, centre in offsets))
        sums[k] += vehicle[k, unit] * sympy.exp(-square / (2 * vehicle.width**2), evaluate=False)
    settling = vehicle.settling_rates(motion, sums)
    rates = [
        *vehicle.velocity(sympy, q, motion, sums),
        *(settling[k] * (sums[k] - motion[k]) for k in (SPEED, TURN)),
    ]
    found = [
        Equation("motion", sympy.Symbol(f"{x}_dot"), sympy.S.One * rate, error)
        for x, rate in zip([*q, *motion], rates, strict=True)
    ]
    responses = [(vehicle["delay", k], vehicle["lag", k]) for k in range(len(inputs))]
    return found + actuators_as_sympy(
        inputs, felt, responses, error, partial(vehicle.shaped, _Clipping)
    )


def felt_names(model: FittedModel) -> list[str]:
    """Of what the forces read: the inputs, or their actuators."""
    own = VehiclePrinter(TEXT, model.coordinates, model.inputs)
    return [own.variable("u", k) if model.responses else x for k, x in enumerate(model.inputs)]


def actuators_as_sympy(
    inputs: Sequence[str],
    felt: Sequence[Any],
    responses: Sequence[tuple[float, float]],
    error: float,
    shaped: Callable[[int, Any], Any] = lambda number, sent: sent,
) -> list[Equation]:
    import sympy

    found = []
    for k, (delay, lag) in enumerate(responses):
        sent = shaped(k, sympy.Function(inputs[k])(sympy.Symbol("t") - delay))
        rate = (sent - sympy.Symbol(str(felt[k]))) / lag
        found.append(Equation("actuator", sympy.Symbol(f"{felt[k]}_dot"), rate, error))
    return found


class _Clipping:
    @staticmethod
    def clip(x: Any, low: float, high: float) -> Any:
        import sympy

        return sympy.Min(sympy.Max(x, low, evaluate=False), high, evaluate=False)


def further_equations(results: Results, patterns: dict[str, str]) -> list[list[str]]:
    """What a model has beside its constraints and its L: forces, or a vehicle's motion."""
    model = results.model
    if isinstance(model, VehicleModel):
        return [*VehiclePrinter(patterns, model.coordinates, model.inputs).equations(model.vehicle)]
    own = results.equations
    return Printer(patterns, model.coordinates, felt_names(model)).forces(own) if own else []
