"""What a user knows of a system's equations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import numpy as np

from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.formulas import forces_on
from nonholo.models.naming import spelled
from nonholo.models.notation import PYTHON, Notation
from nonholo.models.terms import Equations, Term
from nonholo.settings import PhysicsSettings

MARKS = {"'": "_prime", "′": "_prime", "*": "_star", "+": "_plus", "-": "_minus"}


class _OfAModel(dict[str, Any]):
    """Guesses or bounds that came with a model. They lapse when their term is edited out."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.inherited = {*self}


@dataclass
class Physics:
    """Formulas as text or SymPy expressions, in coordinates such as x, velocities such as x_dot,
    and the inputs. Every other name is a coefficient, which is fitted unless it is `known`.

    Each of the `constraints` equals zero, and `forces` has the generalised force on each
    coordinate. A `lagrangian` or `constraints` that are left out are found. `rest` is what learns
    the part left unexplained: "none", "formula" or "network".
    """

    lagrangian: Any = None
    constraints: Sequence[Any] | None = None
    forces: Mapping[Any, Any] = field(default_factory=dict)
    known: Mapping[Any, float] = field(default_factory=dict)
    guess: Mapping[Any, float] = field(default_factory=dict)
    bounds: Mapping[Any, Sequence[float | None]] = field(default_factory=dict)
    rest: str = "none"

    def __post_init__(self) -> None:
        self.settings()

    def settings(self) -> PhysicsSettings:
        """As `system.physics` has them. Refuses what is wrong whatever the recording."""
        from nonholo.models.statement import parsed_texts  # SymPy is slow to import

        _require_distinct_spellings(vars(self))
        values = {key: _plain(value) for key, value in vars(self).items()}
        words = set(
            re.findall(r"\w+", str([values[x] for x in ("lagrangian", "constraints", "forces")]))
        )
        for key in (x for x in ("guess", "bounds") if isinstance(getattr(self, x), _OfAModel)):
            inherited = getattr(self, key).inherited
            values[key] = {k: x for k, x in values[key].items() if k in words or k not in inherited}
        if isinstance(self.guess, _OfAModel):  # and they yield to new bounds
            bounds = PhysicsSettings.of({"bounds": values["bounds"]}, "Physics").bounds
            for name in bounds.keys() & values["guess"].keys() & self.guess.inherited:
                values["guess"][name] = float(np.clip(values["guess"][name], *bounds[name]))
        parsed_texts(settings := PhysicsSettings.of(values, "Physics"))
        return settings

    def plain(self) -> dict[str, Any]:
        """For a YAML file."""
        return self.settings().model_dump(mode="json")

    @classmethod
    def of_model(
        cls,
        equations: Equations,
        estimate: Estimate | None,
        stated: PhysicsSettings | None,
        coordinates: Sequence[str],
        inputs: Sequence[str],
    ) -> Self:
        """What was stated, and each term that was found with a name for its coefficient."""
        stated, spellings = (
            stated or PhysicsSettings(),
            [[*map(spelled, x)] for x in (coordinates, inputs)],
        )
        notation, values = Notation(PYTHON, *spellings), equations.values()
        fitted = estimate.parameters.values if estimate and estimate.parameters else {}
        # A guess chooses between solutions, so a value that was only one of several gives none.
        sure = zip(fitted.items(), estimate.determined if estimate else [], strict=False)
        guess = stated.guess | {name: value for (name, value), known in sure if known}
        bounds, names = dict(stated.bounds), dict[Term, str]()
        for term in (x for x in values if not x.origin):
            if term in equations.fixed:
                names[term] = repr(values[term])
                continue
            taken = {*guess, *fitted, *stated.known, *spellings[0], *spellings[1]}
            names[term] = name = next(x for x in _names_for(term) if x not in taken)
            guess[name] = values[term]
            bounds |= {name: (0.0, None)} if term.is_friction else {}

        def summed(first: str | None, parts: list[tuple[float, str]]) -> str:
            text = "".join(notation.sum([(1.0, first), *parts] if first else parts))
            return text.replace("−", "-").replace("+ -", "- ").strip()

        def of(role: str, number: int = 0) -> list[tuple[float, str]]:
            own = (x for x in names if (x.role, x.number) == (role, number))
            return [
                (1.0, notation.times(names[x] * (names[x] != "1.0"), notation.product_of(x)))
                for x in own
            ]

        given, forces = {spelled(k): x for k, x in stated.forces.items()}, {}
        for index, name in enumerate(coordinates):
            parts = [
                (
                    float(np.sign(c * values[x])),
                    notation.times(names[x], notation.product(g), notation.size(x)),
                )
                for c, g, x in forces_on(equations, index)
                if x in names
            ]
            if parts or spelled(name) in given:
                forces[name] = summed(given.get(spelled(name)), parts)
        constraints = stated.constraints or [
            summed(None, of("constraint", k)) for k in range(equations.m)
        ]
        rest = "network" if any(x.origin == "network" for x in values) else stated.rest
        lagrangian = summed(stated.lagrangian, of("lagrangian"))
        return cls(
            lagrangian,
            [*constraints],
            forces,
            dict(stated.known),
            _OfAModel(guess),
            _OfAModel(bounds),
            rest,
        )


