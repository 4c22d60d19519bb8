"""The state of the symmetry search, as a checkpoint stores it."""

from dataclasses import dataclass, field
from typing import Any, Self

from nonholo.arrays import Array
from nonholo.networks.learning.symmetry_trials import Searched, Trial


@dataclass
class Search:
    """The state of the symmetry search, with every decision that it has made."""

    trial_steps: int = 0  # zero: there is no search
    noisy: bool = False  # whether the validation samples are
    networks: dict[str, Searched] = field(default_factory=dict)  # as at the trial `first`
    first: int = 0  # above zero only if the rules have changed during the search
    trials: list[Trial] = field(default_factory=list)  # those judged, then the one in hand
    losses: list[float] = field(default_factory=list)  # of the trials that were judged
    incumbent: dict[str, Array] = field(default_factory=dict)  # to go back to after this trial
    outcome: str = "running"  # or "done", "cut short", "skipped"
    exact: list[str] = field(default_factory=list)  # networks with nothing left to learn
    resting: list[str] = field(default_factory=list)  # those with nothing left but noise

    def kept(self) -> list[Trial]:
        """The trials from `first` on whose results were kept."""
        judged = list(zip(self.trials, self.losses, strict=False))[self.first :]
        return [trial for trial, loss in judged if loss <= trial.at_most]

    def plain(self) -> dict[str, Any]:
        return vars(self) | {
            "networks": {name: _plain(own) for name, own in self.networks.items()},
            "trials": [_plain(trial) for trial in self.trials],
        }

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "networks": {name: Searched(**_with_sets(x)) for name, x in values["networks"].items()},
            "trials": [Trial(**_with_sets(trial)) for trial in values["trials"]],
        }
        return cls(**values | parts)


def _plain(record: Searched | Trial) -> dict[str, Any]:
    """A checkpoint holds no sets."""
    return {k: sorted(v) if isinstance(v, frozenset) else v for k, v in record._asdict().items()}


def _with_sets(values: dict[str, Any]) -> dict[str, Any]:
    return {k: frozenset(v) if isinstance(v, list) else v for k, v in values.items()}
