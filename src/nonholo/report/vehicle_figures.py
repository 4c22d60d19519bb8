"""The figures of a vehicle. Each function's docstring is its caption."""

import numpy as np
from matplotlib.figure import Figure

from nonholo.discovery.vehicles.pose import SLIP_ANGLE, side_velocities
from nonholo.evaluation.vehicle import VehicleEvaluation
from nonholo.report.recording_figures import DOTS, RECORDED
from nonholo.report.style import COLOURS, LEARNED, panels, symbol

SHARES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.97)


def paths(results: VehicleEvaluation) -> Figure | None:
    """Held-out forecasts from above, each from the dot, beside the textbook's model. They are
    chosen by our own miss, from a good one to nearly the worst. The thin line is the past."""
    if len(results.trials) < 2:
        return None
    plane, names, trials = [*results.vehicle.pose[:2]], results.model.coordinates, results.trials[0]
    future, recorded = trials.prediction.ahead >= 0, trials.measured[..., plane]
    ours, textbook = (x.prediction.q[future][..., plane] for x in results.trials)
    order = np.linalg.norm(ours[-1] - recorded[-1], axis=1).argsort()
    figure, all_axes = panels(len(SHARES), height=2.2)
    for axes, share in zip(all_axes, SHARES, strict=True):
        k = order[int(share * len(order))]
        axes.plot(*recorded[~future, k].T, color="0.72", linewidth=0.8)
        axes.plot(*recorded[future, k].T, **RECORDED)
        axes.plot(*textbook[:, k].T, ":", color=COLOURS[1], label=results.facts.kind)
        axes.plot(*ours[:, k].T, **LEARNED)
        axes.plot(*ours[0, k], "ko", markersize=3)
        axes.set(xlabel=symbol(names[plane[0]]), ylabel=symbol(names[plane[1]]))
        axes.set_title(f"worse than {share:.0%}", fontsize=9)
        axes.set_aspect("equal", "datalim")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def side_slip(results: VehicleEvaluation) -> Figure:
    """The side slip angle against the side acceleration on held-out motion, as smoothed from
    the recording and as the model has it. Within the grey band, the no-slip constraint holds."""
    vehicle, test = results.vehicle, results.held_out.test
    speed, turn, recorded, learned = side_velocities(results.recipe, test.q, test.qdot)
    moving = np.abs(speed) > 0.3 * vehicle.usual[0]
    figure, (axes,) = panels(1, height=2.6)
    axes.axhspan(-np.degrees(SLIP_ANGLE), np.degrees(SLIP_ANGLE), color="0.93", zorder=0)
    for slip, colour, label in ((recorded, "0.6", "recorded"), (learned, COLOURS[0], "learned")):
        angle = np.degrees(np.arctan2(slip, np.abs(speed)))
        axes.plot((speed * turn)[moving], angle[moving], color=colour, label=label, **DOTS)
    axes.set(xlabel="side acceleration", ylabel="side slip (°)")
    figure.legend(loc="outside upper center", ncols=2, markerscale=4)
    return figure
