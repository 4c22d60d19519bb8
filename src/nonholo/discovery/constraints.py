"""Which of the candidate constraints count, under the noise model, and which stay in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.discovery.constraint_search import MOST_TERMS, Candidate, ConstraintSearch
from nonholo.discovery.library import Library
from nonholo.discovery.moves import improved
from nonholo.discovery.stated_start import stated_start
from nonholo.discovery.term_moves import other_terms
from nonholo.errors import InputError
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.linear_algebra import column_rms
from nonholo.estimation.objective import Objective
from nonholo.estimation.residuals import Slip
from nonholo.estimation.solver import Solver

MOST_SLIP = 0.15  # of the usual speed: more is no constraint
RAIL_SLIP = 0.02  # a rail cannot slip: this allows for a formula that only nearly has its shape
ALIKE = 5.0  # the largest ratio between the slips of one system's constraints
ELSEWHERE = 0.005  # a slip on other runs that is harmless, however well it fits its own
ENOUGH_RUNS = 3  # to tell a constraint from a quantity that each run conserves
Verdict = Literal["holds", "slips", "conserved", "path", "loose", "energy", "explained", "fails"]
DOUBTS = ("conserved", "path", "loose")


@dataclass(frozen=True)
class Evidence:
    """One candidate's slip, on the motion that fitted it and on motion left out.

    It `holds` to within the noise, or it `slips`. Or it is in doubt: it may be a `conserved`
    quantity, or trace a `path`, or it is too `loose` beside the others, or it is quadratic in the
    velocities and may be the `energy`. Or the dynamics have `explained` the motion without it, or
    it `fails`.
    """

    fitted: float
    held_out: float
    verdict: Verdict

    @property
    def counts(self) -> bool:
        return self.verdict in ("holds", "slips")


@dataclass(frozen=True)
class Constraints:
    """`fits[k]` has the first k candidates. On `one_path`, position alone gives the velocity."""

    evidence: list[Evidence]
    fits: list[Objective]
    one_path: bool = False

    @property
    def count(self) -> int:
        return sum(each.counts for each in self.evidence)


def exact_count(evidence: Sequence[Evidence]) -> int:
    """How many hold to within the noise, before the first that does not."""
    return next((k for k, x in enumerate(evidence) if x.verdict != "holds"), len(evidence))


def judge(
    fit: Objective,
    candidates: ConstraintSearch,
    library: Library,
    solver: Solver,
    runs: float,
    stated: int | None,
    only_short: bool,
) -> Constraints:
    """Up to the first that does not count, but at least to a `stated` number."""
    found = Constraints([], [fit])
    # Noise looks like slip in the increments. Only a fit to the raw positions tells the two apart.
    noise_share = 0.0
    if isinstance(fit, Collocation):
        noise_share = min(MOST_SLIP, (fit.noise * fit.frequency / fit.speed).max())

    def judged(affine: bool, forced: bool) -> tuple[Candidate, Objective | None, Evidence]:
        candidate = candidates.candidate(affine)
        evidence = Evidence(candidate.slip, candidate.held_out, "fails")
        slip = max(candidate.slip, candidate.held_out)
        plausible = slip <= MOST_SLIP + 2 * noise_share and candidate.score < 0
        if not (plausible or (forced and not only_short)):
            return candidate, None, evidence
        loose = _is_loose(slip, found.evidence)
        if not (longer := with_constraint(found.fits[-1], candidate, library, solver, loose)).ok:
            return candidate, None, evidence
        plausible = plausible and (slip <= MOST_SLIP or not longer.slips[-1])
        if not (plausible or (forced and not only_short)):
            return candidate, None, evidence
        if plausible and memorises(candidate):  # any dynamics would agree with it
            return candidate, longer if forced else None, replace(evidence, verdict="path")
        if plausible:
            evidence = replace(evidence, verdict=_doubt(longer, slip, loose, runs))
        return candidate, longer, evidence

    most = fit.recipe.n - 1
    for number in range(most if stated is None else min(most, stated + (not only_short))):
        forced = number < (stated or 0)
        best = judged(library.affine, forced)
        if best[2].verdict == "conserved" and (other := judged(False, forced))[2].counts:
            best = other
        candidate, longer, evidence = best
        found.evidence.append(evidence)
        found.fits.extend(filter(None, [longer]))
        if longer is None or not (forced or evidence.counts):
            last = len(found.evidence) == most > 1 and evidence.verdict in ("conserved", "path")
            return replace(found, one_path=last and runs < ENOUGH_RUNS)
        candidates.accept(candidate.normal)
    on_rail = runs < ENOUGH_RUNS and len(found.evidence) == most > 0
    if on_rail and candidates.candidate(affine=True).slip < ALIKE * RAIL_SLIP:
        found.evidence[-1] = replace(found.evidence[-1], verdict="path")
        return replace(found, one_path=True)
    return found


def as_stated(fit: Objective, recipe: Recipe, solver: Solver, count: int) -> Constraints:
    """The constraints of `recipe`'s statement, which are kept however they slip."""
    if not count:
        return Constraints([], [fit])
    if not (stated := solver.converged(stated_start(fit, recipe), pruning=False)).ok:
        raise InputError(
            "No values were found at which the stated constraints are finite and independent all "
            "over this motion. Check them for one that follows from the others, or give guesses."
        )
    return Constraints(_evidence_of(stated, fit), [fit] * count + [stated])


