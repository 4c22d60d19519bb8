"""A formula as text, and as a user gets it in SymPy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nonholo.equations.expressions import name
from nonholo.equations.writing import Writer
from nonholo.evaluation.formulas import Formula


class Equation(NamedTuple):
    """`lhs` = `rhs` as SymPy expressions, with the relative RMS `error` on held-out data.

    The symbols are named as a recording's columns are: x, x_dot and p_x. Q_x is the force on x.
    """

    kind: str  # "constraint", "hamiltonian", "lagrangian", "force", "motion" or "actuator"
    lhs: Any
    rhs: Any
    error: float

    def __repr__(self) -> str:
        return f"{self.lhs} = {self.rhs.evalf(6)}    (held-out error {self.error:.1e})"

    @property
    def expression(self) -> Any:
        """What is zero for a constraint, without any divisor; and otherwise the right side."""
        if self.kind != "constraint":
            return self.rhs
        above, below = self.rhs.as_numer_denom()
        return self.lhs * below - above


def as_equation(formula: Formula, spellings: Mapping[str, str]) -> Equation:
    from nonholo.equations.as_sympy import as_sympy  # SymPy is slow to import

    left, right = (as_sympy(x, spellings) for x in (formula.left, formula.right + formula.network))
    if formula.solved is not None:
        velocity = as_sympy(name(f"v{formula.solved}"), spellings)
        left, right = velocity, right / (left / velocity)
    return Equation(formula.kind, left, right, formula.error)


def as_line(formula: Formula, spellings: Mapping[str, str]) -> str:
    writer = Writer(spellings)
    return f"{writer(formula.left)} = {writer(formula.short_right)}"
