"""Self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from omegaconf import OmegaConf

from nonholo.analysis.evaluation import Evaluation
from nonholo.analysis.figures import draw_figures
from nonholo.analysis.style import Picture
from nonholo.analysis.tables import metrics_table
from nonholo.storage.files import write_atomically, write_json
from nonholo.storage.run_folder import RunFolder


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nonholo.analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    write_atomically(path, environment.get_template(template).render(**values))


def write_results(evaluation: Evaluation, folder: RunFolder) -> list[Picture]:
    """metrics.json, the figures and report.html."""
    write_json(folder.metrics, evaluation.metrics)
    pictures = draw_figures(evaluation)
    for picture in pictures:
        write_atomically(folder.figures / f"{picture.name}.png", picture.png)
        write_atomically(folder.figures / f"{picture.name}.pdf", picture.pdf)
    write_page(
        folder.report,
        "report.html.jinja",
        table=metrics_table(evaluation),
        pictures=pictures,
        findings=evaluation.findings(),
        model=evaluation.model,
        horizon=evaluation.metrics["horizon"],
        test_samples=len(evaluation.test.q),
        configuration=OmegaConf.to_yaml(evaluation.settings.plain()),
    )
    return pictures
