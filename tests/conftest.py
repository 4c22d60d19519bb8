import pytest
import torch
from hypothesis import settings

from nonholo.discovery import vehicle
from tests.support import quick_train, shared_run, train

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
vehicle.SEARCH_WINDOWS = 120  # plenty for the simulated vehicles, and far quicker


@pytest.fixture(scope="session")
def particle_run(tmp_path_factory):
    """A short, noisy run with the default model. Tests that change it work on a copy."""
    arguments = "system=particle", "noise=on", "trainer.max_steps=1500"
    return shared_run(tmp_path_factory, "particle", lambda folder: train(folder, *arguments))


@pytest.fixture(scope="session")
def disk_run(tmp_path_factory):
    arguments = "system=disk", "model=mechanical", "trainer.max_steps=600"
    return shared_run(tmp_path_factory, "disk", lambda folder: quick_train(folder, *arguments))[0]
