"""Which inputs a network can do without, decided by short refits. Only the decisions are here.

A search is a generator: it yields a `Trial`, and is sent that trial's validation loss.
"""

import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import NamedTuple

EXACT = 1e-13  # a scaled loss below this is float32 rounding
GOOD_FIT = 1e-3  # a worse fit that is still improving cannot show what an input is worth
NEAR_MISS = 10.0  # a refit that ends within this factor of its limit gets a longer one
QUIET = 30.0  # switches that raise the loss by less than this factor are first tried together
REFUSALS = 3  # the search of a network ends after this many
SUSPECT = 0.9  # with unneeded inputs back, a refit does no better than this share of its loss
MISSED = 2.0  # the gain, on getting its inputs back, that shows a network to have lost one it needs
LEARNING = 0.7  # a first training that leaves more of the loss than this is fitting noise
Limit = Callable[[float], float]


class Trial(NamedTuple):
    """Turn the switches `off`, train for `steps`, and keep the result if its loss is `at_most`.

    If a `last_chance` is refused, the network is trained no more.
    """

    network: str
    off: frozenset[int]
    steps: int
    at_most: float
    last_chance: bool = False


class Searched(NamedTuple):
    """A network's switches, those that start `off`, and whether its start may fit all but noise.

    The switches of a `hunch` get a long refit together, ahead of the others.
    """

    switches: Sequence[int]
    off: frozenset[int] = frozenset()
    may_rest: bool = False
    hunch: frozenset[int] = frozenset()


def limit_for(bar: float) -> float:
    """The loss that a refit may have. Two equal refits of a good fit differ by up to a factor of
    two; a large loss hardly varies."""
    return max(bar + min(bar, GOOD_FIT + 0.02 * bar), EXACT)


def limit_under_noise(bar: float) -> float:
    """The loss on noisy samples is mostly their noise, so even a small rise is real."""
    return max(1.02 * bar, 1e-9)


def search(
    networks: Mapping[str, Searched], steps: int, limit_of: Limit = limit_for
) -> Generator[Trial, float, None]:
    for network, own in networks.items():
        yield from _search_network(network, own, steps, limit_of)


def _search_network(
    network: str, own: Searched, steps: int, limit_of: Limit
) -> Generator[Trial, float, None]:
    none: frozenset[int] = frozenset()
    off = own.off
    bar = yield Trial(network, off, 0, math.inf)
    if own.may_rest and bar > EXACT:
        # Training on noise puts ripples into the rows, which every acceleration then inherits.
        for off in dict.fromkeys([own.off, none]):
            trained = yield Trial(network, off, 2 * steps, LEARNING * bar, last_chance=not off)
            if trained <= LEARNING * bar:
                break
        else:
            yield from _eliminate(network, own.switches, own.off, 0, bar, limit_of)
            return
    if bar > EXACT:
        bar = yield from _settle(network, off, steps)
    if own.hunch and bar > EXACT:
        loss = yield Trial(network, off | own.hunch, 4 * steps, limit_of(bar))
        if loss <= limit_of(bar):
            off, bar = off | own.hunch, loss
    off, bar = yield from _eliminate(network, own.switches, off, steps, bar, limit_of)
    if off and bar > EXACT:
        # A weak dependence can hide in the first fit's error. The smaller network fits well
        # enough to show it.
        bar = yield from _settle(network, off, steps)
        reopened = yield Trial(network, none, steps, bar / MISSED)
        missed = reopened <= bar / MISSED
        if not missed and reopened < SUSPECT * bar:  # a small gain counts if it comes twice
            reopened = yield Trial(network, none, 2 * steps, SUSPECT * bar)
            missed = reopened <= SUSPECT * bar
        if missed:
            between = (reopened * bar) ** 0.5  # or the same input would be dropped again
            yield from _eliminate(
                network, off, none, steps, reopened, lambda x: min(limit_of(x), between)
            )


def _settle(network: str, off: frozenset[int], steps: int) -> Generator[Trial, float, float]:
    """Train, then refit once as a trial would: that loss is the fair one to compare with."""
    before = math.inf
    for length in (2, 4, 6):
        yield Trial(network, off, length * steps, math.inf)
        bar = yield Trial(network, off, steps, math.inf)
        if bar <= GOOD_FIT or bar > before / 1.5:
            break
        before = bar
    return bar


def _eliminate(
    network: str,
    switches: Iterable[int],
    off: frozenset[int],
    steps: int,
    bar: float,
    limit_of: Limit,
) -> Generator[Trial, float, tuple[frozenset[int], float]]:
    """Turns off more of the `switches`. Without `steps`, only those that need no refit."""
    effect = {}
    for switch in sorted(set(switches) - off):
        effect[switch] = yield Trial(network, off | {switch}, 0, -math.inf)
    order = sorted(effect, key=effect.__getitem__)
    quiet = frozenset(switch for switch in order if effect[switch] <= QUIET * max(bar, EXACT))
    groups = [quiet] if len(quiet) > 1 else []
    # Coordinates on a circle or sphere can only go together: alone, each seems to be needed.
    for count in range(len(order), len(quiet), -1):
        loss = yield Trial(network, off | {*order[:count]}, 0, limit_of(bar))
        if loss <= limit_of(bar):
            off, bar = off | {*order[:count]}, min(bar, loss)
            break
    refusals = 0
    for group in groups + [frozenset([switch]) for switch in order]:
        if group <= off:
            continue
        limit = limit_of(bar)
        loss = yield Trial(network, off | group, 0, limit)
        if not loss <= limit and bar > EXACT and steps:
            loss = yield Trial(network, off | group, steps, limit)
            if bar <= GOOD_FIT and limit < loss <= NEAR_MISS * limit:
                loss = yield Trial(network, off | group, 2 * steps, limit)
        if loss <= limit:
            off, bar = off | group, min(bar, loss)
        elif len(group) == 1 and (refusals := refusals + 1) == REFUSALS:
            break
    return off, bar
