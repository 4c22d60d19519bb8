"""What dry(s) is: the sign of s while it slides, and at rest whatever holds s there, up to ±1."""

import casadi as ca
import numpy as np

from nonholo.equations.equations import Equations
from nonholo.equations.motion import motion_of
from nonholo.equations.symbols import SX, at_random

SWEEPS = 12


def sliding(equations: Equations) -> Equations:
    """With the plain sign, so that dry friction is a constant force."""
    return equations.with_signs(ca.sign(equations.dry[1]))


def sticking(equations: Equations, settling: float, speed: np.ndarray | None = None) -> Equations:
    """Explicit equations in which friction stops a slow slide within about `settling` seconds.

    What is at rest then stays exactly so, until a force overcomes its friction.
    See `motion.constrained_solver` for `speed`.
    """
    signs, slides = equations.dry
    if not signs.numel():
        return equations
    rates = ca.substitute(
        equations.rate_of(slides), equations.qddot, motion_of(equations, speed).rate
    )
    free, braking = ca.substitute([rates, -ca.jacobian(rates, signs)], [signs], [0 * signs])
    strength = ca.fmax(ca.diag(braking), 1e-100)
    if np.linalg.matrix_rank(at_random(braking), rtol=1e-9) < signs.numel():
        return equations.with_signs(_shared(free + slides / settling, braking, strength))
    stopping = slides / (settling * strength)
    slow = ca.fabs(stopping) < 2
    holding = _holding(free, braking, strength, slow, ca.sign(slides))
    if signs.numel() > 1:  # one that breaks away no longer holds, which changes the others' loads
        holds = slow * (ca.fabs(holding) <= 1)
        others = _value(stopping, holding)
        holding += holds * (_holding(free, braking, strength, holds, others) - holding)
    return equations.with_signs(_value(stopping, holding))


def _shared(excess: SX, braking: SX, strength: SX) -> SX:
    """Where several frictions can hold the same motion, their shares of a load are open.

    Each in turn then takes what it can of the `excess` rates, which never makes the forces jump.
    """
    values = ca.SX.zeros(excess.numel())
    for k in [*range(excess.numel())] * SWEEPS:
        values[k] = _clipped(values[k] + (excess[k] - braking[k, :] @ values) / strength[k])
    return values


def _holding(free: SX, braking: SX, strength: SX, chosen: SX, others: SX) -> SX:
    """The values that keep the `chosen` speeds as they are, where the `others` have these."""
    only, eye = ca.diag(chosen), ca.SX.eye(chosen.numel())
    scaled = ca.diag(1 / strength) @ braking
    # A little is added to the diagonal, since in some positions two may hold the same motion.
    matrix = only @ scaled @ only + (1 + 1e-9) * eye - only @ ca.diag(ca.diag(scaled) > 0)
    right = chosen * (free / strength - scaled @ ((1 - chosen) * others))
    return right / matrix if chosen.numel() == 1 else ca.solve(matrix, right)


def _value(stopping: SX, holding: SX) -> SX:
    """A load far beyond the friction, and against the slide, drives it straight through zero."""
    against = stopping * holding < 0
    fading = 1 + against * (ca.fmax(1, holding**2) - 1)
    return _clipped(stopping + _clipped(holding / fading))


def _clipped(values: SX) -> SX:
    return ca.fmin(ca.fmax(values, -1), 1)
