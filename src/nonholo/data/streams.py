"""Each use of randomness has its own stream, so that no two share or shift their draws."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    NOISE = 3
    ORDER = 4

    def generator(self, seed: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, index)))
