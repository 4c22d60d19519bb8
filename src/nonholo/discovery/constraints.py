"""Which of the candidate constraints count, under the noise model, and which stay in doubt."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic, Literal

import numpy as np

from nonholo.discovery.constraint_search import MOST_TERMS, Candidate, ConstraintSearch
from nonholo.discovery.library import Library
from nonholo.discovery.stated_start import stated_start
from nonholo.discovery.term_search import F, TermSearch
from nonholo.estimation.residuals import Slip
from nonholo.models.terms import Equations, Term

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
class Constraints(Generic[F]):
    """`fits[k]` has the first k candidates. On `one_path`, position alone gives the velocity."""

    evidence: list[Evidence]
    fits: list[F]
    one_path: bool = False

    @property
    def count(self) -> int:
        return sum(each.counts for each in self.evidence)


def exact_count(evidence: Sequence[Evidence]) -> int:
    """How many hold to within the noise, before the first that does not."""
    return next((k for k, x in enumerate(evidence) if x.verdict != "holds"), len(evidence))


def judge(
    fit: F,
    candidates: ConstraintSearch,
    search: TermSearch,
    runs: float,
    stated: int | None,
    only_short: bool,
) -> Constraints[F]:
    """Up to the first that does not count, but at least to a `stated` number."""
    found = Constraints([], [fit])

    def judged(affine: bool, forced: bool) -> tuple[Candidate, F | None, Evidence]:
        candidate, fit = candidates.candidate(affine), None
        slip = max(candidate.slip, candidate.held_out)
        verdict: Verdict = "fails"
        if (plausible := slip <= MOST_SLIP and candidate.score < 0) or (forced and not only_short):
            with suppress(np.linalg.LinAlgError):
                fit = with_constraint(
                    found.fits[-1], candidate, search, _is_loose(slip, found.evidence)
                )
                if plausible:
                    verdict = _verdict(fit.equations, not fit.slips[-1], slip, found.evidence, runs)
                if plausible and memorises(candidate):  # any dynamics would agree with it
                    verdict, fit = "path", fit if forced else None
        return candidate, fit, Evidence(candidate.slip, candidate.held_out, verdict)

    most = fit.equations.n - 1
    for number in range(most if stated is None else min(most, stated + (not only_short))):
        forced = number < (stated or 0)
        best = judged(search.library.affine, forced)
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


def as_stated(fit: F, search: TermSearch, count: int) -> Constraints[F]:
    """The user's own are kept however they slip."""
    if not count:
        return Constraints([], [fit])
    own = search.converged(
        fit.moved(stated_start(fit, fit.equations, dynamics=False)), pruning=False
    )
    slips = np.sqrt((Slip(own.equations, *fit.states[:2], fit.speed).values ** 2).mean(0))
    evidence = [
        Evidence(slip, slip, "holds" if not beyond else "slips" if slip < MOST_SLIP else "fails")
        for slip, beyond in zip(slips.tolist(), own.slips, strict=True)
    ]
    return Constraints(evidence, [fit] * count + [own])


def with_constraint(fit: F, candidate: Candidate, search: TermSearch, loose: bool) -> F:
    """Other terms are taken only if they make it exact: enough of them would fit any slip."""
    short = search.converged(fit.moved(fit.equations.with_values(candidate.values)), pruning=False)
    number = fit.equations.m
    if not short.slips[-1]:
        return search.converged(short)
    if loose:
        return short

    def offered(library: Library, equations: Equations) -> list[Term]:
        return [x for x in library.neighbours(equations) if x.number == number]

    most = len(fit.equations.terms) + min(len(candidate.values) + 2, MOST_TERMS)
    other = replace(search, most_terms=most, rounds=2).searched(short, offered)
    return short if other.slips[-1] else other


def memorises(candidate: Candidate) -> bool:
    """Whether it holds far better on the runs that it was fitted to than on another."""
    return candidate.elsewhere > max(ALIKE * candidate.slip, ELSEWHERE)


def _is_loose(slip: float, earlier: list[Evidence]) -> bool:
    return bool(earlier) and slip > ALIKE * max(x.held_out for x in earlier)


def _verdict(
    equations: Equations, exact: bool, slip: float, earlier: list[Evidence], runs: float
) -> Verdict:
    number = len(earlier)
    affine = any(x.number == number and not x.monomials[0].velocities for x in equations.terms)
    if affine and (runs < ENOUGH_RUNS or not exact):
        return "conserved"
    # One degree of freedom is left. That may be a rail, but any one path looks like it too.
    if number == equations.n - 2 and (
        (runs < ENOUGH_RUNS and number) or (not exact and slip > RAIL_SLIP)
    ):
        return "path"
    if not exact and _is_loose(slip, earlier):
        return "loose"
    return "holds" if exact else "slips"
