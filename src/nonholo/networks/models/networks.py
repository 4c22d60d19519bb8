"""The networks for H, [A, b] and λ, in scaled units with the batch last.

With `shortcuts`, H and [A, b] are a polynomial fitted before training, plus `correction`
times a learned part. The factor is the size of what the polynomial left over, so training
neither shakes a good start nor is held back by a poor one.
"""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from nonholo.components.terms import velocity_pairs
from nonholo.mechanics.geometry import orthonormalise
from nonholo.models.layout import Layout
from nonholo.networks.models.layers import MLP, Features, monomials, zeros
from nonholo.networks.models.scaling import Batch
from nonholo.settings import ModelSettings, NetworkSettings

LEAST_MASS = 1e-6  # keeps M positive definite whatever the weights


class QuadraticForm(nn.Module):
    """zᵀ Q z of the features z."""

    start: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("start", zeros(size, size))
        self.change = nn.Parameter(zeros(size, size))

    def forget(self, features: Tensor) -> None:
        for form in (self.start, self.change):
            form[features | features[:, None]] = 0

    def forward(self, features: Tensor, correction: Tensor) -> Tensor:
        return (features * (self.start.addcmul(self.change, correction) @ features)).sum(0)


class Network(nn.Module):
    """`droppable` is what it may do without: each input, by its index in (q, p), and b."""

    correction: Tensor
    terms: tuple[str, ...]  # of the tuned loss, which this network answers for
    unneeded: frozenset[int] = frozenset()  # dropped from the start
    rounding = 0.0  # a loss that steps in float32 could not keep, so that it counts as none

    def __init__(
        self, is_angle: list[bool], outputs: int, own: NetworkSettings, model: ModelSettings
    ) -> None:
        super().__init__()
        self.settings = own
        self.features = Features(is_angle, circular=model.scaled)
        self.mlp = MLP(self.features.size, outputs, own, model.shortcuts)
        self.quadratic: QuadraticForm | None = None
        self.droppable = list(range(len(is_angle)))
        self.register_buffer("correction", zeros() + 1)

    @torch.no_grad()
    def mask(self, dropped: Collection[int]) -> None:
        """Every other input is used, at first without any effect."""
        self._forget(self.features.silent())
        used = self.features.used
        used.copy_(torch.tensor([index not in dropped for index in range(len(used))]))

    def _forget(self, features: Tensor) -> None:
        self.mlp.forget(features)
        if self.quadratic is not None:
            self.quadratic.forget(features)


class FreeEnergy(Network):
    """Any H(q, p)."""

    terms = ("velocity", "force")

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        super().__init__(layout.is_angle + [False] * len(layout.is_angle), 1, model.energy, model)
        self.quadratic = QuadraticForm(self.features.size) if model.shortcuts else None
        self.droppable = self.droppable[: len(layout.coordinates)]

    def own_form(self, batch: Batch) -> Batch:
        """The samples whose rates are the gradient of `forward`."""
        return batch

    def forward(self, state: Tensor) -> Tensor:
        features = self.features(state)
        energy = self.correction * self.mlp(features).squeeze(0)
        if self.quadratic is None:
            return energy
        return energy + self.quadratic(features, self.correction)


