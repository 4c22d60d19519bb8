"""The data and the choices of a run on a recording."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonholo.analysis.held_out import HeldOut
from nonholo.data.preparing import MassMatrix, pooled, prepare, velocity_noise, with_momenta
from nonholo.data.reading.reader import find_files, read_files
from nonholo.data.recording import Recording
from nonholo.data.samples import Layout, Samples
from nonholo.data.splitting import MOST_TRAINING_SAMPLES, Split, far_apart, hold_out
from nonholo.errors import InputError
from nonholo.models.constraint_count import gather_evidence, with_rows
from nonholo.models.families import LearnedModel
from nonholo.optim.guide import Resmoother
from nonholo.settings import RecordingSettings, Settings
from nonholo.systems import KnownSystem
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.memory import require_memory

MOST_VALIDATION_SAMPLES = 3000
EVIDENCE_SAMPLES = 5000


def read_source(settings: Settings, own: RecordingSettings) -> "RecordingSource":
    if own.path is None:
        raise InputError("system=recording needs its file: add system.path=FILE.")
    recording = read_files(find_files(own.path), own)
    system = own.model_copy(update=recording.origin)
    return RecordingSource(settings.model_copy(update={"system": system}), recording)


def held_out_from(settings: RecordingSettings, model: LearnedModel, old: HeldOut) -> HeldOut:
    """`old`, with all of a new recording as its test motion."""
    n = len(model.coordinates)
    names = settings.coordinates or list(model.coordinates)
    if len(names) != n or len(settings.inputs) != len(model.inputs):
        raise InputError(
            f"The model has the columns {', '.join(model.coordinates + model.inputs)}: expected as "
            "many from the new recording."
        )
    angles = [name for name, is_angle in zip(names, model.layout.is_angle, strict=True) if is_angle]
    columns = {"coordinates": names, "angles": angles}
    recording = read_files(find_files(settings.path or []), settings.model_copy(update=columns))
    for name, before in zip(recording.kept_units, old.kept_units, strict=True):
        if (new := recording.units[name]) and before and new != before:
            raise InputError(
                f"The new recording has '{name}' in {new}, but the model in {before}. Convert it."
            )
    prepared = prepare(recording, model.form, constant_mass(settings.mass, n))
    return old.tested_on(recording, prepared)


class RecordingSource:
    system: KnownSystem | None = None

    def __init__(
        self, settings: Settings, recording: Recording, mass: MassMatrix | None = None
    ) -> None:
        own = settings.system
        assert isinstance(own, RecordingSettings)
        n = len(recording.coordinates)
        names = tuple(recording.coordinates), tuple(recording.angles)
        unconstrained = Layout(*names, 0, tuple(recording.inputs))
        mass = mass or constant_mass(own.mass, n)
        has_momenta = (mass is not None or "p" in recording.quantities) and not recording.inputs
        self.settings = settings = settings.with_family("p" if has_momenta else "qdot")
        if recording.inputs and settings.model.form == "p":
            raise InputError(
                f"model={settings.model.family} takes no inputs. Use model=lagrangian."
            )
        if mass is not None and settings.model.form == "qdot":
            if own.mass is None or settings.model.family == "lnn":
                raise InputError(
                    "With inputs, friction or a Lagrangian model, mass must be constant and the "
                    "model lagrangian. Give numbers for it, or leave it out."
                )
            fixed, mass = mass(torch.zeros(n)).tolist(), None
            unconstrained = replace(unconstrained, mass=fixed)
        if mass is not None and "p" in recording.quantities:
            raise InputError("mass would be ignored: the recording has momenta. Leave it out.")
        if own.constraints != "auto" and own.constraints >= n:
            raise InputError(
                f"constraints={own.constraints}: expected fewer than the {n} coordinates."
            )
        require_memory(settings, n, MOST_TRAINING_SAMPLES)
        plain = prepare(recording, settings.model.form if mass is None else "qdot")
        prepared = plain if mass is None else plain.with_momenta(mass)
        split = hold_out(prepared)
        self._sets = _, validation = _pooled_sets(split)
        if settings.trainer.world_size > len(validation):
            raise InputError(
                f"{settings.trainer.world_size} devices cannot share {len(validation)} samples."
            )
        first, rest, independent = far_apart(split, prepared.paths)
        fitted, checked = (pooled(x, EVIDENCE_SAMPLES) for x in (first, rest))
        noise = velocity_noise(prepared, measured="qdot" in recording.quantities)
        evidence = gather_evidence(unconstrained, fitted, checked, independent, noise)
        count = None if own.constraints == "auto" else own.constraints
        self.layout = with_rows(unconstrained, evidence, count)
        self.smoothed = bool(prepared.spacings)
        self._held_out = HeldOut.of(recording, prepared, split, validation, evidence)
        self._mass = mass
        self._resmoother = None
        if own.resmooth and not {"qdot", "p"} & {*recording.quantities}:
            self._resmoother = Resmoother(settings, self.layout, hold_out(plain), prepared.spacings)

    def learn_guide(self) -> dict[str, Tensor]:
        return {} if self._resmoother is None else self._resmoother.learn_guide()

    def data(self, guide: dict[str, Tensor]) -> SamplesDataModule:
        train, validation = self._sets
        if guide and self._resmoother is not None:
            train, validation = _pooled_sets(self._resmoother.guided(guide))
            if self._mass is not None:
                train, validation = (with_momenta(x, self._mass) for x in (train, validation))
        return SamplesDataModule(train, validation, self.settings)

    def reference(self) -> HeldOut:
        return self._held_out

    def understood(self) -> str:
        friction = {
            "auto": ", with friction if the data show any",
            True: ", with friction",
            False: "",
        }
        model = f"Model: {self.settings.model.family}{friction[self.settings.model.friction]}."
        count = self._held_out.count_sentences(self.layout.n_constraints)
        return "\n".join([*self._held_out.description, *count, model])


def _pooled_sets(split: Split) -> tuple[Samples, Samples]:
    train = pooled(split.train, MOST_TRAINING_SAMPLES)
    return train, pooled(split.validation, MOST_VALIDATION_SAMPLES)


def constant_mass(values: Any, n: int) -> MassMatrix | None:
    """From one mass, a diagonal, or a whole matrix."""
    if values is None:
        return None
    try:
        given = np.array(values, float)
        matrix = torch.from_numpy(given if given.ndim == 2 else np.diag(np.broadcast_to(given, n)))
    except ValueError:
        matrix = torch.empty(0, 0)
    if (
        matrix.shape != (n, n)
        or not torch.allclose(matrix, matrix.T, atol=0)
        or torch.linalg.cholesky_ex(matrix).info
    ):
        raise InputError(
            f"mass={values} is not valid: expected {n} positive masses, or a symmetric, positive "
            f"definite {n} × {n} matrix."
        )

    def mass(q: Tensor) -> Tensor:
        return matrix.expand(*q.shape, n)

    return mass