def _names_for(term: Term) -> Iterator[str]:
    kinds = {
        "lagrangian": "L" if term.monomials[0].velocities else "V",
        "constraint": "A",
        "input": "B",
    }
    return (f"{'M' if term.is_mass else kinds.get(term.role, term.role)}{k}" for k in count(1))


def _plain(value: Any) -> Any:
    import sympy

    if isinstance(value, Mapping):
        return {_plain_key(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray | sympy.MatrixBase):
        return [*map(_plain, value)]
    if isinstance(value, sympy.Equality):
        value = value.lhs - value.rhs
    if isinstance(value, sympy.Expr):
        return float(value) if value.is_number and value.is_real else _text_of(value)
    return value.item() if isinstance(value, np.generic) else value


def _plain_key(key: Any) -> Any:
    """A coordinate x(t) is named x."""
    plain = _plain(key)
    return plain.removesuffix("(t)") if isinstance(plain, str) else plain


def _spelling(name: str) -> str:
    """A symbol's name in a formula. A mark at its end tells it from the name without one."""
    stem = name.rstrip("".join(MARKS))
    return spelled(stem) + "".join(MARKS[mark] for mark in name[len(stem) :])


def _symbols_in(value: Any) -> set[Any]:
    import sympy

    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | np.ndarray | sympy.MatrixBase):
        return set().union(*map(_symbols_in, value))
    if not isinstance(value, sympy.Basic):
        return set()
    return set(value.atoms(sympy.Symbol, sympy.core.function.AppliedUndef))


def _require_distinct_spellings(arguments: Mapping[str, Any]) -> None:
    """Two symbols that a formula spells alike would become one coefficient."""
    seen = {"pi": "the number pi", "π": "the number pi"}
    for symbol in sorted(_symbols_in([*arguments.values()]), key=str):
        label = f"{symbol} #{symbol.dummy_index}" if symbol.is_Dummy else symbol.name
        spelling = _spelling(symbol.name)
        if seen.setdefault(spelling, label) != label:
            raise InputError(
                f"The symbol {label} and {seen[spelling]} would both be '{spelling}' in a formula. "
                "Rename one."
            )


def _text_of(expression: Any) -> str:
    """x(t) and its derivative, as sympy.physics.mechanics writes them, are x(t) and x_dot(t)."""
    import sympy

    if expression.has(sympy.I):
        raise InputError(
            f"{expression} has SymPy's imaginary unit. Use Symbol('I') for an inertia."
        )
    names = {x: _spelling(x.name) for x in expression.free_symbols}
    for function in expression.atoms(sympy.core.function.AppliedUndef):
        if [*map(str, function.args)] == ["t"]:
            names[function] = f"{_spelling(function.name)}(t)"
            names[function.diff(*function.args)] = f"{_spelling(function.name)}_dot(t)"
    renamed = expression.doit().xreplace({x: sympy.Symbol(name) for x, name in names.items()})
    return str(renamed.xreplace({sympy.E: sympy.E.evalf(17)}))
