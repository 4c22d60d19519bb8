"""The formula family: sparse equations as differentiable dynamics, in velocities or momenta."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nonholo.data.samples import Layout
from nonholo.mechanics.calculus import matvec, solve
from nonholo.mechanics.dynamics import Form, VectorField
from nonholo.mechanics.lagrangian import LagrangianDynamics, solve_constrained
from nonholo.models.fitted import FittedModel
from nonholo.models.functions import evaluated, expression_of, grouped
from nonholo.models.terms import (
    FACTOR_KINDS,
    FRICTION_LAWS,
    Equations,
    Factor,
    Term,
    constraint_entries,
)
from nonholo.settings import ModelSettings

FUNCTIONS = {"q": torch.positive, "sin": torch.sin, "cos": torch.cos, "inverse": torch.reciprocal}


class _Function(nn.Module):
    """One text, with a row of constants for each output."""

    constants: Tensor

    def __init__(self, text: str, constants: np.ndarray) -> None:
        super().__init__()
        self.expression = expression_of(text)
        self.register_buffer("constants", torch.from_numpy(constants), persistent=False)

    def forward(self, **variables: Tensor) -> Tensor:
        values: Tensor = evaluated(self.expression, torch, self.constants, **variables)
        return values


class WeightedProducts(nn.Module):
    """Σ weight · product, where a factor is a function of a linear form in the variables.

    Factors with a text read the variables as q, and `others` beside them.
    """

    arguments: Tensor
    origins: Tensor
    choices: Tensor
    weights: Tensor

    def __init__(
        self, parts: Sequence[tuple[Sequence[Factor], np.ndarray]], size: int, outputs: int
    ) -> None:
        super().__init__()
        factors = sorted(
            {x for product, _ in parts for x in product},
            key=lambda x: (FACTOR_KINDS.index(x.kind), x),
        )
        self.counts = [sum(x.kind == kind for x in factors) for kind in FUNCTIONS]
        general = grouped(factors[sum(self.counts) :])
        self.functions = nn.ModuleList(_Function(text, own) for text, _, own in general)
        arguments = np.zeros((size, sum(self.counts)))
        for column, factor in enumerate(factors[: sum(self.counts)]):
            arguments[factor.index, column] = 1
            arguments[factor.other, column] += factor.sign
        depth = max([1, *(len(product) for product, _ in parts)])
        choices = np.zeros((depth, len(factors) + 1, len(parts)))
        for column, (product, _) in enumerate(parts):
            rows = [*map(factors.index, product), *[-1] * (depth - len(product))]
            choices[range(depth), rows, column] = 1
        weights = np.array([weight for _, weight in parts]).reshape(len(parts), outputs)
        origins = np.array([x.origin for x in factors[: sum(self.counts)]], float)
        buffers = {
            "arguments": arguments,
            "origins": origins,
            "choices": choices,
            "weights": weights,
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)

    def forward(self, variables: Tensor, **others: Tensor) -> Tensor:
        arguments = zip(
            FUNCTIONS,
            (variables @ self.arguments - self.origins).split(self.counts, -1),
            strict=True,
        )
        parts = [FUNCTIONS[kind](x) for kind, x in arguments if x.shape[-1]]
        parts += [function(q=variables, **others) for function in self.functions]
        values = torch.cat([*parts, torch.ones_like(variables[..., :1])], -1)
        products = values @ self.choices[0]
        for choice in self.choices[1:]:
            products = products * (values @ choice)
        return products @ self.weights


def constraint_matrix(equations: Equations) -> WeightedProducts:
    """q to [A, −b], flattened. Any coefficients of `velocity_pairs` stand before b."""
    n = equations.n
    columns = constraint_entries(n, equations.nonlinear)
    shape, parts = (equations.m, len(columns)), []
    for term, value in equations.values().items():
        if term.role == "constraint":
            (product, velocities, _), weight = term.monomials[0], np.zeros(shape)
            weight[term.number, columns.index(velocities)] = value
            parts.append((product, weight))
    return WeightedProducts(parts, n, shape[0] * shape[1])


def _of_the_state(equations: Equations, role: str, outputs: int) -> WeightedProducts:
    """(q, q̇) to L, or to each constraint's residual."""
    n = equations.n
    parts = [
        (
            (*x.product, *(Factor("q", n + i) for i in x.velocities)),
            value * np.eye(outputs)[term.number],
        )
        for term, value in equations.values().items()
        if term.role == role
        for x in term.monomials
    ]
    return WeightedProducts(parts, 2 * n, outputs)


