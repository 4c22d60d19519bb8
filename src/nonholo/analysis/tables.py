"""The table of metrics that the terminal and the report share."""

from typing import NamedTuple

from nonholo.analysis import paper
from nonholo.analysis.evaluation import Evaluation

LABELS = {
    "force_error": "Force error",
    "energy_error_percent": "Energy error, %",
    "acceleration_error": "Acceleration error",
    "test_loss": "Test loss, as in the LNN tutorial",
    "forecast_error": "Median forecast error",
    "energy_drift_percent": "Drift of the true energy, %",
    "true_constraint_deviation": "True constraint deviation",
    "learned_constraint_deviation": "Learned constraint deviation",
    "rollout_error": "Rollout error at the horizon",
    "lyapunov_exponent": "Error growth exponent, 1/s",
    "characteristic_time": "Characteristic time, s",
    "val_loss": "Validation loss",
    "steps": "Steps",
    "train_seconds": "Training time",
}
HAMILTONIAN_ONLY = ["force_error", "energy_error_percent"]
LAGRANGIAN_ONLY = ["test_loss", "forecast_error", "energy_drift_percent"]
CONSTRAINED_ONLY = ["force_error", "true_constraint_deviation", "learned_constraint_deviation"]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def duration(seconds: float) -> str:
    if seconds < 180:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0.01 <= abs(value) < 1000 or value == 0 else f"{value:.2e}"
    return "n/a" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _cell(key: str, value: object) -> str:
    return duration(value) if key == "train_seconds" and isinstance(value, float) else number(value)


def metrics_table(evaluation: Evaluation) -> Table:
    settings = evaluation.settings
    data = f"noise {settings.noise.sigma:g}" if settings.noise.sigma else "clean data"
    title = f"{settings.system.name}, {data}, {settings.model.family}, seed {settings.seed}"
    lagrangian = evaluation.is_lagrangian
    hidden = list(HAMILTONIAN_ONLY if lagrangian else LAGRANGIAN_ONLY)
    hidden += [] if evaluation.model.n_constraints else CONSTRAINED_ONLY
    keys = [key for key in LABELS if key not in hidden]
    rows = [[LABELS[key], _cell(key, evaluation.metrics[key])] for key in keys]
    published = None if lagrangian else paper.published(settings)
    if published is None:
        return Table(title, ["Metric", "This run"], rows, evaluation.notes())
    theirs = published._asdict() | {"train_seconds": published.hours * 3600}
    for key, row in zip(keys, rows, strict=True):
        row.append(_cell(key, theirs[key]) if key in theirs else "")
    notes = [*evaluation.notes(), paper.caveat(settings)]
    return Table(title, ["Metric", "This run", "Paper"], rows, notes)
