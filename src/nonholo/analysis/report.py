"""The results of one run, as files."""

from omegaconf import OmegaConf

from nonholo.analysis.animation import animate
from nonholo.analysis.evaluation import Evaluation
from nonholo.analysis.figures import draw_figures
from nonholo.analysis.pages import render
from nonholo.analysis.style import Picture
from nonholo.analysis.tables import metrics_table
from nonholo.storage.files import write_atomically, write_json
from nonholo.storage.run_folder import RunFolder


def write_results(evaluation: Evaluation, folder: RunFolder) -> list[Picture]:
    """metrics.json, the figures and report.html."""
    write_json(folder.metrics, evaluation.metrics)
    pictures = draw_figures(evaluation)
    for picture in pictures:
        write_atomically(folder.figures / f"{picture.name}.png", picture.png)
        write_atomically(folder.figures / f"{picture.name}.pdf", picture.pdf)
    if animation := animate(evaluation):
        write_atomically(folder.figures / "animation.svg", animation)
    page = render(
        "report.html.jinja",
        table=metrics_table(evaluation),
        pictures=pictures,
        animation=animation,
        findings=evaluation.findings(),
        model=evaluation.model,
        horizon=evaluation.metrics["horizon"],
        test_samples=len(evaluation.test.q),
        configuration=OmegaConf.to_yaml(evaluation.settings.plain()),
    )
    write_atomically(folder.report, page)
    return pictures