class FormulaModel(FittedModel, LagrangianDynamics):
    """The equations in `layout.equations`, and nothing else."""

    strengths: Tensor

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings)
        self.equations = equations = Equations.from_plain(layout.equations or {})
        n, values, self.responses = equations.n, equations.values(), equations.responses
        self.energies = _of_the_state(equations, "lagrangian", 1)
        self.nonlinear_constraints = equations.nonlinear
        self.matrix = (
            _of_the_state(equations, "constraint", equations.m)
            if equations.nonlinear
            else constraint_matrix(equations)
        )
        laws = [
            (term.factors, value * np.eye(n)[term.monomials[0].velocities])
            for term, value in values.items()
            if term.role == "force"
        ]
        self.laws = WeightedProducts(laws, n, n) if laws else None
        self.forces = [x for x in values if x.role in ("input", *FRICTION_LAWS)]
        places = np.eye(len(self.forces) * n).reshape(len(self.forces), n, len(self.forces) * n)
        directions = [
            (x.product, x.sign * places[row, x.velocities[0]])
            for row, term in enumerate(self.forces)
            for x in term.monomials
        ]
        self.directions = WeightedProducts(directions, n, len(self.forces) * n)
        strengths = torch.tensor([values[term] for term in self.forces], dtype=torch.float64)
        self.register_buffer("strengths", strengths, persistent=False)

    @property
    def has_friction(self) -> bool | None:
        if any(term.role == "force" for term in self.equations.terms):
            return None
        return any(term.is_friction for term in self.forces) if self.settings.friction else None

    def inputs_used(self) -> dict[str, Tensor]:
        def read_by(terms: list[Term]) -> Tensor:
            used = {index for term in terms for x in term.factors for index in x.coordinates}
            return self.strengths.new_tensor([i in used for i in range(self.equations.n)]).bool()

        terms = self.equations.terms
        parts = {
            "rows": [term for term in terms if term.role == "constraint"],
            "energy": [term for term in terms if term.role != "constraint"],
        }
        return {key: read_by(own) for key, own in parts.items() if own}

    def lagrangian(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return self.energies(torch.cat([q, qdot], -1))[..., 0]

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        if not self.nonlinear_constraints:
            return super().constraint_residual(q, qdot)
        return self.matrix(torch.cat([q, qdot], -1), v=qdot)

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        if self.nonlinear_constraints:
            return super().constraints(q)
        matrix = self.matrix(q).unflatten(-1, (self.n_constraints, q.shape[-1] + 1))
        return matrix[..., :-1], -matrix[..., -1]

    def applied_force(self, q: Tensor, qdot: Tensor, u: Tensor, /) -> Tensor:
        general = torch.zeros_like(q) if self.laws is None else self.laws(q, v=qdot, u=u)
        if not self.forces:
            return general
        along = self.directions(q).unflatten(-1, (len(self.forces), q.shape[-1]))
        speeds = zip(self.forces, matvec(along, qdot).unbind(-1), strict=True)
        sizes = torch.stack([_size(term, speed, u) for term, speed in speeds], -1)
        return general + matvec(along.mT, self.strengths * sizes)

    def mass_matrix(self, q: Tensor) -> Tensor:
        return self.euler_lagrange(q, torch.zeros_like(q)).mass

    def field_near(self, q: Tensor, motion: Tensor) -> VectorField:
        return lambda q, qdot, u: (qdot, self.euler_lagrange(q, qdot, u).solve()[0])


def _size(term: Term, speed: Tensor, u: Tensor) -> Tensor:
    if term.role == "input":
        return u[..., term.number].expand_as(speed)
    if term.role == "dry":
        return -torch.tanh(speed / term.creep)
    return -speed if term.role == "viscous" else -speed * speed.abs()


class FormulaInMomenta(FittedModel):
    """The same equations, with p = ∂L/∂q̇ as the motion."""

    form: Form = "p"

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings)
        self.formula = FormulaModel(layout, settings)
        self.equations, self.responses = self.formula.equations, self.formula.responses
        self.nonlinear_constraints = self.equations.nonlinear

    @property
    def has_friction(self) -> bool | None:
        return self.formula.has_friction

    def inputs_used(self) -> dict[str, Tensor]:
        return self.formula.inputs_used()

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        return self.formula.constraints(q)

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return self.formula.constraint_residual(q, qdot)

    def mass_matrix(self, q: Tensor) -> Tensor:
        return self.formula.mass_matrix(q)

    def velocity(self, q: Tensor, p: Tensor, /) -> Tensor:
        """Where M is positive on admissible velocities alone, p stands for the one of them."""
        mass, own = self.mass_matrix(q), p - self.formula.momentum(q, torch.zeros_like(p))
        if self.layout.regular_mass or self.nonlinear_constraints:
            return solve(mass, own)
        A, b = self.constraints(q)
        return solve_constrained(mass, A, own, b)[0]

    def momentum(self, q: Tensor, p: Tensor, /) -> Tensor:
        return p

    def motion_of(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return self.formula.momentum(q, qdot)

    def energy(self, q: Tensor, p: Tensor, /) -> Tensor:
        return self.formula.energy(q, self.velocity(q, p))

    def multipliers(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        return self.formula.multipliers(q, self.velocity(q, p), u)

    def constraint_force(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        return self.formula.constraint_force(q, self.velocity(q, p), u)

    def vector_field(
        self, q: Tensor, p: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        qdot = self.velocity(q, p)
        qddot = self.formula.euler_lagrange(q, qdot, u).solve()[0]
        return qdot, self.formula.rate_of_other_form(q, qdot, qdot, qddot)

    def rate_of_other_form(self, q: Tensor, p: Tensor, qdot: Tensor, rate: Tensor, /) -> Tensor:
        coasting = self.formula.rate_of_other_form(q, qdot, qdot, torch.zeros_like(qdot))
        own = self.formula.euler_lagrange(q, qdot)
        return own._replace(force=rate - coasting).solve()[0]

    def project(self, q: Tensor, p: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        return self.motion_of(q, self.formula.project(q, self.velocity(q, p), solve_for))


def in_form(model: FittedModel, form: Form) -> FittedModel:
    """A formula model in either form. Other families have only their own."""
    if not isinstance(model, FormulaModel | FormulaInMomenta) or model.form == form:
        return model
    other = (FormulaInMomenta if form == "p" else FormulaModel)(model.layout, model.settings)
    other.to(model.scaling.spread.device).scaling.load_state_dict(model.scaling.state_dict())
    n, scaling = model.scaling.n, other.scaling
    centre, other.original = scaling.centre[:n], (model,)
    sizes = (
        model.mass_matrix(centre).detach().abs() @ scaling.velocity
        if form == "p"
        else scaling.velocity
    )
    scaling.spread[n:] = sizes.where(sizes > 0, 1.0)
    return other


def equations_of(model: FittedModel) -> Equations | None:
    return model.equations if isinstance(model, FormulaModel | FormulaInMomenta) else None
