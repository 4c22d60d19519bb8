"""The symmetry search as format 1 ran it. Never change this file: stored losses depend on it.

Each generator yields a trial, and is sent that trial's validation loss.
"""

import math
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import Any

EXACT, GOOD_FIT = 1e-13, 1e-3
Plain = dict[str, Any]
Limit = Callable[[float], float]


def replayed_trials(search: Plain) -> list[Plain]:
    """The trials that the stored losses lead to, and the next one if there is any."""

    def limit_of(baseline: float) -> float:
        if search["noisy"]:
            return max(1.02 * baseline, 1e-9)
        return max(baseline + min(baseline, GOOD_FIT + 0.02 * baseline), EXACT)

    def planned() -> Generator[Plain, float, None]:
        for name, network in search["networks"].items():
            yield from _search(partial(_trial, name), network, search["trial_steps"], limit_of)

    planner, trials = planned(), []
    with suppress(StopIteration):
        trials.append(next(planner))
        for loss in search["losses"]:
            trials.append(planner.send(loss))
    return trials


def _trial(
    network: str, dropped: set[int], steps: int, at_most: float, last_chance: bool = False
) -> Plain:
    trial = {"network": network, "dropped": sorted(dropped), "steps": steps, "at_most": at_most}
    return trial | {"last_chance": last_chance}


def _search(
    trial: Any, network: Plain, steps: int, limit_of: Limit
) -> Generator[Plain, float, None]:
    candidates, first, unused = (
        set(network[x]) for x in ("candidates", "dropped", "likely_unused")
    )
    dropped = first
    baseline = yield trial(dropped, 0, math.inf)
    if network["may_rest"] and baseline > EXACT:
        for dropped in [first, set()] if first else [first]:
            if (yield trial(dropped, 2 * steps, 0.7 * baseline, not dropped)) <= 0.7 * baseline:
                break
        else:
            yield from _eliminate(trial, candidates, first, 0, baseline, limit_of)
            return
    if baseline > EXACT:
        baseline = yield from _settle(trial, dropped, steps)
    if unused and baseline > EXACT:
        loss = yield trial(dropped | unused, 4 * steps, limit_of(baseline))
        if loss <= limit_of(baseline):
            dropped, baseline = dropped | unused, loss
    dropped, baseline = yield from _eliminate(trial, candidates, dropped, steps, baseline, limit_of)
    if not (dropped and baseline > EXACT):
        return
    baseline = yield from _settle(trial, dropped, steps)
    reopened = yield trial(set(), steps, baseline / 2)
    missed = reopened <= baseline / 2
    if not missed and reopened < 0.9 * baseline:
        reopened = yield trial(set(), 2 * steps, 0.9 * baseline)
        missed = reopened <= 0.9 * baseline
    if missed:
        between = (reopened * baseline) ** 0.5
        yield from _eliminate(
            trial, dropped, set(), steps, reopened, lambda x: min(limit_of(x), between)
        )


def _settle(trial: Any, dropped: set[int], steps: int) -> Generator[Plain, float, float]:
    before = math.inf
    for length in (2, 4, 6):
        yield trial(dropped, length * steps, math.inf)
        baseline = yield trial(dropped, steps, math.inf)
        if baseline <= GOOD_FIT or baseline > before / 1.5:
            break
        before = baseline
    return baseline


def _eliminate(
    trial: Any,
    candidates: set[int],
    dropped: set[int],
    steps: int,
    baseline: float,
    limit_of: Limit,
) -> Generator[Plain, float, tuple[set[int], float]]:
    effect = {}
    for index in sorted(candidates - dropped):
        effect[index] = yield trial(dropped | {index}, 0, -math.inf)
    order = sorted(effect, key=effect.__getitem__)
    quiet = {index for index in order if effect[index] <= 30 * max(baseline, EXACT)}
    for count in range(len(order), len(quiet), -1):
        loss = yield trial(dropped | {*order[:count]}, 0, limit_of(baseline))
        if loss <= limit_of(baseline):
            dropped, baseline = dropped | {*order[:count]}, min(baseline, loss)
            break
    refusals = 0
    for group in ([quiet] if len(quiet) > 1 else []) + [{index} for index in order]:
        if group <= dropped:
            continue
        limit = limit_of(baseline)
        loss = yield trial(dropped | group, 0, limit)
        if not loss <= limit and baseline > EXACT and steps:
            loss = yield trial(dropped | group, steps, limit)
            if baseline <= GOOD_FIT and limit < loss <= 10 * limit:
                loss = yield trial(dropped | group, 2 * steps, limit)
        if loss <= limit:
            dropped, baseline = dropped | group, min(baseline, loss)
        elif len(group) == 1 and (refusals := refusals + 1) == 3:
            break
    return dropped, baseline
