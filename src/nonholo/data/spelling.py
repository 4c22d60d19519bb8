"""How a formula spells the name of a column."""

import re


def spelled(name: str) -> str:
    """A column's name as a formula spells it: "vicon x" is vicon_x."""
    own = name if name.isidentifier() else re.sub(r"\W+", "_", name).strip("_")
    return own if own.isidentifier() else f"_{own}"
