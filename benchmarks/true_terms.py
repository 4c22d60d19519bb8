"""The estimator without the search: it is told the terms, and fits only their coefficients."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import sympy

import nonholo
from benchmarks.lab_systems import LabSystem
from nonholo.cli.composing import settings_with
from nonholo.components.recipe import Recipe
from nonholo.components.terms import Factor, Monomial, Term
from nonholo.data.recording import Recording
from nonholo.discovery.sources import Paths
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate
from nonholo.stages.recording_task import RecordingTask
from nonholo.stages.searching import formula_checkpoint, search_for

PERTURBATION = 0.03  # of each coefficient, so that the fit does not start at the answer


def _monomials(expression: Any, q: list[Any], qdot: list[Any]) -> Iterator[tuple[Monomial, float]]:
    for part in sympy.Add.make_args(sympy.expand(expression)):
        coefficient, rest = part.as_coeff_Mul()
        if rest == 1:
            continue
        factors: list[Factor] = []
        velocities: list[int] = []
        for base, power in rest.as_powers_dict().items():
            if base in qdot:
                velocities += [qdot.index(base)] * power
            elif base in q:
                factors += [Factor("q" if power > 0 else "inverse", q.index(base))] * abs(power)
            else:
                slopes = [int(base.args[0].coeff(x)) for x in q]
                first, *others = np.flatnonzero(slopes).tolist()
                other, sign = (others[0], slopes[others[0]]) if others else (0, 0)
                factors += [Factor(base.func.__name__, first, other, sign)] * power
        yield Monomial(tuple(sorted(factors)), tuple(sorted(velocities))), float(coefficient)


def _directions(speed: Any, q: list[Any], qdot: list[Any]) -> dict[float, tuple[Monomial, ...]]:
    """Parts of one size, such as cos(heading) ẋ and sin(heading) ẏ, share a coefficient."""
    parts: dict[float, tuple[Monomial, ...]] = defaultdict(tuple)
    for monomial, value in _monomials(speed, q, qdot):
        parts[abs(value)] += (monomial._replace(sign=int(np.sign(value))),)
    return parts


def true_terms(system: LabSystem) -> dict[Term, float]:
    """In the recorded units."""
    q, qdot = ([system.parse(x + end) for x in system.names] for end in ("", "_dot"))
    v, units = sympy.Matrix(qdot), system.units.tolist()
    in_metres = {x: x / unit for x, unit in zip(q + qdot, units * 2, strict=True) if unit != 1}

    def parsed(text: str) -> Any:
        return system.parse(text).subs(in_metres)

    values = {
        Term("lagrangian", (x,)): c for x, c in _monomials(parsed(system.lagrangian), q, qdot)
    }
    for number, text in enumerate(system.constraints):
        own = _monomials(parsed(text), q, qdot)
        values |= {Term("constraint", (x,), number): c for x, c in own}
    applied = zip(system.names, units, strict=True)
    force = sympy.Matrix([parsed(system.forces.get(x, "0")) / unit for x, unit in applied])
    for number, name in enumerate(system.inputs.split()):
        own_directions = _directions(force.diff(system.parse(name)).dot(v), q, qdot)
        values |= {Term("input", along, number): c for c, along in own_directions.items()}
    for index, speed in enumerate(qdot):
        if drag := force[index].expand().coeff(speed * abs(speed)):
            values[Term("quadratic", (Monomial((), (index,)),))] = -float(drag)
    damping = -force.subs({abs(x): 0 for x in qdot}).jacobian(v)
    for block in damping.connected_components():  # each is one damper, whose power is c s²
        power = sum(damping[a, b] * v[a] * v[b] for a in block for b in block)
        if power != 0:
            strength, ((speed, _),) = sympy.factor_list(sympy.nsimplify(power, rational=True))
            ((size, along),) = _directions(speed, q, qdot).items()
            values[Term("viscous", along)] = float(strength) * size**2
    return values


def perturbed(terms: dict[Term, float], seed: int) -> dict[Term, float]:
    shares = np.random.default_rng([seed, 2]).uniform(-1, 1, len(terms))
    return {
        x: c * (1 + PERTURBATION * share)
        for (x, c), share in zip(terms.items(), shares, strict=True)
    }


class GivenTerms:
    """A fit from `start`, to the very runs that `nonholo.fit` would train on.

    With `pruning`, it drops the terms that the constraints make redundant.
    """

    def __init__(
        self, recording: Recording, start: dict[Term, float], pruning: bool = False
    ) -> None:
        self.task = task = RecordingTask.of(
            settings_with({"system": "recording", "model": "formula"}), recording
        )
        paths = Paths([episode for _, episode in task.motion])
        self.search = search = search_for(paths, task.settings, task.layout)
        fit = paths.whole(search.unconstrained).moved(Recipe(task.layout.names).with_values(start))
        fit = search.solver.converged(fit, steps=30, pruning=pruning, enough=0.1)
        if fit.unexplained and (finer := fit.finer()) is not fit:
            finer = search.solver.converged(finer, steps=30, pruning=False, enough=0.1)
            fit = finer if finer.unexplained < fit.unexplained / 2 else fit
        assert isinstance(fit, Collocation)
        self.fit = fit

    def model(self, terms: dict[Term, float] | None = None) -> nonholo.Model:
        """The fitted equations, or others under the same noise model."""
        fit, task = self.fit, self.task
        checkpoint = formula_checkpoint(fit, self.search, task.settings, task.layout)
        recipe = Recipe(task.layout.names).with_values(terms or fit.recipe.terms)
        estimate = Estimate(fit.noise.tolist(), [], [], fit.unexplained, fit.path_noise())
        layout = replace(checkpoint.layout, recipe=recipe.plain())
        return nonholo.Model(replace(checkpoint, layout=layout, estimate=estimate), Path())
