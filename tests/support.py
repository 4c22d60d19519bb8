"""Ways for tests to reach the product as a user does."""

import contextlib
import io
import json
import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from filelock import FileLock
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from nonholo.cli import evaluate as evaluate_cli
from nonholo.cli import train as train_cli
from nonholo.cli.hydra_setup import compose_settings as settings_for
from nonholo.cli.hydra_setup import known_system
from nonholo.data.sampling import draw_points, observe
from nonholo.data.streams import Stream
from nonholo.networks.learning.learner import Learner
from nonholo.stages.system_task import layout_of
from nonholo.storage.checkpoint import Checkpoint
from nonholo.training.fitting import first_checkpoint

ROOT = Path(__file__).parents[1]
BRIEF = "system.horizon=0.01", "conclusions=false"  # for a test that looks at neither
SMALL = (
    "system.samples.train=2000",
    "system.samples.validation=400",
    "system.samples.test=400",
    *BRIEF,
)
SAVE_FIGURE, LAY_OUT = Figure.savefig, ConstrainedLayoutEngine.execute


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def command(main, *arguments):
    """A command in this process, which saves importing torch each time."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["nonholo", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def without_figures():
    """Drawing takes longer than a short run, so a test that needs no figures may leave them out."""
    return mock.patch("nonholo.report.run_report.draw_figures", lambda results: [])


@contextlib.contextmanager
def draft_figures():
    """Every line and text is still rendered, but coarsely, with no layout, and the PDF is empty.

    That takes a fifth of the time, and is how tests draw outside of `final_figures`.
    """

    def save_draft(figure, file, **options):
        if options.get("format") != "pdf":
            SAVE_FIGURE(figure, file, **options | {"dpi": 40})

    with (
        mock.patch.object(Figure, "savefig", save_draft),
        mock.patch.object(ConstrainedLayoutEngine, "execute", lambda *_: None),
    ):
        yield


@contextlib.contextmanager
def final_figures():
    """As a user gets them. One run of each kind should draw so."""
    with (
        mock.patch.object(Figure, "savefig", SAVE_FIGURE),
        mock.patch.object(ConstrainedLayoutEngine, "execute", LAY_OUT),
    ):
        yield


def train(folder, *arguments, figures=True):
    with contextlib.nullcontext() if figures else without_figures():
        flags_last = sorted([*arguments, f"hydra.run.dir={folder}"], key=lambda x: x[0] == "-")
        return command(train_cli.main, *flags_last)


def shared_run(tmp_path_factory, name, make):
    """A folder, and the outcome of `make(folder)`, which runs once for all of xdist's workers."""
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / f"shared_{name}"
    root.mkdir(exist_ok=True)
    folder, record = root / name, root / "outcome.json"
    with FileLock(root / "making.lock"):
        if not record.exists():
            record.write_text(json.dumps(make(folder)))
    outcome = Outcome(*json.loads(record.read_text()))
    assert outcome.status == 0, outcome.err
    return folder, outcome


def quick_train(folder, *arguments):
    outcome = train(folder, *SMALL, *arguments, figures=False)
    assert outcome.status == 0, outcome.err
    return outcome


def stopping_when(is_due):
    """A SIGTERM from outside would arrive at another step each time."""
    take_steps = Learner.train

    def take_steps_then_stop(learner, batches):
        take_steps(learner, batches)
        if is_due(learner.progress):
            signal.raise_signal(signal.SIGTERM)

    return mock.patch.object(Learner, "train", take_steps_then_stop)


def evaluate(*arguments):
    return command(evaluate_cli.main, *arguments)


def assert_refused(outcome, *phrases):
    assert outcome.status not in (0, None)
    assert outcome.err.startswith("error: "), outcome.err
    assert outcome.err.count("error: ") == 1 and "Traceback" not in outcome.err, outcome.err
    for phrase in phrases:
        assert phrase in outcome.err


def system_for(name, *overrides):
    return known_system(f"system={name}", *overrides)


def samples_of(system, count=200, seed=0, form="p"):
    return observe(system, draw_points(system, count, Stream.TEST.generator(seed)), form)


def started_model(system, samples, *overrides):
    return first_checkpoint(settings_for(*overrides), layout_of(system), samples).networks()


def shaken(model, size=0.1):
    """With no weight left at zero, so that every path through it matters."""
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in model.parameters():
            weight += size * torch.randn(weight.shape, generator=random, dtype=weight.dtype)
    return model


def metrics_of(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads((folder / "metrics.json").read_text(), parse_constant=refuse)


def last_checkpoint(folder):
    return Checkpoint.read(folder / "checkpoints" / "last.ckpt")


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def board_of(folder):
    return EventAccumulator(str(folder / "tensorboard"), {"scalars": 0}).Reload()
