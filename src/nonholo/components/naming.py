"""Which names in a user's formula are the recording's variables, and which only nearly are."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches

from nonholo.components.component import Names
from nonholo.components.orientation import shorthands_of
from nonholo.data.spelling import spelled
from nonholo.errors import InputError

RATE = r"_?(d*dot|dt|d+|prime|rate|vel|speed|acc)"
ALIKE = 0.74  # difflib's ratio of a name of four letters with one of them wrong


def variables_of(names: Names, accelerations: bool = False) -> dict[str, str]:
    """From each spelling to the numbered variable, such as q0, v0, u0, or s0 for a shorthand."""
    coordinates = names.coordinates[: names.n_mechanical]
    kinds = [("q", coordinates, ""), ("v", coordinates, "_dot"), ("u", names.inputs, "")]
    if accelerations:
        kinds.append(("a", coordinates, "_ddot"))
    pairs = [
        (spelled(name) + ending, f"{kind}{index}")
        for kind, each, ending in kinds
        for index, name in enumerate(each)
    ]
    pairs += [
        (spelled(x), f"v{k}") for k, x in enumerate(names.coordinates) if k >= len(coordinates)
    ]
    pairs += [(word, f"s{k}") for k, word in enumerate(shorthands_of(names))]
    if twice := [name for name, count in Counter(x for x, _ in pairs).items() if count > 1]:
        raise InputError(
            f"Two columns or variables would both be '{twice[0]}' in a formula. Rename one."
        )
    if any(name in ("pi", "π") for name, _ in pairs):
        raise InputError("A column is named pi, which in a formula is the number. Rename it.")
    return dict(pairs)


def mistaken_for(name: str, variables: Collection[str]) -> str | None:
    """The variable that a supposed coefficient may have been meant for."""
    folded = {x.casefold(): x for x in variables}
    own, rates = name.casefold(), [x for x in variables if x.endswith("_dot")]
    for rate in rates:
        base = re.escape(rate.removesuffix("_dot").casefold())
        if re.fullmatch(rf"{base}{RATE}|(d+|d+ot|v)_?{base}(_?dt)?|d{base}_dot", own):
            return rate
    if own in folded:
        return folded[own]
    if rates and re.search(r"(dot|_dt)$", own):
        return get_close_matches(name, rates, 1, 0)[0]
    for variable in get_close_matches(own, folded, 3, 0.7):
        # k_tilt and tilt0 are the usual names of a stiffness and of a rest position.
        derived = re.fullmatch(rf"\w+{re.escape(variable)}|{re.escape(variable)}(0|_\w+)", own)
        alike = SequenceMatcher(None, own, variable).ratio() > ALIKE or Counter(own) == Counter(
            variable
        )
        if len(variable) > 2 and alike and not derived:
            return folded[variable]
    return None
