"""The results of one run, as files."""

from pathlib import Path

from nonholo.evaluation.forecasts import Forecasts
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Results
from nonholo.report.animation import animate
from nonholo.report.body_figures import animate_body
from nonholo.report.coefficients import Coefficients
from nonholo.report.figures import draw_figures
from nonholo.report.mathml import as_mathml
from nonholo.report.pages import render
from nonholo.report.style import Picture
from nonholo.report.tables import metrics_table
from nonholo.storage.files import write_atomically, write_csv, write_json
from nonholo.storage.run_folder import RunFolder


def write_results(results: Results, folder: RunFolder) -> list[Picture]:
    """metrics.json, the figures, report.html, and a recording's forecast.csv."""
    write_json(folder.metrics, results.metrics)
    pictures, names = draw_figures(results), results.model.coordinates
    for picture in pictures:
        write_atomically(folder.figures / f"{picture.name}.png", picture.png)
        write_atomically(folder.figures / f"{picture.name}.pdf", picture.pdf)
    animation = (
        animate_body(results) if isinstance(results, RecordingEvaluation) else animate(results)
    )
    if animation:
        write_atomically(folder.figures / "animation.svg", animation)
    if isinstance(results, RecordingEvaluation) and results.forecasts is not None:
        _write_forecasts(folder.forecast, results.forecasts, names)
    spellings = results.model.spellings
    page = render(
        "report.html.jinja",
        table=metrics_table(results),
        pictures=pictures,
        animation=animation,
        findings=results.findings(),
        formulas=[(as_mathml(x, spellings), x.error) for x in results.formulas],
        forces=[as_mathml(x, spellings) for x in results.further_formulas],
        coefficients=Coefficients.of(results.model, results.estimate)
        if results.shows_coefficients
        else None,
        introduction=results.introduction(),
        configuration=results.settings.without_folders().as_yaml(),
    )
    write_atomically(folder.report, page)
    return pictures


def _write_forecasts(path: Path, forecasts: Forecasts, names: tuple[str, ...]) -> None:
    header = ["forecast", "run", "t", "horizon", *names, *(f"{name}_recorded" for name in names)]
    rows = (
        [
            start,
            run,
            round(float(forecasts.began[start]) + ahead, 9),
            round(ahead, 9),
            *forecasts.learned[index, start].tolist(),
            *forecasts.recorded[index, start].tolist(),
        ]
        for start, run in enumerate(forecasts.run)
        for index, ahead in enumerate(forecasts.t.tolist())
    )
    write_csv(path, header, rows)
