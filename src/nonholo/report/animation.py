"""The model's motion beside the true one, as an SVG that animates itself without a script."""

from typing import Any

import numpy as np

from nonholo.report.pages import render
from nonholo.report.style import COLOURS

PANEL = 300  # pixels
MARGIN = 20


def animate(evaluation: Any) -> str | None:
    """Of a known system's evaluation. None unless the system can draw itself."""
    if evaluation.system is None:
        return None
    rollouts = (evaluation.reference.rollout, evaluation.rollout)
    drawings = [evaluation.system.drawing(rollout.states.q) for rollout in rollouts]
    if drawings[0] is None or drawings[1] is None:
        return None
    points = np.stack([drawings[0].numpy(), drawings[1].numpy()])
    points = points[:, np.isfinite(points).all((0, 2, 3))]
    if points.shape[1] < 2:
        return None
    seconds = float(evaluation.rollout.t[points.shape[1] - 1])
    return side_by_side({"true": points[0], "learned": points[1]}, seconds, joints=True)


def side_by_side(lines: dict[str, np.ndarray], seconds: float, joints: bool) -> str:
    """Each title has a line (frames, points, 2). With `joints`, its points are marked."""
    points = np.stack([*lines.values()]) * [1, -1]  # SVG's y points down
    low, high = points.min((0, 1, 2)), points.max((0, 1, 2))
    points = PANEL / 2 + (points - (low + high) / 2) * (PANEL - 2 * MARGIN) / (high - low).max()

    def text(line: np.ndarray) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in line)

    panels = [
        {
            "title": title,
            "colour": colour,
            "frames": [*map(text, frames)],
            "trace": text(frames[:, -1]),
        }
        for title, colour, frames in zip(lines, ("#555", COLOURS[0]), points, strict=True)
    ]
    return render("animation.svg.jinja", panels=panels, size=PANEL, seconds=seconds, joints=joints)
