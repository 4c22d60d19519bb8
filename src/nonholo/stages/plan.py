"""What discovery decided. The run folder keeps it, so that a resumed run does not decide again."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from nonholo.data.samples import Samples
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.held_out import HeldOut
from nonholo.models.layout import Layout
from nonholo.settings import Settings
from nonholo.storage.archive import expecting_whole, read_archive, write_archive
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from nonholo.evaluation.reference import Reference


class Training(NamedTuple):
    """The networks' samples, as tensors. If they were `smoothed`, even the validation is noisy."""

    train: Samples
    validation: Samples
    noise: Estimate | None = None
    smoothed: bool = False


@dataclass(frozen=True)
class Plan:
    """A `formula`, networks to train, or both. `reference` is what the result is scored against."""

    settings: Settings
    layout: Layout
    reference: "Reference | HeldOut"
    formula: Checkpoint | None = None
    training: Training | None = None

    def keep(self, folder: RunFolder) -> None:
        if not folder.reference.exists():
            self.reference.write(folder.reference)
        if self.formula is not None:
            self.formula.write(folder.formula if self.training else folder.last)
        if self.training and isinstance(self.reference, HeldOut) and not folder.samples.exists():
            train, validation, noise, _ = self.training
            sets = {
                "train": train.in_torch().arrays(),
                "validation": validation.in_torch().arrays(),
            }
            write_archive(
                folder.samples,
                "samples",
                sets | {"layout": asdict(self.layout), "estimate": noise and noise.plain()},
            )

    def with_stored(self, folder: RunFolder, last: Checkpoint | None) -> Self:
        """With all that the folder holds in place of its own."""
        plan = self
        if folder.formula.exists():
            plan = replace(plan, formula=Checkpoint.read(folder.formula))
        if last is not None and plan.training is None:
            return replace(plan, layout=last.layout, formula=replace(last, settings=plan.settings))
        assert plan.training is not None
        if last is not None:
            layout = replace(last.layout, form=plan.layout.form)
            plan = replace(
                plan, layout=layout, training=plan.training._replace(noise=last.estimate)
            )
        if not folder.samples.exists():  # format 1 kept none
            return plan
        contents = read_archive(folder.samples, "samples")
        with expecting_whole(folder.samples):
            train, validation = (Samples(**contents[name]) for name in ("train", "validation"))
            noise = contents["estimate"] and Estimate.from_plain(contents["estimate"])
            training = Training(
                train, validation, noise, self.training is not None and self.training.smoothed
            )
            return replace(plan, layout=Layout(**contents["layout"]), training=training)
