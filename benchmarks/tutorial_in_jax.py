"""The LNN tutorial's recipe, compiled with JAX, for a given time."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries import optimizers, stax

from nonholo.data.samples import Samples

BLOCK = 20  # steps in one compiled call


def test_loss_after(seconds: float, train: Samples, test: Samples, seed: int) -> tuple[float, int]:
    """The test loss and the steps taken. Each rate gets a third of the time; compiling is free."""
    initialise, network = stax.serial(
        stax.Dense(128), stax.Softplus, stax.Dense(128), stax.Softplus, stax.Dense(1)
    )

    def acceleration(weights: Any, q: Any, qdot: Any) -> Any:
        def lagrangian(q: Any, qdot: Any) -> Any:
            return network(weights, jnp.concatenate([q, qdot]))[0]

        mass = jax.hessian(lagrangian, 1)(q, qdot)
        mixed = jax.jacfwd(jax.grad(lagrangian, 1), 0)(q, qdot)
        return jnp.linalg.pinv(mass) @ (jax.grad(lagrangian, 0)(q, qdot) - mixed @ qdot)

    def loss(weights: Any, samples: Samples) -> Any:
        q, qdot, qddot = (
            np.float32(values.numpy()) for values in (samples.q, samples.qdot, samples.motion_rate)
        )
        miss = jax.vmap(acceleration, (None, 0, 0))(weights, q, qdot) - qddot
        return jnp.mean(miss**2) / 2  # the other two of the four derivatives are exact

    start, _, weights_of = optimizers.adam(1e-3)

    @jax.jit
    def block(state: Any, first: int, rate: float) -> Any:
        def step(index: Any, state: Any) -> Any:
            return optimizers.adam(rate)[1](index, jax.grad(loss)(weights_of(state), train), state)

        return jax.lax.fori_loop(first, first + BLOCK, step, state)

    state = start(initialise(jax.random.PRNGKey(seed), (-1, 4))[1])
    jax.block_until_ready(block(state, 0, 1e-3))
    began, steps = time.perf_counter(), 0
    while (share := (time.perf_counter() - began) / seconds) < 1:
        state = jax.block_until_ready(block(state, steps, (1e-3, 3e-4, 1e-4)[int(3 * share)]))
        steps += BLOCK
    return float(loss(weights_of(state), test)), steps