def as_fitted(fit: Objective) -> Constraints:
    """The stated constraints of a fit that has its dynamics too."""
    return Constraints(_evidence_of(fit, fit) if fit.ok else [], [fit] * (fit.recipe.m + 1))


def _evidence_of(stated: Objective, free: Objective) -> list[Evidence]:
    slips = column_rms(Slip(stated.recipe, free.states, free.speed).values)
    return [
        Evidence(slip, slip, "holds" if not beyond else "slips" if slip < MOST_SLIP else "fails")
        for slip, beyond in zip(slips.tolist(), stated.slips, strict=True)
    ]


def with_constraint(
    fit: Objective, candidate: Candidate, library: Library, solver: Solver, loose: bool
) -> Objective:
    """Other terms are taken only if they make it exact: enough of them would fit any slip."""
    short = solver.converged(fit.moved(fit.recipe.with_values(candidate.values)), pruning=False)
    if not (short.ok and short.slips[-1]):
        return solver.converged(short)
    if loose:
        return short

    def offered(recipe: Recipe) -> list[Term]:
        return [x for x in library.suited_to(recipe).neighbours(recipe) if x.number == fit.recipe.m]

    solver = replace(
        solver, most_terms=len(fit.recipe.terms) + min(len(candidate.values) + 2, MOST_TERMS)
    )
    other = improved(short, [other_terms(solver, offered, rounds=2)], solver)
    return short if other.slips[-1] else other


def memorises(candidate: Candidate) -> bool:
    """Whether it holds far better on the runs that it was fitted to than on another."""
    return candidate.elsewhere > max(ALIKE * candidate.slip, ELSEWHERE)


def _is_loose(slip: float, earlier: list[Evidence]) -> bool:
    return bool(earlier) and slip > ALIKE * max(x.held_out for x in earlier)


def _doubt(fit: Objective, slip: float, loose: bool, runs: float) -> Verdict:
    """What else the last constraint may be. The dynamics have the last word on it."""
    recipe, number, exact = fit.recipe, fit.recipe.m - 1, not fit.slips[-1]
    few_runs = runs < ENOUGH_RUNS
    affine = any(x.number == number and not x.monomials[0].velocities for x in recipe.terms)
    if affine and (few_runs or not exact):
        return "conserved"
    # One degree of freedom is left. That may be a rail, but any one path looks like it too.
    if recipe.m == recipe.n - 1 and ((few_runs and number) or (not exact and slip > RAIL_SLIP)):
        return "path"
    return "holds" if exact else "loose" if loose else "slips"
