"""The course of training: the trials of the symmetry search, then the main stage."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from nonholo.errors import DivergedError
from nonholo.networks.learning.losses import STANDARD_LOSS, Loss
from nonholo.networks.learning.progress import TERMS, Best, Progress, Record
from nonholo.networks.learning.ranks import Ranks
from nonholo.networks.learning.schedules import Plateau, rate_factor, spent
from nonholo.networks.learning.stepper import Stepper
from nonholo.networks.learning.symmetry_search import LARGEST_SHARE, TRIAL_SCHEDULE, SymmetrySearch
from nonholo.networks.learning.validation import Validation
from nonholo.networks.models.families import LearnedModel
from nonholo.networks.models.layers import copy_weights
from nonholo.networks.starts.start import couple_constraints_to_forces
from nonholo.settings import PlateauSchedule, ScheduleSettings, Settings

# A model whose loss on clean samples is this share of that on the noisy training samples can learn
# little more from them. So it is only polished: for so many steps, at this share of the rate.
DROWNED, POLISHING_STEPS, POLISHING_RATE = 0.1, 1000, 0.03
JUDGED_SAMPLES = 2000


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
        # Samples for the next-step loss hold no instantaneous rates.
        self._trial_loss = STANDARD_LOSS if settings.loss.step is None else self.loss
        dtype = torch.float32 if settings.trainer.precision == 32 else torch.float64
        self.train_table, self.working = train.to(dtype), copy.deepcopy(model).to(dtype)
        self.validation = Validation(model, validation, ranks)
        self.search = SymmetrySearch(model, progress.search, self._network_loss)
        self.stepper: Stepper | None = None
        if optimizer_state is not None:
            self.stepper = self._new_stepper()
            # A copy, because spawned ranks get these tensors in shared memory and Adam keeps them.
            self.stepper.optimizer.load_state_dict(copy.deepcopy(optimizer_state))

    @property
    def spent(self) -> float:
        progress = self.progress
        share = spent(self.settings, progress.step, progress.seconds)
        if not self._is_polishing:
            return share
        done = (progress.step - progress.stage_step) / POLISHING_STEPS
        return max(share, 1 - (1 - done) * (1 - progress.stage_spent))

    @property
    def _is_polishing(self) -> bool:
        return self.progress.is_drowned and self.settings.trainer.max_steps == "auto"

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
        if trial is None:
            return
        limit = self.settings.training_seconds or math.inf
        if progress.seconds >= LARGEST_SHARE * limit:
            self.search.cut_short()
        elif progress.step - progress.stage_step == trial.steps:
            self.search.advance(self.spent)
        else:
            return
        self.stepper, progress.stage_step, progress.stage_spent = None, progress.step, self.spent
        if self.search.trial is None:
            progress.best.loss = math.inf  # so that the kept model has the symmetries found
            progress.is_drowned = self._is_drowned()

    def _is_drowned(self) -> bool:
        table = self.train_table[:: -(-len(self.train_table) // JUDGED_SAMPLES)].double()
        clean, noisy = (
            sum(x.terms(self.loss).values())
            for x in (self.validation, Validation(self.model, table, self.ranks))
        )
        return clean < DROWNED * noisy

    def rates(self) -> dict[str, float]:
        progress, trial = self.progress, self.search.trial
        rates = dict.fromkeys(self._networks, 0.0)
        for name in self._stage_networks():
            if trial is None:
                done = (self.spent - progress.stage_spent) / max(1 - progress.stage_spent, 1e-9)
                drops = progress.plateaus.get(name, Plateau()).drops
                schedule = self._schedule(name)
            else:
                done = (progress.step - progress.stage_step) / trial.steps
                drops, schedule = 0, TRIAL_SCHEDULE
            factor = rate_factor(schedule, progress.step, progress.stage_step, done, drops)
            factor *= POLISHING_RATE if self._is_polishing else 1
            rates[name] = factor * (self._networks[name].settings.lr or self.settings.optimizer.lr)
        return rates

    def record_validation(self, terms: Record) -> Record:
        """Update the best model and the plateaus, and give all that there is to log."""
        progress, loss = self.progress, sum(terms.values())
        self._require_finite(math.isfinite(loss))
        record = {"step": progress.step, "seconds": progress.seconds, "val/loss": loss}
        record |= {f"val/{term}": value for term, value in terms.items() if value}
        if progress.term_sums:
            means = [x / (progress.step - progress.validated_step) for x in progress.term_sums]
            record |= {f"train/{term}": x for term, x in zip(TERMS, means, strict=True) if x > 0}
            if progress.step > progress.stage_step:  # a trial trains only some of the terms
                record["train/loss"] = sum(means)
        self.model.calibrate(self.model.scaling.batch(self.validation.batches[0][:, :256]))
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
        futile = exact or self.progress.is_climbing
        return self.spent >= 1 or (futile and self.settings.trainer.max_steps == "auto")

    def _schedule(self, name: str) -> ScheduleSettings:
        return self._networks[name].settings.scheduler or self.settings.scheduler

    def _stage_networks(self) -> list[str]:
        if self.search.trial is not None:
            return [self.search.trial.network]
        # Only the tuned loss lets one network rest while the others learn.
        search = self.progress.search
        resting = search.exact + search.resting if self.settings.loss.name == "tuned" else []
        return [name for name in self._networks if name not in resting] or list(self._networks)

    def _new_stepper(self) -> Stepper:
        self.working.load_state_dict(self.model.state_dict())
        loss = self.loss if self.search.trial is None else self._trial_loss
        names, optimizer = self._stage_networks(), self.settings.optimizer
        return Stepper(self.working, names, loss, optimizer, self.train_table, self.ranks)

    def _step_through(self, batches: Tensor) -> None:
        progress = self.progress
        if self.stepper is None:
            if self.search.trial is not None:
                self.search.begin()
            elif progress.step == progress.stage_step:
                couple_constraints_to_forces(self.model, self.train_table)
            self.stepper = self._new_stepper()
        sums = self.train_table.new_tensor(progress.term_sums or [0.0] * len(TERMS))
        for batch in batches:
            sums += self.stepper.step(batch, self.rates())
            progress.step += 1
        with torch.no_grad():
            weights = torch.cat([sums, *(weight.flatten() for weight in self.stepper.weights)])
            trial = self.search.trial
            if trial is None or trial.at_most == math.inf:  # any other is simply refused
                self._require_finite(bool(weights.isfinite().all()))
            for name in self._stage_networks():
                pairs = (
                    model.networks()[name].parameters() for model in (self.model, self.working)
                )
                for kept, trained in zip(*pairs, strict=True):
                    # Unlike processors round differently, which must not add up.
                    kept.copy_(self.ranks.broadcast(trained))
        progress.term_sums = sums.tolist()

    def _network_loss(self, name: str) -> float:
        terms = self.validation.terms(self._trial_loss)
        loss = sum(terms[term] for term in self._networks[name].terms)
        return 0.0 if loss < self._networks[name].rounding else loss

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            best = self.progress.best
            kept = f"best.ckpt holds step {best.step}" if best.weights else "No model was stored"
            raise DivergedError(
                f"The loss became NaN or infinite by step {self.progress.step}. {kept}. "
                f"Start again with a lower optimizer.lr than {self.settings.optimizer.lr:g}."
            )
