"""A fitted rigid body, as users get it and as the findings describe it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.components.body import LEVEL, Body, Written
from nonholo.components.body_forces import FRICTIONS
from nonholo.components.recipe import Recipe
from nonholo.equations.vectors import AXES
from nonholo.estimation.estimate import Estimate

SIZES = ("radius", "tube_radius", "semi_axis_1", "semi_axis_2", "semi_axis_3")
KINDS = {
    "free": "The body is free. Motion does not show the scale of its inertia, so its greatest "
    "moment is set to one.",
    "pivoted": "The body turns about a fixed pivot. Motion shows only the direction of its centre "
    "of mass, "
    "and its inertia about the pivot over its mass times that centre's distance.",
    "rolling": "The body rolls without slip, in the shape of {}. Its inertia is for a unit mass, "
    "about its centre of mass.",
}


@dataclass(frozen=True)
class RigidBody:
    """In the tracked frame, from the tracked point. NaN is what the data do not determine.

    A rolling body has a `shape` with `sizes`, about `shape_centre`; the columns of `shape_axes` are
    its own, and a disk's axle is the third. Its `inertia` is for a unit mass, about its
    `centre_of_mass`. A free body's is scaled to a greatest moment of one. A pivoted body's is about
    its `pivot`, over the distance to its centre of mass, and `centre_of_mass` is that direction.
    """

    kind: str
    shape: str | None
    inertia: np.ndarray
    centre_of_mass: np.ndarray | None
    pivot: np.ndarray | None
    sizes: dict[str, float]
    shape_centre: np.ndarray | None
    shape_axes: np.ndarray | None

    @classmethod
    def of(cls, recipe: Recipe | None, estimate: Estimate | None = None) -> Self | None:
        """Without an `estimate`, undetermined values are kept too."""
        if not (recipe and (body := recipe.component(Body)) and body.motion):
            return None
        values = recipe.derived() | dict.fromkeys(_undetermined(estimate), math.nan)

        def point(kind: str) -> np.ndarray | None:
            return (
                np.array([values[f"{kind}_{x}"] for x in AXES]) if f"{kind}_x" in values else None
            )

        axes = (
            Written(body, recipe.names, dict(recipe.values)).principal_stretches()[1]
            if body.shape
            else None
        )
        return cls(
            body.motion,
            body.shape or None,
            np.array([[values[f"inertia_{min(a, b)}{max(a, b)}"] for b in AXES] for a in AXES]),
            point("centre_of_mass"),
            point("pivot"),
            {x: values[x] for x in SIZES if x in values},
            point("shape_centre"),
            axes,
        )


def _undetermined(estimate: Estimate | None) -> list[str]:
    pairs = (
        zip(reversed(estimate.derived), reversed(estimate.determined), strict=False)
        if estimate
        else []
    )
    return [name for name, known in pairs if not known][::-1]


def body_findings(recipe: Recipe | None, estimate: Estimate) -> list[str]:
    if recipe is None or (body := RigidBody.of(recipe)) is None:
        return []
    values = estimate.derived
    lines = [KINDS[body.kind].format(f"{'an' if body.shape == 'ellipsoid' else 'a'} {body.shape}")]
    slope, drift, change = (
        np.array([values.get(f"{kind}_{x}", 0.0) for x in LEVEL])
        for kind in ("slope", "floor_velocity", "gravity_change")
    )
    if slope.any():
        lines.append(f"The floor slopes by {np.degrees(np.arctan(np.linalg.norm(slope))):.3g}°.")
    if rate := values.get("table_rate"):
        east, north = -drift[1] / rate + 0.0, drift[0] / rate
        lines.append(
            f"The floor turns at {rate:.5g} rad/s, about the point {east:.3g} east and {north:.3g} "
            "north of the origin."
        )
    elif drift.any():
        lines.append(f"The floor moves at a speed of {np.linalg.norm(drift):.4g}.")
    if change.any():
        stated = np.linalg.norm(recipe.names.gravity)
        size = np.linalg.norm(pull := [0, 0, stated] - change)
        lines.append(
            f"Gravity is not as stated: it is {size:.4g}, and "
            f"{np.degrees(np.arccos(pull[2] / size)):.2g}° "
            "off its direction. Check the unit of length, the clock, and up= or gravity=."
        )
    if frictions := [x.replace("_", " ") for x in FRICTIONS if x in values]:
        lines.append(f"It has {' and '.join(frictions)}.")
    if open_ := _undetermined(estimate):
        lines.append(
            f"Warning: the motion does not determine {', '.join(open_)}. Record runs in which the "
            "body tilts and spins in more ways."
        )
    return lines
