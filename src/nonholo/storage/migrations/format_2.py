"""From format 2 to format 3, which has recipes for all equations, and formulas as text."""

import math
import re
from typing import Any

Contents = dict[str, Any]
OF_THE_OBSERVER = ("observer", "adapting", "fading")  # which estimated a vehicle's state
VEHICLE_STEP = 1 / 30  # seconds, between two of a vehicle's usual misses


def migrated(contents: Contents) -> Contents:
    if contents["format"] == "nonholo.recording":
        return {"drives": []} | contents
    if "layout" not in contents:
        return contents
    layout, estimate = contents["layout"], contents["estimate"]
    equations, vehicle = layout.pop("equations", None), layout.pop("vehicle", None)
    layout["recipe"], layout["speed_range"] = (
        equations and _of_equations(equations),
        layout.pop("vehicle_range", None),
    )
    if estimate and (noise := estimate.get("path_noise")):
        noise["looseness"] = noise.pop("levels")
    if estimate and (parameters := estimate.get("parameters")):
        parameters["unseen"] = parameters.pop("unfelt")
    if estimate and equations and equations.get("responses"):
        estimate["root"] = _root_of_late_inputs(estimate, equations)
    if vehicle:
        layout["recipe"] = _of_vehicle(vehicle, layout["mass"])
        _migrate_vehicle_estimate(estimate, vehicle, contents["state_dict"], layout["mass"])
    if contents.get("settings", {}).get("model", {}).get("family") in ("formula", "vehicle"):
        contents["state_dict"] = {name: x.tolist() for name, x in contents["state_dict"].items()}
    if conclusions := contents.get("conclusions"):
        conclusions["formulas"] = [*map(_formula, conclusions["formulas"])]
    return contents


def _of_equations(equations: Contents) -> Contents:
    """Stated physics was multiplied out, and stays so: as terms whose origin is "stated"."""
    terms = ([*term, ""][:5] for term in equations["terms"])
    values = [
        list(x) for x in zip(terms, equations["coefficients"], equations["fixed"], strict=True)
    ]
    responses = equations.get("responses", [])
    for place, kind in enumerate(("delay", "lag")):
        values += [[[kind, k], response[place], False] for k, response in enumerate(responses)]
    actuators = ["actuators", {"neutral": [0.0] * len(responses), "held": False, "slowest": 1.0}]
    return {"components": [actuators] if responses else [], "values": values}


