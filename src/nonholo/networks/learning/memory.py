"""Refuses a run that cannot fit into this machine's memory."""

import os

from nonholo.errors import InputError
from nonholo.settings import Settings

SAMPLE_COPIES = 6  # drawn, joined, noisy, scaled, and in the training precision
WEIGHT_COPIES = 30  # SOAP's moments, factors and bases, the best model and the checkpoints
ACTIVATION_COPIES = 20  # of a layer, in the recorded second derivatives


def require_memory(settings: Settings, n: int, samples: int) -> None:
    if not hasattr(os, "sysconf"):
        return
    model = settings.model
    networks = [each for each in (model.energy, model.rows, model.multipliers) if each is not None]
    units = sum(each.width * each.depth for each in networks)
    numbers = {
        "system.samples": SAMPLE_COPIES * 4 * n * samples,
        "the networks' width and depth": WEIGHT_COPIES
        * sum(x.width**2 * x.depth for x in networks),
        "trainer.batch_size": ACTIVATION_COPIES * units * min(settings.trainer.batch_size, samples),
    }
    needed = 8 * sum(numbers.values())
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > present:
        raise InputError(
            f"This run would need about {needed / 1e9:.0f} GB of memory, and the machine has "
            f"{present / 1e9:.0f} GB. Lower {max(numbers, key=numbers.__getitem__)}."
        )
