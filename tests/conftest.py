import gc
import os
from unittest import mock

import pandas as pd
import pytest
import torch
from hypothesis import settings

import nonholo
from tests.support import draft_figures, final_figures, quick_train, shared_run, train

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers inherit it, and each has one core

# What each of the two workers does first. One alone then starts the server of `tests.processes`,
# and one alone fits the models of `tests.lab`.
LONG_FILES = (
    ["devices", "sweeps", "resume", "symmetries", "tyres", "bodies", "robots"],
    ["package", "vehicles", "recordings", "lagrangian_models", "bands", "formula", "physics"],
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker is given one half, and short tests at the ends let the two finish together."""
    first, second = (
        [x for name in names for x in items if x.path.stem == f"test_{name}"]
        for names in LONG_FILES
    )
    long = {*first, *second}
    short, room = [x for x in items if x not in long], max(0, len(items) // 2 - len(first))
    items[:] = *first, *short[:room], *second, *short[room:]


def pytest_collection_finish():
    gc.freeze()  # so that no collection walks through all of torch, SymPy and Lightning again


@pytest.fixture(scope="session", autouse=True)
def drafts():
    with draft_figures():
        yield


@pytest.fixture(scope="session")
def particle_run(tmp_path_factory):
    """A short, noisy run with the default model. Tests that change it work on a copy."""
    arguments = "system=particle", "noise=on", "trainer.max_steps=1500"
    with final_figures():
        return shared_run(tmp_path_factory, "particle", lambda folder: train(folder, *arguments))


@pytest.fixture(scope="session")
def disk_run(tmp_path_factory):
    arguments = "system=disk", "model=mechanical", "trainer.max_steps=600"
    return shared_run(tmp_path_factory, "disk", lambda folder: quick_train(folder, *arguments))[0]


@pytest.fixture
def read(tmp_path):
    """Saves lines or a DataFrame as a CSV, and reads that."""

    def read_content(content, **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False).splitlines()
        (file := tmp_path / "export.csv").write_text("\n".join(content), encoding="utf-8")
        return nonholo.read(file, **options)

    return read_content


@pytest.fixture(scope="module")
def few_windows():
    """A vehicle's last fit and its scoring are then quicker, with wider errors."""
    with (
        mock.patch("nonholo.evaluation.vehicle.SCORED_WINDOWS", 40),
        mock.patch("nonholo.discovery.vehicles.drives.MOST_WINDOWS", 450),
    ):
        yield
