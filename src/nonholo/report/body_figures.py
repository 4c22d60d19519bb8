"""A rigid body, drawn and animated. A figure's docstring is its caption."""

from typing import Any

import numpy as np
import scipy  # whose parts are slow to import, and load on first use
from matplotlib.figure import Figure

from nonholo.components.orientation import level_axes
from nonholo.evaluation.body import RigidBody
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.report.animation import side_by_side
from nonholo.report.style import COLOURS, PAGE_WIDTH

CAMERA = [25, 65]  # degrees, about the vertical and then about the right


def _middle(body: RigidBody) -> np.ndarray:
    """The centre of mass. That of a pivoted body is only known to lie in this direction."""
    if body.kind == "pivoted" and body.centre_of_mass is not None:
        pivot = np.zeros(3) if body.pivot is None else body.pivot
        return np.asarray(pivot + np.linalg.eigvalsh(body.inertia)[-1] / 2 * body.centre_of_mass)
    return np.zeros(3) if body.centre_of_mass is None else body.centre_of_mass


def surface(body: RigidBody, longitudes: int, latitudes: int) -> np.ndarray:
    """(longitudes, latitudes, 3). Where no shape shows, it is an ellipsoid of the same inertia."""
    around, above = np.meshgrid(
        np.linspace(0, 2 * np.pi, longitudes),
        np.linspace(-np.pi / 2, np.pi / 2, latitudes),
        indexing="ij",
    )
    sphere = np.stack(
        [np.cos(above) * np.cos(around), np.cos(above) * np.sin(around), np.sin(above)], -1
    )
    if body.shape is None or body.shape_axes is None:
        moments, axes = np.linalg.eigh(body.inertia)
        sizes = np.sqrt((moments.sum() - 2 * moments).clip(0.01 * moments[-1]) / moments[-1])
        scale = (
            moments[-1] / 4 if body.kind == "pivoted" else 3 * np.linalg.norm(_middle(body)) or 1.0
        )
        return np.asarray(_middle(body) + scale * sizes * sphere @ axes.T)
    first, *others = body.sizes.values()
    if body.shape == "torus":
        ring = sphere * [1, 1, 0] / np.cos(above)[..., None]
        own = ring * (first + others[0] * np.cos(2 * above))[..., None]
        own[..., 2] = others[0] * np.sin(2 * above)
    else:
        own = sphere * ([first, first, 0] if body.shape == "disk" else [first, *others])
    return np.asarray(body.shape_centre + own @ body.shape_axes.T)


def body(results: RecordingEvaluation) -> Figure | None:
    """The body from two sides, in the tracked frame, with its principal axes. Each is labelled with
    its moment. Only a rolling body shows its shape; any other is drawn as an ellipsoid of no
    particular size."""
    if (found := RigidBody.of(results.recipe)) is None:
        return None
    figure = Figure(figsize=(PAGE_WIDTH, 3.4), layout="constrained")
    skin = surface(found, 37, 19)
    middle = _middle(found)
    moments, directions = np.linalg.eigh(found.inertia)
    origin = found.pivot if found.pivot is not None else middle
    points = {"centre of mass": (middle, "ko"), "tracked point": (np.zeros(3), "k+")}
    points |= {"pivot": (origin, "k^")} if found.pivot is not None else {}
    reach = np.abs((skin - origin) @ directions).max((0, 1))
    for place, (above, around) in enumerate(((25, -60), (65, 30)), 1):
        axes: Any = figure.add_subplot(1, 2, place, projection="3d", elev=above, azim=around)
        axes.plot_wireframe(*skin.T, color="0.75", linewidth=0.4, rstride=2, cstride=2)
        for moment, direction, size, colour in zip(
            moments, directions.T, reach, COLOURS, strict=False
        ):
            ends = origin + np.outer([-1, 1], direction) * (size + 0.3 * reach.max())
            axes.plot(*ends.T, color=colour, linewidth=1.6, label=f"moment {moment:.4g}")
        for label, (point, style) in points.items():
            axes.plot(*point[:, None], style, markersize=5, label=label)
        axes.set(aspect="equal", xlabel="$x$", ylabel="$y$", zlabel="$z$")
        axes.locator_params(nbins=3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def animate_body(results: RecordingEvaluation) -> str | None:
    """The held-out forecast whose error is the median, beside the recording."""
    if (found := RigidBody.of(results.recipe)) is None or (forecasts := results.forecasts) is None:
        return None
    names = results.model.layout.names
    errors = forecasts.errors(forecasts.learned, results.coordinate_units)[-1]
    typical, skin = errors.argsort()[(len(errors) - 1) // 2], surface(found, 25, 13)
    # One line: the equator, and then four meridians from pole to pole.
    meridians = (skin[k, ::way] for k, way in zip((6, 12, 18, 0), (-1, 1, -1, 1), strict=True))
    outline = np.concatenate([skin[:, 6], skin[0, 6:], *meridians])
    rotation = scipy.spatial.transform.Rotation
    right_and_up = rotation.from_euler("ZX", CAMERA, degrees=True).as_matrix()[:, :2]
    view, frames = level_axes(names.gravity).T @ right_and_up, {}
    for title, q in (("recorded", forecasts.recorded), ("forecast", forecasts.learned)):
        if not np.isfinite(q := q[:, typical]).all():
            return None
        turns = rotation.from_quat(q[:, names.quaternion]).as_matrix()
        places = q[:, None, names.position] if names.position else 0
        frames[title] = (places + outline @ turns.mT) @ view
    return side_by_side(frames, float(forecasts.t[-1]), joints=False)
