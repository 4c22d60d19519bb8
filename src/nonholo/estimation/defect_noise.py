"""What the equations may leave unexplained at each instant, and why.

Beside the model's own error, which is the looseness, there are four causes. Inputs are measured,
and so have noise. They may jump between samples. Dry friction is uncertain where its speed is near
zero. And during a disturbance, such as a knock, any force may act.
"""

from typing import NamedTuple

import numpy as np

from nonholo.estimation.linear_algebra import matvec, whitening_of
from nonholo.estimation.residuals import Defect

UNCLEAR = 1.5  # the `clearance` of a speed, below which its dry friction may have any value


class DefectNoise(NamedTuple):
    """The covariances (instants, n, n) that the inputs' noise and the other causes give it.

    Only admissible accelerations can be a defect, and `basis` (instants, n, rank) spans those.
    """

    basis: np.ndarray
    by_inputs: np.ndarray
    of_inputs: np.ndarray
    of_others: np.ndarray

    @classmethod
    def of(
        cls,
        defect: Defect,
        input_noise: np.ndarray,
        jumps: np.ndarray,
        disturbed: np.ndarray,
        least: float,
    ) -> "DefectNoise | None":
        """For each instant, `jumps` has each input's deviation, and `disturbed` a variance.

        None if nothing exceeds the `least`.
        """
        count, n = defect.values.shape
        by_inputs = defect.by("u") * input_noise if input_noise.any() else np.zeros((count, n, 0))
        by_inputs = by_inputs * (np.abs(by_inputs).max(initial=0) > 10 * least)
        if not (by_inputs.any() or jumps.any() or disturbed.any() or defect.clearance.size):
            return None
        of_others = disturbed[:, None, None] * np.eye(n)
        if jumps.any():
            by_jumps = defect.by("u") * jumps[:, None]
            of_others = of_others + by_jumps @ by_jumps.mT
        if defect.clearance.size:
            by_signs = defect.by("d") * np.exp(-((defect.clearance / UNCLEAR) ** 2) / 2)[:, None]
            of_others = of_others + by_signs @ by_signs.mT / 2
        return cls(defect.basis(), by_inputs, by_inputs @ by_inputs.mT, of_others)

    def whitening(self, looseness: float, input_share: float) -> np.ndarray:
        """What makes the defect white, with the `looseness` as its standard deviation."""
        covariance = (input_share**2 * self.of_inputs + self.of_others) / looseness**2
        covariance = self.basis.mT @ covariance @ self.basis
        eye = np.eye(covariance.shape[1])
        # The second summand keeps rounding from spoiling a covariance of low rank.
        sizes = np.trace(covariance, axis1=1, axis2=2)[:, None, None]
        return np.asarray(whitening_of(covariance + (1 + 1e-13 * sizes) * eye) @ self.basis.mT)

    def log_scale(self, whitening: np.ndarray) -> float:
        """The log determinant of the covariance that a `whitening` takes out."""
        return -2 * float(np.log(np.diagonal(whitening @ self.basis, 0, 1, 2)).sum())

    def input_errors(self, defect: np.ndarray, looseness: float, input_share: float) -> np.ndarray:
        """The likeliest corrections to the inputs, in units of their noise, for these values."""
        whitening = self.whitening(looseness, input_share) / looseness
        pull = matvec(whitening.mT, matvec(whitening, defect))
        return np.asarray(-(input_share**2) * matvec(self.by_inputs.mT, pull))
