"""What a user knows of a system's equations."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import numpy as np

from nonholo.components.body import Body
from nonholo.components.component import Names
from nonholo.components.marker import Marker
from nonholo.components.recipe import Recipe
from nonholo.components.statement import parsed_texts
from nonholo.components.terms import Term
from nonholo.data.spelling import spelled
from nonholo.equations.expressions import Key, Operand, add, name
from nonholo.equations.writing import Writer
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.settings import PhysicsSettings

FORMULAS = ("lagrangian", "constraints", "forces", "hidden", "states", "sensors")
ALWAYS_LISTED = (*FORMULAS[:3], "known", "guess", "bounds", "rest")
OF_MACHINES = ("gravity", "urdf", "joints", "locked", "base", "rolls", "fit_links")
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

    `hidden` has the coordinates that no column measures, each an "angle" or a "length". `states`
    has the rate of each first-order state, and `sensors` what each such column reads.

    `rigid_body` is "rolling", "pivoted" or "free". `gravity` is in the recording's axes and units.

    `urdf` is a robot's file. `joints` has the joint of each coordinate that is named otherwise, and
    `locked` the position of each that does not move. `base` names the root's pose, `rolls` the
    links that roll on the floor, and `fit_links` the only links whose inertia is fitted.
    """

    lagrangian: Any = None
    constraints: Sequence[Any] | None = None
    forces: Mapping[Any, Any] = field(default_factory=dict)
    known: Mapping[Any, float] = field(default_factory=dict)
    guess: Mapping[Any, float] = field(default_factory=dict)
    bounds: Mapping[Any, Sequence[float | None]] = field(default_factory=dict)
    rest: str = "none"
    hidden: Mapping[Any, str] = field(default_factory=dict)
    states: Mapping[Any, Any] = field(default_factory=dict)
    sensors: Mapping[Any, Any] = field(default_factory=dict)
    rigid_body: str | None = None
    gravity: Sequence[float] | None = None
    urdf: str | os.PathLike[str] | None = None
    joints: Mapping[str, str] = field(default_factory=dict)
    locked: Mapping[str, float] = field(default_factory=dict)
    base: Sequence[str] = ()
    rolls: Sequence[str] = ()
    fit_links: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.settings()

    def settings(self) -> PhysicsSettings:
        """As `system.physics` has them. Refuses what is wrong whatever the recording."""
        _require_distinct_spellings(vars(self))
        values = {key: _plain(value) for key, value in vars(self).items()}
        words = set(re.findall(r"\w+", str([values[key] for key in FORMULAS])))
        for key in (x for x in ("guess", "bounds") if isinstance(getattr(self, x), _OfAModel)):
            inherited = getattr(self, key).inherited
            values[key] = {k: x for k, x in values[key].items() if k in words or k not in inherited}
        if isinstance(self.guess, _OfAModel):  # and they yield to new bounds
            bounds = PhysicsSettings.of({"bounds": values["bounds"]}, "Physics").bounds
            for word in bounds.keys() & values["guess"].keys() & self.guess.inherited:
                values["guess"][word] = float(np.clip(values["guess"][word], *bounds[word]))
        parsed_texts(settings := PhysicsSettings.of(values, "Physics"))
        return settings

    def plain(self) -> dict[str, Any]:
        """For a YAML file."""
        values = self.settings().model_dump(mode="json")
        return {
            key: x
            for key, x in values.items()
            if x or key in ALWAYS_LISTED or (key, x) == ("fit_links", [])
        }

    @classmethod
    def of_model(
        cls, recipe: Recipe, estimate: Estimate | None, stated: PhysicsSettings | None
    ) -> Self:
        """What was stated, and each term that was found with a name for its coefficient."""
        stated, names = stated or PhysicsSettings(), recipe.names
        spellings = Names(
            tuple(map(spelled, names.coordinates)), (), tuple(map(spelled, names.inputs))
        ).spellings()
        fitted = estimate.parameters.values if estimate and estimate.parameters else {}
        # A guess chooses between solutions, so a value that was only one of several gives none.
        sure = zip(fitted.items(), estimate.determined if estimate else [], strict=False)
        guess = stated.guess | {word: value for (word, value), known in sure if known}
        bounds, coefficients = dict(stated.bounds), dict[Key, Operand]()
        for key, value in recipe.values.items():
            if not (Marker().owns(key) or (isinstance(key, Term) and not key.origin)):
                continue
            if key in recipe.fixed:
                coefficients[key] = value
            else:
                taken = {*guess, *fitted, *stated.known, *spellings.values()}
                word = next(x for x in _names_for(key) if x not in taken)
                coefficients[key], guess[word] = name(f" {word}"), value
                spellings[f" {word}"] = word  # apart from the numbered variables
                bounds |= {word: (0.0, None)} if recipe.bounds(key)[0] == 0 else {}
        parts = [*Recipe(names, (), dict.fromkeys(coefficients, 0.0)).parts()]

        def summed(first: str | None, *place: Any) -> str:
            found = add(
                *(
                    x.expression.replaced("parameter", coefficients.__getitem__)
                    for x in parts
                    if x[:2] == place
                )
            )
            pieces = Writer(spellings, exact=True).pieces(found) if found.summands() else []
            return " ".join(
                [first, "+", *pieces] if first and pieces else pieces or [first or ""]
            ).replace("+ - ", "- ")

        given = {spelled(key): x for key, x in stated.forces.items()}
        forces = {
            x: summed(given.get(spelled(x)), "force", k) for k, x in enumerate(names.coordinates)
        }
        found = range(0 if names.quaternion or recipe.machine else recipe.m)
        constraints = [*(stated.constraints or (summed(None, "constraint", k) for k in found))]
        body = recipe.component(Body)
        return cls(
            summed(stated.lagrangian, "lagrangian", 0) or None,
            constraints or (None if stated.is_machine or (body and body.motion) else []),
            {
                key: text
                for key, text in (given | forces).items()
                if text and (key in forces or key not in map(spelled, forces))
            },
            dict(stated.known),
            _OfAModel(guess),
            _OfAModel(bounds),
            "network" if any(x.origin == "network" for x in recipe.terms) else stated.rest,
            dict(stated.hidden),
            dict(stated.states),
            dict(stated.sensors),
            rigid_body=(body and body.motion) or None,
            **{key: getattr(stated, key) for key in OF_MACHINES},
        )


def _names_for(term: Key) -> Iterator[str]:
    if not isinstance(term, Term):
        return (f"{term[0]}{k}" for k in count(1))
    kinds = {
        "lagrangian": "L" if term.monomials[0].velocities else "V",
        "constraint": "A",
        "input": "B",
    }
    stem = "M" if term.is_mass else kinds.get(term.role, spelled(term.role))
    return (f"{stem}{k}" for k in count(1))


def _is_sympy(value: Any, kind: str) -> bool:
    """SymPy is slow to import, and a user who has its objects has imported it."""
    return "sympy" in sys.modules and isinstance(value, getattr(sys.modules["sympy"], kind))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain_key(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray) or _is_sympy(value, "MatrixBase"):
        return [*map(_plain, value)]
    if _is_sympy(value, "Equality"):
        value = value.lhs - value.rhs
    if _is_sympy(value, "Expr"):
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
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | np.ndarray) or _is_sympy(value, "MatrixBase"):
        return set().union(*map(_symbols_in, value))
    if not _is_sympy(value, "Basic"):
        return set()
    import sympy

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
