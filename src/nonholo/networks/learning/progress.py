"""How far a run has come: all of its state beside the weights and the optimiser's."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from nonholo.arrays import Array
from nonholo.networks.learning.schedules import Plateau
from nonholo.networks.learning.symmetry_state import Search

HISTORY_LENGTH = 2000
CLIMBS, CLIMBED = 4, 10.0  # validations in a row, and times the lowest loss
TERMS = ("velocity", "force", "multiplier", "constraint", "acceleration")  # of a loss

Record = dict[str, float]


@dataclass
class Best:
    loss: float = math.inf
    step: int = 0
    weights: dict[str, Array] = field(default_factory=dict)


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    validated_step: int = -1
    stage_step: int = 0  # where the present trial, or the main stage, began
    stage_spent: float = 0.0  # of the budget, at that step
    is_drowned: bool = False  # whether the search has left far less error than the samples' noise
    search: Search = field(default_factory=Search)
    term_sums: list[float] = field(default_factory=list)  # since that validation
    best: Best = field(default_factory=Best)
    plateaus: dict[str, Plateau] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)

    @property
    def is_climbing(self) -> bool:
        """Whether the training loss has been far above its lowest for several validations."""
        stage = (x for x in self.history if x["step"] > self.stage_step)
        losses = [x["train/loss"] for x in stage if "train/loss" in x]
        return len(losses) > CLIMBS and min(losses[-CLIMBS:]) > CLIMBED * min(losses)

    def remember(self, record: Record) -> None:
        """A run of millions of validations keeps ever fewer of its early ones."""
        self.history.append(record)
        if len(self.history) > HISTORY_LENGTH:
            gap = 2 ** math.ceil(math.log2(2 * record["step"] / HISTORY_LENGTH))
            thinned = {entry["step"] // gap: entry for entry in self.history[1:]}
            self.history = [self.history[0], *thinned.values()]

    def plain(self) -> dict[str, Any]:
        plateaus = {name: vars(plateau) for name, plateau in self.plateaus.items()}
        return vars(self) | {
            "best": vars(self.best),
            "search": self.search.plain(),
            "plateaus": plateaus,
        }

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "best": Best(**values["best"]),
            "search": Search.from_plain(values["search"]),
            "plateaus": {name: Plateau(**state) for name, state in values["plateaus"].items()},
        }
        return cls(**values | parts)
