"""From the contents of an archive of one format version to those of the next."""

import math
from collections.abc import Callable
from typing import Any

Contents = dict[str, Any]


def _from_1(contents: Contents) -> Contents:
    """Version 2 has new names, and stores the degree that the constraints really have."""
    if contents["format"] != "nonholo.checkpoint":
        return contents
    layout = contents["layout"] = {
        key.replace("row_", "constraint_"): value for key, value in contents["layout"].items()
    }
    names, angles = layout["coordinates"], layout["angles"]
    read = [names[index] for index in layout["constraint_inputs"]] or names
    features = 1 + len(read) + contents["settings"]["model"]["scaled"] * len({*read} & {*angles})
    degree = layout["constraint_degree"]
    if math.comb(features + degree - 1, degree) * (len(names) + 1) > 3500:
        layout["constraint_degree"] = 1
    holders = [(contents, "state_dict")]
    if progress := contents["progress"]:
        holders += [(progress, "guide"), (progress["best"], "weights")]
        holders += [(progress["search"], "incumbent")]
    new = {"row_network": "constraint_network", "pace": "acceleration_scale"}
    for holder, key in holders:
        holder[key] = {
            ".".join(new.get(part, part) for part in name.split(".")): value
            for name, value in holder[key].items()
        }
    return contents


# MIGRATIONS[v] takes version v to v + 1.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: _from_1}
