"""From format 1 to format 2."""

import math
from typing import Any

from nonholo.storage.migrations.format_1_search import replayed_trials

Contents = dict[str, Any]


def migrated(contents: Contents) -> Contents:
    """Version 2 has new names, and stores the constraints' real degree and the search's trials."""
    if contents["format"] == "nonholo.recording":
        return contents | _evidence_of_1(contents["evidence"], contents["few_paths"])
    if contents["format"] != "nonholo.checkpoint":
        return contents
    contents["estimate"] = None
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
        holders += [(progress["best"], "weights")]
        holders += [(progress["search"], "incumbent")]
    new = {"row_network": "constraint_network", "pace": "acceleration_scale"}
    for holder, key in holders:
        holder[key] = {
            ".".join(new.get(part, part) for part in name.split(".")): value
            for name, value in holder[key].items()
        }
    if progress:
        del progress["samples"]
        if progress.pop("guide"):  # a resumed run has noisier samples, so its losses do not compare
            progress["best"]["loss"], progress["plateaus"] = math.inf, {}
        _add_trials(contents)
    return contents


def _evidence_of_1(polynomials: list[Contents], few_paths: bool) -> Contents:
    """Version 1 kept the misfits of several polynomials. The one that decided is carried over."""

    def count(own: Contents) -> int:
        fitted, held_out, found = own["fitted"], own["held_out"], 0
        for index, following in enumerate(held_out[1:]):
            overfits = held_out[index] > max(5 * fitted[index], 3e-4)
            limit = min(0.015 * own["independent"] if overfits else 0.05, own["limit"])
            if max(fitted[index], held_out[index]) > limit:
                break
            found = index + 1 if following >= 5 * max(*held_out[: index + 1], 1e-6) else found
        return found

    most = max(map(count, polynomials))
    best = polynomials[0] if most == 0 else [x for x in polynomials if count(x) == most][-1]
    pairs = list(zip(best["fitted"], best["held_out"], strict=True))[: most + 1]
    evidence = [
        {"fitted": fitted, "held_out": held_out, "verdict": "slips" if index < most else "fails"}
        for index, (fitted, held_out) in enumerate(pairs)
    ]
    worst = min(max(x["fitted"]) for x in polynomials if x["affine"] and not x["inputs"])
    return {"evidence": evidence, "one_path": few_paths and worst <= 0.05}


def _add_trials(contents: Contents) -> None:
    """Format 1 kept only the losses of the symmetry search. Its rules give the trials once more.

    If they do not lead to the stored step and inputs, the search starts anew from the best model,
    which was validated between two trials.
    """
    progress = contents["progress"]
    search = progress["search"] = progress["search"] | {"networks": {}, "first": 0, "trials": []}
    if search["outcome"] != "running":
        return
    search["networks"] = _searched_networks(contents)
    search["trials"] = replayed_trials(search)
    if _trials_lead_here(search, contents):
        return
    weights = contents["state_dict"] = progress["best"]["weights"] or contents["state_dict"]
    search["networks"] = {
        name: _searched(network["candidates"], _dropped(weights, name, network))
        for name, network in search["networks"].items()
        if name not in search["resting"]
    }
    search |= {"trials": [], "losses": [], "incumbent": {}, "exact": []}
    contents["optimizer"], progress["stage_step"] = None, progress["step"]


def _searched(candidates: Any, dropped: Any = (), **more: Any) -> Contents:
    defaults = {"may_rest": False, "likely_unused": []}
    return {"candidates": sorted(candidates), "dropped": sorted(dropped)} | defaults | more


def _searched_networks(contents: Contents) -> dict[str, Contents]:
    layout, noisy = contents["layout"], contents["progress"]["search"]["noisy"]
    n = len(layout["coordinates"])
    positions = set(range(n))
    if not layout["n_constraints"]:
        return {"energy": _searched(positions)}
    candidates = set(range(n + contents["settings"]["model"]["affine"]))
    dropped = candidates - set(layout["constraint_inputs"] or positions)
    if layout["constraint_affine"]:
        dropped.discard(n)
    networks = {
        "rows": _searched(candidates, dropped, may_rest=noisy),
        "energy": _searched(positions, likely_unused=sorted(dropped & positions) if noisy else []),
    }
    if "multiplier_network.correction" in contents["state_dict"]:
        networks["multipliers"] = _searched(range(2 * n))
    return networks


def _trials_lead_here(search: Contents, contents: Contents) -> bool:
    if len(search["trials"]) <= len(search["losses"]):
        return False
    progress, (*judged, in_hand) = contents["progress"], search["trials"]
    kept = [x for x, loss in zip(judged, search["losses"], strict=True) if loss <= x["at_most"]]
    if search["incumbent"]:
        kept.append(in_hand)
    expected = {trial["network"]: trial["dropped"] for trial in kept}
    return (
        sum(trial["steps"] for trial in judged) == progress["stage_step"]
        and progress["step"] - progress["stage_step"] < max(in_hand["steps"], 1)
        and all(
            _dropped(contents["state_dict"], name, network)
            == expected.get(name, network["dropped"])
            for name, network in search["networks"].items()
        )
    )


def _dropped(weights: Contents, name: str, network: Contents) -> list[int]:
    module = {"rows": "constraint", "energy": "energy", "multipliers": "multiplier"}[name]
    used = [
        *weights[f"{module}_network.features.used"],
        *weights.get(f"{module}_network.affine", []),
    ]
    return [index for index in network["candidates"] if not used[index]]