def _root_of_late_inputs(estimate: Contents, equations: Contents) -> list[Any]:
    """The slopes of the k inputs by their delays and lags were 2k further inputs, with terms.

    The row of such a term is that of its delay or lag, times a coefficient.
    """

    def input_of(term: list[Any]) -> int:
        numbers = [term[2]] if term[0] == "input" else re.findall(r"\bu(\d+)\b", str(term[1]))
        return max(map(int, numbers), default=-1)

    k, root, late = len(equations["responses"]), [], dict[Any, Any]()
    values = [*zip(equations["terms"], equations["coefficients"], strict=True)]
    for term, row in estimate["root"]:
        if (number := input_of(term)) < k:
            root.append((term, row))
        elif size := math.hypot(*row):
            twins = (
                c for x, c in values if input_of(x) == number % k and x[1][0][1] == term[1][0][1]
            )
            variance = estimate["covariance"][number - 3 * k][number - 3 * k]
            factor = math.copysign(variance**0.5 / size, next(twins, 1.0))
            late.setdefault(
                (("delay", "lag")[number // k - 1], number % k), [factor * x for x in row]
            )
    return [*root, *((list(key), row) for key, row in late.items())]


def _of_vehicle(vehicle: Contents, mass: Any) -> Contents:
    named, terms, units = list[Any](), list[Any](), list[Any]()
    for first, second, value in vehicle["values"]:
        if isinstance(first, str) and first not in OF_THE_OBSERVER:
            named.append((first, second, value))
        elif isinstance(second, str):
            terms.append([["vehicle term", first, _vehicle_text(second), 0], value, False])
        elif isinstance(first, int):
            units.append([["vehicle unit", first, second], value, False])
    values = [
        [["limit", k], vehicle["reach"][k] - x, False] if kind == "cut" else [[kind, k], x, False]
        for kind, k, x in sorted(named)
    ]
    *pose, mirror = vehicle["pose"]
    shape = {key: vehicle[key] for key in ("usual", "centres", "width")}
    components = [
        ["actuators", {"neutral": vehicle["neutral"], "held": True, "slowest": 1.0}],
        ["vehicle", {"pose": pose, "mirror": mirror, "mass": mass} | shape],
    ]
    return {
        "components": components,
        "values": values + sorted(terms, key=lambda x: x[0][1]) + units,
    }


def _vehicle_text(text: str) -> str:
    """The speeds are now w0 and w1. Inputs come before them, and functions after."""
    factors = re.findall(r"[a-z]+\(.*?\)|\w+(?:\*\*\d)?", text.replace("v", "w"))
    return "*".join(sorted(factors, key=lambda x: ("(" in x, x)))


def _migrate_vehicle_estimate(
    estimate: Contents, vehicle: Contents, weights: Contents, mass: Any
) -> None:
    """The observer is gone. The noise model that replaces it follows from its misses."""
    facts, n = estimate["vehicle"], vehicle["n"]
    facts["textbook"] = _of_vehicle(facts["textbook"], mass)
    estimate["disturbances"], estimate["unexplained"] = (
        facts.pop("mishaps"),
        facts.pop("share_missed"),
    )
    misses, speed = facts.pop("misses"), weights["scaling.velocity"].tolist()
    steps, spacing = min(len(misses), 15), 2 * VEHICLE_STEP
    seconds = steps * VEHICLE_STEP
    # White noise in the acceleration gives a variance of its density times t³/3.
    # A lasting error needs a few times that, if the filter is to follow it as the observer did.
    scale = [(miss**2 * 3 / seconds**3 / spacing) ** 0.5 for miss in misses[steps - 1]]
    slip = max(facts["stray_slip"], 0.02)
    estimate["noise"] = [
        max(noise, 0.3 * miss) for noise, miss in zip(estimate["noise"], misses[0], strict=True)
    ]
    estimate["path_noise"] = {
        "spacing": spacing,
        "speed": speed,
        "scale": scale,
        "looseness": [slip] * (n - 2) + [3.0],
    }


def _formula(old: Contents) -> Contents:
    summands = [
        f"{c!r}*{_product(x)}" for c, x in zip(old["coefficients"], old["products"], strict=True)
    ]
    count, subject, solved = len(summands) - old.get("units", 0), old["subject"], old["solved"]
    lefts = {"qdot": f"{_product(old['divisor'])}*v{solved}", "term": _product(old["divisor"])}
    return {
        "kind": {"H": "hamiltonian", "L": "lagrangian"}.get(subject, "constraint"),
        "left": lefts.get(subject, subject),
        "right": " + ".join(summands[:count]) or "0",
        "network": " + ".join(summands[count:]) or "0",
        "solved": solved if subject == "qdot" else None,
        "error": old["error"],
    }


def _product(factors: list[Any]) -> str:
    texts = [_factor(*factor) for factor in factors]
    return (
        "*".join(
            x if texts.count(x) == 1 else f"{x}**{texts.count(x)}" for x in dict.fromkeys(texts)
        )
        or "1"
    )


def _factor(
    kind: str, index: int, other: int = 0, sign: int = 0, text: str = "", constants: Any = ()
) -> str:
    if text:
        return "(" + re.sub(r"\bc(\d+)\b", lambda x: f"({constants[int(x[1])]!r})", text) + ")"
    if kind in ("qdot", "p"):
        return f"{'v' if kind == 'qdot' else 'p'}{index}"
    argument = f"q{index} + ({sign})*q{other} - ({sum(constants)!r})"
    return {"q": "({})", "inverse": "(1/({}))"}.get(kind, kind + "({})").format(argument)
