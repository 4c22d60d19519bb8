"""summary.csv, the ranked table and summary.html of a sweep."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from nonholo.evaluation.sweep import Group, Job, label, measure, rank
from nonholo.report.pages import render
from nonholo.report.style import COLOURS, Picture, literal, panels, paper_style, picture
from nonholo.report.tables import LABELS, Table, number
from nonholo.storage.files import write_atomically, write_csv

MEASURES = {
    "val_error": "the relative error of the vector field",
    "val_acceleration_error": "the relative error of the acceleration",
}
TEST_ERRORS = ["force_error", "energy_error_percent", "acceleration_error"]
LINE_STYLES = ["-", "--", ":", "-."]
Ranking = dict[str, list[Group]]


def write_summary(folder: Path, jobs: list[Job]) -> Table:
    ranking = rank(jobs)
    _write_csv(folder / "summary.csv", ranking, list(jobs[0].varied))
    table = _table(ranking, jobs)
    with paper_style():
        pictures = [_curves(data, groups) for data, groups in ranking.items()]
    drawn = [each for each in pictures if each is not None]
    write_atomically(
        folder / "summary.html", render("page.html.jinja", table=table, pictures=drawn)
    )
    return table


def _write_csv(path: Path, ranking: Ranking, varied: list[str]) -> None:
    keys = [*MEASURES, *LABELS]
    rows = [
        [
            job.number,
            place if job.metrics else None,
            job.status.state,
            *job.varied.values(),
            *(job.metrics.get(key) for key in keys),
            job.folder.name,
            job.status.message,
        ]
        for groups in ranking.values()
        for place, group in enumerate(groups, 1)
        for job in group.jobs
    ]
    write_csv(path, ["job", "rank", "status", *varied, *keys, "folder", "message"], rows)


def _cell(group: Group, key: str) -> str:
    mean, spread = group.mean_and_spread(key)
    return number(mean) if spread is None else f"{number(mean)} ± {spread:.1e}"


def _table(ranking: Ranking, jobs: list[Job]) -> Table:
    shown = {measure(jobs): "Validation error"}
    shown |= {key: LABELS[key] for key in TEST_ERRORS if any(job.metrics.get(key) for job in jobs)}
    rows = [
        [
            str(place) if group.finished else "-",
            f"{data} {label(group.choices)}".strip() or "defaults",
            f"{len(group.finished)} of {len(group.jobs)}",
            *(_cell(group, key) for key in shown),
        ]
        for data, groups in ranking.items()
        for place, group in enumerate(groups, 1)
    ]
    failed = [job for job in jobs if job.status.state != "ok"]
    notes = [
        f"Ranked within each data set by {MEASURES[measure(jobs)]} on the validation "
        "samples. Entries are the mean ± the standard deviation over the seeds.",
        *(
            f"Job {job.number} ({label(job.varied)}): {job.status.state}. {job.status.message}"
            for job in failed
        ),
    ]
    title = f"Sweep: {len(jobs) - len(failed)} of {len(jobs)} jobs finished"
    return Table(title, ["Rank", "Settings", "Finished", *shown.values()], rows, notes)


def _curves(data: str, groups: list[Group]) -> Picture | None:
    shown = groups[: len(COLOURS) * len(LINE_STYLES)]
    figure, (axes,) = panels(1, height=3.2 + 0.11 * len(shown))
    figure.set_figwidth(7)
    for index, group in enumerate(shown):
        style, colour = divmod(index, len(COLOURS))
        _draw_group(axes, group, COLOURS[colour], LINE_STYLES[style])
    if not axes.lines:
        return None
    axes.set(xlabel="step", ylabel="validation loss", yscale="log", title=literal(data))
    figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    caption = (
        f"Validation loss of the best {len(shown)} settings, in the order of their rank: the "
        "geometric mean over the seeds, and a band from the lowest to the highest. Curves of "
        "different losses or model families do not compare; the ranking does."
    )
    return picture("loss_curves", caption, figure)


def _draw_group(axes: Axes, group: Group, colour: str, style: str) -> None:
    histories = [history for job in group.finished or group.jobs if (history := job.history())]
    if not histories:
        return
    steps = sorted({entry["step"] for history in histories for entry in history})
    curves = [np.array([(e["step"], e["val/loss"]) for e in history]).T for history in histories]
    logs = np.array([np.interp(steps, at, np.log(loss + 1e-300)) for at, loss in curves])
    name = literal(label(group.choices) or "defaults") + ("" if group.finished else " (failed)")
    axes.plot(steps, np.exp(logs.mean(0)), style, color=colour, label=name)
    axes.fill_between(
        steps, np.exp(logs.min(0)), np.exp(logs.max(0)), color=colour, alpha=0.15, lw=0
    )
