"""Which inputs a network can do without, decided by short refits. Only the decisions are here.

A search is a generator: it yields a `Trial`, and is sent that trial's validation loss.
"""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

EXACT = 1e-13  # a scaled loss below this is float32 rounding
GOOD_FIT = 1e-3  # a worse fit that is still improving cannot show what an input is worth
NEAR_MISS = 10.0  # a refit that ends within this factor of its limit gets a longer one
QUIET = 30.0  # inputs whose loss rises by less than this factor are first dropped together
REFUSALS = 3  # the search of a network ends after this many
SUSPECT = 0.9  # with unneeded inputs back, a refit does no better than this share of its loss
MISSED = 2.0  # the gain, on getting its inputs back, that shows a network to have lost one it needs
LEARNING = 0.7  # a first training that leaves more of the loss than this is fitting noise
Limit = Callable[[float], float]


class Trial(NamedTuple):
    """Train for `steps` without the `dropped` inputs; keep the result if its loss is `at_most`.

    If a `last_chance` is refused, the network is trained no more.
    """

    network: str
    dropped: frozenset[int]
    steps: int
    at_most: float
    last_chance: bool = False


class Searched(NamedTuple):
    """The inputs that a network may do without, and those that are `dropped` from the start.

    With `may_rest`, its start may fit all but the noise. The `likely_unused` inputs get a long
    refit together, ahead of the others.
    """

    candidates: frozenset[int]
    dropped: frozenset[int] = frozenset()
    may_rest: bool = False
    likely_unused: frozenset[int] = frozenset()


def limit_for(baseline: float) -> float:
    """The loss that a refit may have. Two equal refits of a good fit differ by up to a factor of
    two; a large loss hardly varies."""
    return max(baseline + min(baseline, GOOD_FIT + 0.02 * baseline), EXACT)


def limit_under_noise(baseline: float) -> float:
    """The loss on noisy samples is mostly their noise, so even a small rise is real."""
    return max(1.02 * baseline, 1e-9)


def search(
    networks: Mapping[str, Searched], steps: int, limit_of: Limit = limit_for
) -> Generator[Trial, float, None]:
    for network, own in networks.items():
        yield from _search_network(network, own, steps, limit_of)


def replayed(
    networks: Mapping[str, Searched], steps: int, noisy: bool, losses: Sequence[float]
) -> tuple[list[Trial], Generator[Trial, float, None]]:
    """The trials that these `losses` lead to, with the next one if any, and the search there."""
    planner, trials = search(networks, steps, limit_under_noise if noisy else limit_for), []
    with suppress(StopIteration):
        trials.append(next(planner))
        for loss in losses:
            trials.append(planner.send(loss))
    return trials, planner


def _search_network(
    network: str, own: Searched, steps: int, limit_of: Limit
) -> Generator[Trial, float, None]:
    none: frozenset[int] = frozenset()
    dropped = own.dropped
    baseline = yield Trial(network, dropped, 0, math.inf)
    if own.may_rest and baseline > EXACT:
        # Training on noise puts ripples into the constraints, which every acceleration inherits.
        for dropped in dict.fromkeys([own.dropped, none]):
            trained = yield Trial(
                network, dropped, 2 * steps, LEARNING * baseline, last_chance=not dropped
            )
            if trained <= LEARNING * baseline:
                break
        else:
            yield from _eliminate(network, own.candidates, own.dropped, 0, baseline, limit_of)
            return
    if baseline > EXACT:
        baseline = yield from _settle(network, dropped, steps)
    if own.likely_unused and baseline > EXACT:
        loss = yield Trial(network, dropped | own.likely_unused, 4 * steps, limit_of(baseline))
        if loss <= limit_of(baseline):
            dropped, baseline = dropped | own.likely_unused, loss
    dropped, baseline = yield from _eliminate(
        network, own.candidates, dropped, steps, baseline, limit_of
    )
    if dropped and baseline > EXACT:
        # A weak dependence can hide in the first fit's error. The smaller network fits well
        # enough to show it.
        baseline = yield from _settle(network, dropped, steps)
        reopened = yield Trial(network, none, steps, baseline / MISSED)
        missed = reopened <= baseline / MISSED
        if not missed and reopened < SUSPECT * baseline:  # a small gain counts if it comes twice
            reopened = yield Trial(network, none, 2 * steps, SUSPECT * baseline)
            missed = reopened <= SUSPECT * baseline
        if missed:
            between = (reopened * baseline) ** 0.5  # or the same input would be dropped again
            yield from _eliminate(
                network, dropped, none, steps, reopened, lambda x: min(limit_of(x), between)
            )


def _settle(network: str, dropped: frozenset[int], steps: int) -> Generator[Trial, float, float]:
    """Train, then refit once as a trial would: that loss is the fair one to compare with."""
    before = math.inf
    for length in (2, 4, 6):
        yield Trial(network, dropped, length * steps, math.inf)
        baseline = yield Trial(network, dropped, steps, math.inf)
        if baseline <= GOOD_FIT or baseline > before / 1.5:
            break
        before = baseline
    return baseline


def _eliminate(
    network: str,
    candidates: frozenset[int],
    dropped: frozenset[int],
    steps: int,
    baseline: float,
    limit_of: Limit,
) -> Generator[Trial, float, tuple[frozenset[int], float]]:
    """Drops more of the `candidates`. Without `steps`, only those that need no refit."""
    effect = {}
    for index in sorted(candidates - dropped):
        effect[index] = yield Trial(network, dropped | {index}, 0, -math.inf)
    order = sorted(effect, key=effect.__getitem__)
    quiet = frozenset(index for index in order if effect[index] <= QUIET * max(baseline, EXACT))
    groups = [quiet] if len(quiet) > 1 else []
    # Coordinates on a circle or sphere can only go together: alone, each seems to be needed.
    for count in range(len(order), len(quiet), -1):
        loss = yield Trial(network, dropped | {*order[:count]}, 0, limit_of(baseline))
        if loss <= limit_of(baseline):
            dropped, baseline = dropped | {*order[:count]}, min(baseline, loss)
            break
    refusals = 0
    for group in groups + [frozenset([index]) for index in order]:
        if group <= dropped:
            continue
        limit = limit_of(baseline)
        loss = yield Trial(network, dropped | group, 0, limit)
        if not loss <= limit and baseline > EXACT and steps:
            loss = yield Trial(network, dropped | group, steps, limit)
            if baseline <= GOOD_FIT and limit < loss <= NEAR_MISS * limit:
                loss = yield Trial(network, dropped | group, 2 * steps, limit)
        if loss <= limit:
            dropped, baseline = dropped | group, min(baseline, loss)
        elif len(group) == 1 and (refusals := refusals + 1) == REFUSALS:
            break
    return dropped, baseline
