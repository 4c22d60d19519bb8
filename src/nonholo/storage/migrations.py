"""From the contents of an archive of one format version to those of the next."""

import math
from collections.abc import Callable
from typing import Any

from nonholo.discovery.symmetry_search import Search
from nonholo.discovery.symmetry_trials import Searched, replayed

Contents = dict[str, Any]


def _from_1(contents: Contents) -> Contents:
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
    """Version 1 kept only the trials' losses, so today's rules must give the trials once more.

    If they do not lead to the stored step and inputs, the search starts anew from the best model,
    which was validated between two trials.
    """
    progress = contents["progress"]
    search = Search(**progress["search"])
    if search.outcome == "running":
        search.networks = _searched_in_1(contents)
        search.trials, _ = replayed(
            search.networks, search.trial_steps, search.noisy, search.losses
        )
        if not _explains(search, contents):
            weights = contents["state_dict"] = progress["best"]["weights"] or contents["state_dict"]
            networks = {
                name: Searched(own.candidates, _dropped(weights, name, own))
                for name, own in search.networks.items()
                if name not in search.resting
            }
            search = Search(search.trial_steps, search.noisy, networks, resting=search.resting)
            contents["optimizer"], progress["stage_step"] = None, progress["step"]
    progress["search"] = search.plain()


def _searched_in_1(contents: Contents) -> dict[str, Searched]:
    layout, noisy = contents["layout"], contents["progress"]["search"]["noisy"]
    n = len(layout["coordinates"])
    q = frozenset(range(n))
    if not layout["n_constraints"]:
        return {"energy": Searched(q)}
    candidates = frozenset(range(n + contents["settings"]["model"]["affine"]))
    dropped = candidates - {*(layout["constraint_inputs"] or q), *[n] * layout["constraint_affine"]}
    networks = {
        "rows": Searched(candidates, dropped, may_rest=noisy),
        "energy": Searched(q, likely_unused=dropped & q if noisy else frozenset()),
    }
    if "multiplier_network.correction" in contents["state_dict"]:
        networks["multipliers"] = Searched(frozenset(range(2 * n)))
    return networks


def _explains(search: Search, contents: Contents) -> bool:
    if len(search.trials) <= len(search.losses):
        return False
    progress, (*judged, in_hand) = contents["progress"], search.trials
    expected = {x.network: x.dropped for x in search.kept() + [in_hand] * bool(search.incumbent)}
    return (
        sum(trial.steps for trial in judged) == progress["stage_step"]
        and progress["step"] - progress["stage_step"] < max(in_hand.steps, 1)
        and all(
            _dropped(contents["state_dict"], name, own) == expected.get(name, own.dropped)
            for name, own in search.networks.items()
        )
    )


def _dropped(weights: Contents, name: str, own: Searched) -> frozenset[int]:
    module = {"rows": "constraint", "energy": "energy", "multipliers": "multiplier"}[name]
    used = [
        *weights[f"{module}_network.features.used"],
        *weights.get(f"{module}_network.affine", []),
    ]
    return frozenset(index for index in own.candidates if not used[index])


# MIGRATIONS[v] takes version v to v + 1.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: _from_1}
