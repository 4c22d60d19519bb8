"""The units that a header may state."""

import math
import re
from functools import lru_cache

SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "µs", "μs", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
    **dict.fromkeys(["day", "days"], 86400.0),
}
RADIANS = {
    **dict.fromkeys(["°", "º", "deg", "degs", "degree", "degrees", "grad"], math.pi / 180),
    **dict.fromkeys(["rad", "rads", "radian", "radians"], 1.0),
    **dict.fromkeys(["rev", "turns"], math.tau),
    "mrad": 1e-3,
}
LENGTHS = {"m", "cm", "mm", "um", "µm", "km", "in", "ft", "px", "pixel", "pixels"}
OF_RATES = r".*(/ ?(s|sec|min|h)\b|/s[2²]|s\^?[-⁻][12¹²]).*|rpm|hz|m?g|mps2?|mph|dps"
OF_INPUTS = {"n", "nm", "mnm", "v", "a", "%"}
KNOWN = {*SECONDS, *RADIANS, *LENGTHS}


def leading_unit(unit: str) -> str:
    """The "deg" of "[deg/s]"."""
    return re.split(r"[/·*\s]", unit.strip("()[] ").lower())[0]


def radians_per(unit: str) -> float:
    """The factor that converts an angle or its rate. It is one for any other unit."""
    return RADIANS.get(leading_unit(unit), 1.0)


def per_second_of(rate: str, unit: str) -> bool:
    """Whether `rate` is `unit`, or for an angle any angular unit, per second or second squared."""
    top, _, bottom = rate.lower().replace(" ", "").partition("/")
    same = top == unit.lower() or not unit or (top in RADIANS and leading_unit(unit) in RADIANS)
    return same and bool(re.fullmatch(r"(s|sec)(\^?2|²|/s)?", bottom))


def is_unit(text: str) -> bool:
    others = {*OF_INPUTS, "kg", "-", "1", "#", "frame", "frames"}
    return leading_unit(text) in KNOWN | others or bool(re.fullmatch(r"[(\[].*[)\]]", text))


@lru_cache(maxsize=4096)
def split_unit(heading: str) -> tuple[str, str, str]:
    """A heading's name, its unit, and the name without a suffix such as "_deg"."""
    stated = re.fullmatch(r"(.*?\S)\s*[(\[]([^()\[\]]*)[)\]]", heading)
    if stated and not re.fullmatch(r".*\S\(\)|.*[(\[](\d+|[txyzw]).", heading):  # q[0], x(t): names
        return stated[1], stated[2].strip(), stated[1]
    spelled = re.fullmatch(r"(.*?\S)(?:\s*/\s*|\s+in\s+|\s+)(\S+)", heading)
    if spelled and leading_unit(spelled[2]) in KNOWN:
        return spelled[1], spelled[2], spelled[1]
    suffixed = re.fullmatch(r"(.+)_([^_]+)", heading)
    suffixed = suffixed or re.fullmatch(r"(.*[a-z])([A-Z][A-Za-z]+)", heading)  # timeMs
    if suffixed and suffixed[2].lower() in KNOWN - {"h", "min", "in"} and suffixed[1] != "p":
        return heading, suffixed[2], suffixed[1]
    return heading, "", heading
