import pytest
import torch
from hypothesis import settings

from tests.support import SMALL, train

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def particle_run(tmp_path_factory):
    """A short, noisy run with the default model. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("runs") / "particle"
    outcome = train(folder, "system=particle", "noise=on", "trainer.max_steps=1500")
    assert outcome.status == 0, outcome.err
    return folder, outcome


@pytest.fixture(scope="session")
def disk_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "disk"
    outcome = train(folder, "system=disk", "model=mechanical", "trainer.max_steps=600", *SMALL)
    assert outcome.status == 0, outcome.err
    return folder
