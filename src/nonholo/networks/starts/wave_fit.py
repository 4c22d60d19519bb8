"""Least squares on the products of each velocity with each wave, without forming them."""

import torch
from torch import Tensor

ROUNDING = 1e-14  # of the Gram matrix's trace: the least ridge that keeps it regular


class WaveFit:
    """For `velocity` (n, samples) and `waves` (k, samples). Coefficients are (..., n, k)."""

    def __init__(self, velocity: Tensor, waves: Tensor) -> None:
        (n, count), size = velocity.shape, len(waves)
        gram = waves.new_empty(n, size, n, size)
        for i in range(n):
            for j in range(i + 1):
                weighted = waves * (velocity[i] * velocity[j] / count)
                gram[i, :, j] = gram[j, :, i] = weighted @ waves.T
        self.velocity, self.waves, self.gram = velocity, waves, gram.view(n * size, n * size)
        self.shape, self.ridge = (n, size), 0.0
        self.raise_ridge(max(ROUNDING * float(self.gram.trace()), 1e-300))

    def raise_ridge(self, ridge: float) -> None:
        self.gram.diagonal().add_(ridge - self.ridge)
        self.ridge, self.root = ridge, torch.linalg.cholesky(self.gram)

    def predicted(self, coefficients: Tensor) -> Tensor:
        return (coefficients @ self.waves * self.velocity).sum(-2)

    def solved(self, pull: Tensor) -> Tensor:
        """With `pull` (..., n, samples) a target times the velocity, this is the target's fit."""
        moments = pull @ self.waves.T / self.waves.shape[1]
        columns = moments.reshape(-1, len(self.root)).T
        half = torch.linalg.solve_triangular(self.root, columns, upper=False)
        return torch.linalg.solve_triangular(self.root.T, half, upper=True).T.reshape(moments.shape)

    def fitted(self, targets: Tensor, steps: int) -> Tensor:
        """For `targets` (·, samples). Each conjugate step takes out more of the ridge's bias."""
        miss, coefficients = targets, targets.new_zeros(len(targets), *self.shape)
        direction, effect = torch.zeros_like(coefficients), torch.zeros_like(targets)

        def along_effect(values: Tensor) -> Tensor:
            return ((values * effect).sum(1) / effect.square().sum(1)).nan_to_num(0.0)[:, None]

        for _ in range(steps):
            change = self.predicted(new := self.solved(miss[:, None] * self.velocity))
            share = along_effect(change)
            direction, effect = new - share[..., None] * direction, change - share * effect
            share = along_effect(miss)
            coefficients, miss = coefficients + share[..., None] * direction, miss - share * effect
        return coefficients
