"""From a run folder or a file to the model that users hold."""

import os
from pathlib import Path
from typing import Any

from nonholo.api.model import Model
from nonholo.api.with_states import ModelWithStates
from nonholo.arrays import gradients
from nonholo.errors import InputError
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder


@gradients()
def load(path: str | os.PathLike[str], device: Any = "cpu") -> Model:
    """The best model of a run folder, or the model in a checkpoint file. No code in it is run."""
    path = Path(path).expanduser()
    if device != "cpu":
        import torch

        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"device={device!r} cannot be used here ({error}). Try 'cpu'."
            ) from None
    file = path if path.is_file() else RunFolder(path).require_best()
    checkpoint = Checkpoint.read(file)
    return (ModelWithStates if checkpoint.layout.n_states else Model)(checkpoint, file, device)
