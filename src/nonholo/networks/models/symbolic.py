"""The families of networks as CasADi's expressions. Each function follows its twin in PyTorch."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import casadi as ca
import numpy as np

from nonholo.components.terms import velocity_pairs
from nonholo.equations.equations import Equations
from nonholo.equations.motion import hamiltonian_motion, motion_of, solve
from nonholo.equations.symbols import SX, variables
from nonholo.networks.models.jets import HamiltonianField, Jet, NetworkField
from nonholo.networks.models.lagrangian_networks import STICTION_SPEED, StructuredLagrangian
from nonholo.networks.models.layers import MLP, Features
from nonholo.networks.models.networks import LEAST_MASS, MechanicalEnergy, Network
from nonholo.networks.models.waves import ChainConstraints, ChainEnergy, Waves

ACTIVATIONS: dict[str, Callable[[SX], SX]] = {
    "silu": lambda x: x / (1 + ca.exp(-ca.fmax(x, -100))),
    "tanh": ca.tanh,
    "gelu": lambda x: x * (1 + ca.erf(x / math.sqrt(2))) / 2,
    "softplus": lambda x: (
        ca.fmax(x - 20, 0) + ca.log1p(ca.exp(ca.fmin(x, 20))) - (x > 20) * math.log1p(math.exp(-20))
    ),
    "sin": ca.sin,
}


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu().numpy())


def _matrix(entries: SX, rows: int) -> SX:
    """Row after row, as PyTorch has them."""
    return ca.reshape(entries, -1, rows).T


def _features(features: Features, variables: SX) -> SX:
    x = [x if used else 0 for x, used in zip(ca.vertsplit(variables), features.used, strict=True)]
    parts, angles = [x[i] for i in features.plain], [ca.SX(x[i]) for i in features.angular]
    if features.circular:
        arcs = list(zip(angles, _array(features.arc)[:, 0], strict=True))
        parts += [ca.sin(x) / arc for x, arc in arcs] + [(ca.cos(x) - 1) / arc for x, arc in arcs]
    else:
        parts += [x - math.tau * ca.floor((x - features.wrap_from) / math.tau) for x in angles]
    return ca.vertcat(*parts, ca.SX(1))


class SymbolicNetworks:
    """Of a `LearnedModel`."""

    def __init__(self, model: Any) -> None:
        self.model, self.n, self.jets = model, len(model.coordinates), list[Jet]()
        self.q = variables("q", self.n)
        self.qdot = variables("v", self.n)
        self.u = variables("u", len(model.inputs))
        self.speed, scales = model.scales.velocity, model.scales
        self.x = (self.q - scales.centre[: self.n]) / scales.spread[: self.n]
        self.rows = self._rows()

    def lagrangian_field(self) -> NetworkField:
        parts = (
            self.lagrangian(self.qdot),
            self.slips(self.qdot),
            self.applied_force(self.qdot, self.u),
        )
        motion = motion_of(Equations(self.n, self.u.numel(), (), *parts))
        return self._with_jets(NetworkField(self.q, self.qdot, self.u, motion))

    def hamiltonian_field(self) -> NetworkField:
        model, q, qdot, p = self.model, self.q, self.qdot, variables("p", self.n)
        state = (ca.vertcat(q, p) - model.scales.centre) / model.scales.spread
        slips = self.slips(qdot)
        H = float(model.scaling.energy) * self.energy(state)
        free = holding = hamiltonian_motion(q, p, H, qdot, slips)
        if not model.keeps_constraints:
            A = ca.substitute(ca.jacobian(slips, qdot), qdot, holding.velocity)
            free = holding._replace(rate=A.T @ self.multipliers(state) - ca.gradient(H, q))
        return self._with_jets(HamiltonianField(q, p, self.u, free, holding))

    def _with_jets(self, field: NetworkField) -> NetworkField:
        field.jets = self.jets
        return field

    def mlp(self, network: Network, features: SX, order: int, mlp: MLP | None = None) -> SX:
        """As its Taylor polynomial in those features that vary."""
        mlp, varies = mlp or network.mlp, [not x.is_constant() for x in ca.vertsplit(features)]
        fixed = np.array([0.0 if free else float(features[i]) for i, free in enumerate(varies)])
        first, *hidden, last = map(_array, [*mlp.hidden, mlp.output])
        width = len(first)
        direct = (
            last[:, width:]
            if mlp.shortcut
            else np.pad(last[:, width:], [(0, 0), (len(fixed) - 1, 0)])
        )
        x = features[np.flatnonzero(varies).tolist()] if any(varies) else ca.SX(1, 1)

        def reading(weights: np.ndarray) -> np.ndarray:
            return np.c_[weights[:, varies] if any(varies) else 0 * weights[:, 0], weights @ fixed]

        layers = [reading(first), *hidden, np.c_[last[:, :width], reading(direct)]]
        return self._jet(x, layers, network.settings.activation, order)

    def waves(self, waves: Waves) -> SX:
        """They are a network with one layer of sines."""
        last = np.pad(_array(waves.weights), [(0, 0), (0, self.n + 1)])
        return self._jet(self.x, [_array(waves.phases), last], "sin", 1)

    def _jet(self, x: SX, layers: list[np.ndarray], name: str, order: int) -> SX:
        size, z, last = x.numel(), ca.SX.sym("z"), layers[-1]
        shapes = [(len(last), 1), (len(last), size), (size, size)][: order + 1]
        symbols = [ca.SX.sym(f"network{len(self.jets)}_{k}", *x) for k, x in enumerate(shapes)]
        value = ACTIVATIONS[name](z)
        derivatives = ca.cse([value, slope := ca.gradient(value, z), ca.gradient(slope, z)])
        centre = ca.SX.sym("centre", size)
        activation = ca.Function("activation", [z], derivatives)
        self.jets.append(Jet(ca.densify(x), centre, symbols, layers, activation))
        total, away = symbols[0], x - centre
        if order:
            total = total + symbols[1] @ away
        return total + ca.bilin(symbols[2], away, away) / 2 if order == 2 else total

    def _rows(self) -> SX:
        """[A, b], for scaled velocities."""
        if (network := self.model.constraint_network) is None:
            return ca.SX(0, self.n + 1)
        features, correction = _features(network.features, self.x), float(network.correction)
        entries = correction * self.mlp(network, features, 1)
        if network.change is not None:
            each = ca.vertsplit(features)
            chosen = combinations_with_replacement(network.chosen, network.degree)
            monomials = ca.vertcat(*(math.prod(each[i] for i in factors) for factors in chosen))
            weights = _array(network.start + network.step_scale * correction * network.change)
            entries = entries + ca.sparsify(ca.DM(weights)) @ monomials
        if isinstance(network, ChainConstraints):
            entries = entries + self.waves(network.waves)
        rows = _matrix(entries, network.shape[0])
        return ca.horzcat(rows[:, :-1], rows[:, -1] * float(network.affine))

    def slips(self, qdot: SX) -> SX:
        if not self.model.n_constraints:
            return ca.SX(0, 1)
        velocity = qdot / self.speed
        pairs = velocity_pairs(self.n) * self.model.nonlinear_constraints
        return self.rows @ ca.vertcat(velocity, *(velocity[a] * velocity[b] for a, b in pairs), -1)

    def multipliers(self, state: SX) -> SX:
        if (network := self.model.multiplier_network) is None:
            return ca.SX(0, 1)
        features = _features(network.features, state)
        outputs = _matrix(self.mlp(network, features, 0), self.model.n_constraints)
        last = features[features.numel() - network.coefficients :]
        return float(self.model.scaling.power) * outputs @ last

    def energy(self, state: SX) -> SX:
        network = self.model.energy_network
        mechanical = isinstance(network, MechanicalEnergy)
        features = _features(network.features, self.x if mechanical else state)
        correction, quadratic = float(network.correction), 0
        outputs = correction * self.mlp(network, features, 1 if mechanical else 2)
        if (form := network.quadratic) is not None:
            weights = ca.sparsify(ca.DM(_array(form.start + correction * form.change)))
            quadratic = ca.dot(features, weights @ features)
        if not mechanical:
            return outputs + quadratic
        factor = _matrix(outputs[:-1], self.n) + _array(network.root)
        weight = _array(network.weight)[:, 0]
        if isinstance(network, ChainEnergy):
            mass, lowered = self._chain_mass(network, factor)
            quadratic = quadratic + lowered
        else:
            mass = factor.T @ factor + LEAST_MASS * ca.SX.eye(self.n)
        if self.model.n_constraints and (across := float(self.model.cross_mass)):
            A = self.rows[:, :-1] @ ca.diag(1 / weight)
            mass = mass + across * A.T @ solve(A @ A.T, A)
        momentum = weight * (state[self.n :] + _array(network.momentum_centre))
        return ca.dot(momentum, solve(mass, momentum)) / 2 - outputs[-1] - quadratic

    def _chain_mass(self, network: ChainEnergy, factor: SX) -> tuple[SX, SX]:
        """M, and the waves' part of −V."""
        edges = np.cumsum([0, *network.sizes]).tolist()
        rows, response, lowered = ca.vertsplit(self.waves(network.waves), edges)
        A = _matrix(rows, self.model.n_constraints)
        rest = A.T @ solve(A @ A.T, A @ factor)
        mass = (factor + rest).T @ (_matrix(response, self.n) @ (factor - rest))
        return (mass + mass.T) / 2 + float(network.across) * rest.T @ rest, lowered

    def lagrangian(self, qdot: SX) -> SX:
        network, velocity = self.model.energy_network, qdot / self.speed
        if isinstance(network, StructuredLagrangian):
            outputs = self.mlp(network, _features(network.features, self.x), 1)
            factor = _matrix(outputs[:-1], self.n) * float(network.learns_mass) + _array(
                network.root
            )
            kinetic = (ca.sumsqr(factor @ velocity) + LEAST_MASS * ca.sumsqr(velocity)) / 2
            return float(network.unit) * (kinetic - float(network.depth) * outputs[-1])
        state = ca.vertcat(self.x, velocity / 2 if network.shortcuts else velocity)
        learned = self.mlp(network, _features(network.features, state), 2)
        whole = 4 * learned + ca.sumsqr(velocity) / 2 if network.shortcuts else learned
        return float(network.unit) * whole

    def applied_force(self, qdot: SX, u: SX) -> SX:
        network, force = self.model.energy_network, ca.SX(self.n, 1)
        if (friction := network.friction) is not None:
            directions = ca.DM(_array(friction.start + 0.1 * friction.change))
            speed = directions @ (qdot / self.speed)
            viscous, quadratic, dry = (0.2 * _array(friction.roots).T) ** 2
            drag = speed * (ca.fabs(speed) * quadratic + viscous)
            force = -directions.T @ (drag + ca.tanh(speed / STICTION_SPEED) * dry)
        if network.drive is not None:
            at_rest = ca.vertcat(self.x, 0 * self.x)[: len(network.features.used)]
            gains = self.mlp(network, _features(network.features, at_rest), 0, network.drive)
            force = force + _matrix(gains, self.n) @ (u / self.model.scales.inputs)
        return float(network.unit * network.acceleration_scale) * force / self.speed