class ConstraintNetwork(Network):
    """[A, b], shaped (m, n + 1, batch), for scaled velocities.

    Nonlinear constraints also have a coefficient for each product of two velocities, before b.
    """

    affine: Tensor
    start: Tensor
    pairs: Tensor
    coupling: Tensor  # the weight with which the force term trains this network too
    terms = ("constraint",)

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        m, n = layout.n_constraints, len(layout.coordinates)
        pairs = velocity_pairs(n) * layout.nonlinear
        super().__init__(layout.is_angle, m * (n + len(pairs) + 1), model.rows, model)
        self.n, self.shape = n, (m, n + len(pairs) + 1)
        selectors = torch.eye(n, dtype=torch.float64)[torch.tensor(pairs).view(-1, 2).long().T]
        self.register_buffer("pairs", selectors, persistent=False)
        self.register_buffer("affine", torch.tensor([model.affine]))
        self.register_buffer("coupling", zeros())
        self.chosen = self.features.made_from(layout.constraint_inputs or range(n))
        self.degree = layout.constraint_degree
        shape = m * self.shape[1], len(self._monomials(zeros(self.features.size, 1)))
        self.register_buffer("start", zeros(*shape))
        self.change = nn.Parameter(zeros(*shape)) if model.shortcuts else None
        # High powers grow so large at the edge of the data that a step on them would be a jolt.
        self.step_scale = 1.0 if self.degree <= 2 else 3.0**-self.degree
        self.droppable += [n] if model.affine else []
        if model.symmetries:
            needed = {*(layout.constraint_inputs or range(n)), *[n] * layout.constraint_affine}
            self.unneeded = frozenset(self.droppable) - needed

    def at(self, q: Tensor, velocity: Tensor) -> Tensor:
        """[A, b] of the linearisation at these velocities."""
        if not (count := self.pairs.shape[1]):
            return self(q)
        A, quadratic, b = self(q).split([self.n, count, 1], 1)
        first, second = self.pairs @ velocity
        A = A + self.pairs[0].T @ (quadratic * second) + self.pairs[1].T @ (quadratic * first)
        return torch.cat([A, b + (quadratic * first * second).sum(1, keepdim=True)], 1)

    def slip(self, q: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A, its orthonormal form, and q̇'s distances (m, 1, batch) from the constraints."""
        n = len(q)
        A, b = self.at(q, velocity).split([n, 1], 1)
        slip = (A * velocity).sum(1, keepdim=True) - b
        normals, distance = orthonormalise(torch.cat([A, slip], 1), n).split([n, 1], 1)
        return A, normals, distance

    def mask(self, dropped: Collection[int]) -> None:
        super().mask(dropped)
        self.affine.fill_(self.n in self.droppable and self.n not in dropped)

    def _forget(self, features: Tensor) -> None:
        super()._forget(features)
        silent = self._monomials((~features).to(self.start)[:, None])[:, 0] == 0
        polynomials = [self.start] if self.change is None else [self.start, self.change]
        for coefficients in polynomials:
            coefficients[:, silent] = 0
        if not self.affine:
            for weights in (*polynomials, self.mlp.output):
                weights.view(*self.shape, -1)[:, -1] = 0

    def _monomials(self, features: Tensor) -> Tensor:
        return monomials(features, self.degree, self.chosen)

    def forward(self, q: Tensor) -> Tensor:
        features = self.features(q)
        entries = self.correction * self.mlp(features)
        if self.change is not None:
            polynomial = self.start.addcmul(self.change, self.correction, value=self.step_scale)
            entries = entries + polynomial @ self._monomials(features)
        kept = torch.cat([self.affine.new_ones(self.shape[1] - 1), self.affine]).to(q.dtype)
        return entries.view(*self.shape, q.shape[1]) * kept[:, None]


class MultiplierNetwork(Network):
    """λ, shaped (m, batch).

    With `shortcuts`, the outputs are coefficients of the inputs. Multipliers are full of products
    with the momenta, which a plain network is slow to learn.
    """

    terms = ("multiplier",)

    def __init__(self, layout: Layout, own: NetworkSettings, model: ModelSettings) -> None:
        is_angle = layout.is_angle + [False] * len(layout.is_angle)
        self.coefficients = Features(is_angle, model.scaled).size if model.shortcuts else 1
        super().__init__(is_angle, layout.n_constraints * self.coefficients, own, model)

    def _forget(self, features: Tensor) -> None:
        super()._forget(features)
        if self.coefficients > 1:
            self.mlp.output.unflatten(0, (-1, self.coefficients))[:, features] = 0

    def forward(self, state: Tensor) -> Tensor:
        features = self.features(state)
        outputs = self.mlp(features).unflatten(0, (-1, self.coefficients))
        return (outputs * features[-self.coefficients :]).sum(1)


class MechanicalEnergy(Network):
    """H = ½ pᵀM(q)⁻¹p + V(q), with M positive definite, learned through L = ½ q̇ᵀM q̇ − V.

    Fitting q̇ = M⁻¹p instead rewards a singular M⁻¹, which satisfies the constraints for any p and
    gives wild multipliers. Fitting p = M q̇ pins the admissible momenta, and needs no inverse.
    """

    root: Tensor
    momentum_centre: Tensor
    weight: Tensor
    quadratic: QuadraticForm
    terms = ("velocity", "force")

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        n = self.n = len(layout.coordinates)
        super().__init__(layout.is_angle, n * n + 1, model.energy, model)
        self.quadratic = QuadraticForm(self.features.size)
        self.register_buffer("momentum_centre", zeros(n, 1))
        # For scaled velocities and momenta times this, M's diagonal is near one.
        self.register_buffer("weight", zeros(n, 1) + 1)
        self.register_buffer("root", torch.eye(n, dtype=torch.float64))

    def own_form(self, batch: Batch) -> Batch:
        """p = ∂L/∂q̇ and ṗ = ∂L/∂q are Hamilton's equations with p and q̇ swapped, and ṗ negated."""
        q, p = batch.state.chunk(2)
        state = torch.cat([q, batch.velocity])
        return Batch(state, p + self.momentum_centre, -batch.force, batch.inputs)

    def forward(self, state: Tensor) -> Tensor:
        """L, of q and q̇."""
        q, velocity = state.chunk(2)
        factor, lowered = self._factor_and_lowering(q)
        u = self.weight * velocity
        image = (factor * u).sum(1)
        return 0.5 * (image * image + LEAST_MASS * u * u).sum(0) + lowered

    def mass_and_potential(self, q: Tensor) -> tuple[Tensor, Tensor]:
        """M (batch, n, n), for weighted velocities, and V."""
        factor, lowered = self._factor_and_lowering(q)
        factor = factor.movedim(-1, 0)
        return factor.mT @ factor + LEAST_MASS * torch.eye(self.n).to(q), -lowered

    def _factor_and_lowering(self, q: Tensor) -> tuple[Tensor, Tensor]:
        """F, with M = FᵀF, and −V."""
        features = self.features(q)
        change, lowered = (self.correction * self.mlp(features)).split([self.n**2, 1])
        factor = change.view(self.n, self.n, -1) + self.root[..., None]
        return factor, lowered.squeeze(0) + self.quadratic(features, self.correction)
