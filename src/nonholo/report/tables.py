"""The table of metrics that the terminal and the report share."""

from typing import NamedTuple

from nonholo.evaluation import paper
from nonholo.evaluation.results import Results
from nonholo.settings import SystemSettings

LABELS = {
    "force_error": "Force error",
    "energy_error_percent": "Energy error, %",
    "acceleration_error": "Acceleration error",
    "error_beyond_noise": "The same, beyond the noise",
    "test_loss": "Test loss, as in the LNN tutorial",
    "forecast_error": "Median forecast error",
    "baseline_error": "The same at constant velocity",
    "held_value_error": "The same if the last value held",
    "position_error": "RMS error of the position",
    "textbook_position_error": "The same for the textbook's model",
    "heading_error": "RMS error of the heading, °",
    "textbook_heading_error": "The same for the textbook's model",
    "horizon": "Horizon, s",
    "momentum_rate_error": "Error of the momenta's rates",
    "n_constraints": "Constraints",
    "constraint_residual": "Constraint residual",
    "energy_drift_percent": "Drift of the true energy, %",
    "true_constraint_deviation": "True constraint deviation",
    "learned_constraint_deviation": "Learned constraint deviation",
    "rollout_error": "Rollout error at the horizon",
    "held_true_constraint_deviation": "Held: true constraint deviation",
    "held_learned_constraint_deviation": "Held: learned constraint deviation",
    "held_rollout_error": "Held: rollout error",
    "lyapunov_exponent": "Error growth exponent, 1/s",
    "characteristic_time": "Characteristic time, s",
    "val_loss": "Validation loss",
    "steps": "Steps",
    "best_step": "Step of the kept model",
    "train_seconds": "Training time",
}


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


def metrics_table(evaluation: Results) -> Table:
    settings = evaluation.settings
    data = [f"noise {settings.noise.sigma:g}" if settings.noise.sigma else "clean data"]
    parts = [settings.system.name, *data * isinstance(settings.system, SystemSettings)]
    title = ", ".join([*parts, settings.model.family, f"seed {settings.seed}"])
    keys = evaluation.shown_metrics()
    if not settings.model.has_networks:
        keys = [key for key in keys if key not in ("val_loss", "best_step", "steps")]
    rows = [[LABELS[key], _cell(key, evaluation.metrics[key])] for key in keys]
    published = None if evaluation.is_lagrangian else paper.published(settings)
    if published is None:
        return Table(title, ["Metric", "This run"], rows, evaluation.notes())
    theirs = published._asdict() | {"train_seconds": published.hours * 3600}
    for key, row in zip(keys, rows, strict=True):
        row.append(_cell(key, theirs[key]) if key in theirs else "")
    notes = [*evaluation.notes(), paper.caveat(settings)]
    return Table(title, ["Metric", "This run", "Paper"], rows, notes)
