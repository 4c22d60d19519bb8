"""The course of training: the trials of the symmetry search, then the main stage."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from nonholo.errors import DivergedError
from nonholo.models.families import LearnedModel
from nonholo.models.losses import STANDARD_LOSS, TERMS, Loss
from nonholo.models.scaling import Batch
from nonholo.optim.progress import Best, Progress, Record, copy_weights
from nonholo.optim.ranks import Ranks
from nonholo.optim.schedules import Plateau, rate_factor, spent
from nonholo.optim.stepper import Stepper
from nonholo.optim.symmetry_search import TRIAL_SCHEDULE, SymmetrySearch
from nonholo.settings import PlateauSchedule, ScheduleSettings, Settings

VALIDATION_CHUNK = 1024
LARGEST_COUPLING = 0.1


class Learner:
    """`model` stays in float64, and is what gets validated and stored.

    Steps run on a copy in the training precision. Both tables hold scaled samples.
    """

    def __init__(
        self,
        settings: Settings,
        model: LearnedModel,
        progress: Progress,
        optimizer_state: dict[str, Any] | None,
        train: Tensor,
        validation: Tensor,
        ranks: Ranks,
    ) -> None:
        self.settings, self.model, self.progress, self.ranks = settings, model, progress, ranks
        self.loss, self._networks = Loss(settings.loss), model.networks()
        dtype = torch.float32 if settings.trainer.precision == 32 else torch.float64
        self.train_table, self.working = train.to(dtype), copy.deepcopy(model).to(dtype)
        self.validation_count = len(validation)
        self.validation_batches = ranks.part(validation).T.contiguous().split(VALIDATION_CHUNK, 1)
        self.search = SymmetrySearch(model, progress.search, self._network_loss)
        self.stepper: Stepper | None = None
        if optimizer_state is not None:
            self.stepper = self._new_stepper()
            self.stepper.optimizer.load_state_dict(optimizer_state)

    @property
    def share(self) -> float:
        return spent(self.settings, self.progress.step, self.progress.seconds)

    @property
    def finished(self) -> bool:
        """Whether the last step has been taken and validated."""
        return self._out_of_work() and self.progress.validated_step == self.progress.step

    def steps_to_validation(self) -> range:
        """Empty where the present step is itself still to be validated."""
        progress, every = self.progress, self.settings.trainer.validate_every
        step, stage_steps = progress.step, progress.step - progress.stage_step
        trial = self.search.trial
        due = stage_steps % every == 0 if trial is None else stage_steps == 0
        if self._out_of_work() or (due and progress.validated_step < step):
            return range(step, step)
        ahead = every - stage_steps % every if trial is None else trial.steps - stage_steps
        return range(step, min(step + ahead, self.settings.step_budget or step + ahead))

    def train(self, batches: Tensor) -> None:
        """One step for each row of sample indices."""
        if len(batches):
            self._step_through(batches)
        trial, progress = self.search.trial, self.progress
        if trial is not None and progress.step - progress.stage_step == trial.steps:
            self.advance_search()

    def advance_search(self) -> None:
        progress = self.progress
        self.search.advance(self.share)
        self.stepper, progress.stage_step, progress.stage_share = None, progress.step, self.share
        if self.search.trial is None:
            progress.best.loss = math.inf  # so that the kept model has the symmetries found

    def rates(self) -> dict[str, float]:
        progress, trial = self.progress, self.search.trial
        rates = dict.fromkeys(self._networks, 0.0)
        for name in self._stage_networks():
            if trial is None:
                share = (self.share - progress.stage_share) / max(1 - progress.stage_share, 1e-9)
                drops = progress.plateaus.get(name, Plateau()).drops
                schedule = self._schedule(name)
            else:
                share = (progress.step - progress.stage_step) / trial.steps
                drops, schedule = 0, TRIAL_SCHEDULE
            factor = rate_factor(schedule, progress.step, progress.stage_step, share, drops)
            rates[name] = factor * (self._networks[name].settings.lr or self.settings.optimizer.lr)
        return rates

    def validation_sums(self, columns: Tensor, loss: Loss | None = None) -> Tensor:
        return (loss or self.loss)(self.model, columns).detach() * columns.shape[1]

    def validation_means(self, sums: list[Tensor]) -> Record:
        """The terms over all ranks, from this rank's `validation_sums`."""
        means = self.ranks.add(torch.stack(sums).sum(0)) / self.validation_count
        return dict(zip(TERMS, means.tolist(), strict=True))

    def record_validation(self, terms: Record) -> Record:
        """Update the best model and the plateaus, and give all that there is to log."""
        progress, loss = self.progress, sum(terms.values())
        self._require_finite(math.isfinite(loss))
        record = {"step": progress.step, "seconds": progress.seconds, "val/loss": loss}
        record |= {f"val/{term}": value for term, value in terms.items() if value}
        if progress.term_sums:
            means = [x / (progress.step - progress.validated_step) for x in progress.term_sums]
            record |= {f"train/{term}": x for term, x in zip(TERMS, means, strict=True) if x}
            if progress.step > progress.stage_step:  # a trial trains only some of the terms
                record["train/loss"] = sum(means)
        self.model.calibrate(Batch.from_columns(self.validation_batches[0][:, :256]))
        if loss < progress.best.loss:
            progress.best = Best(loss, progress.step, copy_weights(self.model))
        for name, network in self._networks.items():
            schedule = self._schedule(name)
            if isinstance(schedule, PlateauSchedule) and self.search.trial is None:
                own = sum(terms[term] for term in network.terms)
                plateau = progress.plateaus.setdefault(name, Plateau())
                plateau.observe(own if self.settings.loss.name == "tuned" else loss, schedule)
        record |= {f"lr/{name}": rate for name, rate in self.rates().items()}
        progress.validated_step, progress.term_sums = progress.step, []
        progress.remember(record)
        return record

    def _out_of_work(self) -> bool:
        exact = len(self.progress.search.exact) == len(self._networks)
        return self.share >= 1 or (exact and self.settings.trainer.max_steps == "auto")

    def _schedule(self, name: str) -> ScheduleSettings:
        return self._networks[name].settings.scheduler or self.settings.scheduler

    def _stage_networks(self) -> list[str]:
        if self.search.trial is not None:
            return [self.search.trial.network]
        # Only the tuned loss lets one network rest while the others learn.
        resting = self.progress.search.exact if self.settings.loss.name == "tuned" else []
        return [name for name in self._networks if name not in resting] or list(self._networks)

    def _new_stepper(self) -> Stepper:
        self.working.load_state_dict(self.model.state_dict())
        loss = self.loss if self.search.trial is None else STANDARD_LOSS
        names, optimizer = self._stage_networks(), self.settings.optimizer
        return Stepper(self.working, names, loss, optimizer, self.train_table, self.ranks)

    def _step_through(self, batches: Tensor) -> None:
        progress = self.progress
        if self.stepper is None:
            if self.search.trial is not None:
                self.search.begin()
            elif progress.step == progress.stage_step:
                self._couple_rows_to_forces()
            self.stepper = self._new_stepper()
        sums = self.train_table.new_tensor(progress.term_sums or [0.0] * len(TERMS))
        for batch in batches:
            sums += self.stepper.step(batch, self.rates())
            progress.step += 1
        with torch.no_grad():
            weights = torch.cat([sums, *(weight.flatten() for weight in self.stepper.weights)])
            self._require_finite(bool(weights.isfinite().all()))
            for name in self._stage_networks():
                pairs = (
                    model.networks()[name].parameters() for model in (self.model, self.working)
                )
                for kept, trained in zip(*pairs, strict=True):
                    # Unlike processors round differently, which must not add up.
                    kept.copy_(self.ranks.broadcast(trained))
        progress.term_sums = sums.tolist()

    def _couple_rows_to_forces(self) -> None:
        """Closed-form multipliers magnify an error in the rows, so the forces help to aim them.

        They count for as much as they are precise beside the velocities: nothing on exact data.
        """
        rows = self.model.row_network
        if rows is not None and self.model.multiplier_network is None:
            columns = self.train_table[:VALIDATION_CHUNK].T.double()
            terms = dict(zip(TERMS, STANDARD_LOSS(self.model, columns).detach(), strict=True))
            ratio = (terms["constraint"] / terms["force"]).nan_to_num(0.0).clamp(max=1)
            rows.coupling.copy_(self.ranks.broadcast(LARGEST_COUPLING * ratio))

    def _network_loss(self, name: str) -> float:
        sums = [self.validation_sums(batch, STANDARD_LOSS) for batch in self.validation_batches]
        terms = self.validation_means(sums)
        return sum(terms[term] for term in self._networks[name].terms)

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            best = self.progress.best
            kept = f"best.ckpt holds step {best.step}" if best.weights else "No model was stored"
            raise DivergedError(
                f"The loss became NaN or infinite by step {self.progress.step}. {kept}. "
                f"Start again with a lower optimizer.lr than {self.settings.optimizer.lr:g}."
            )
