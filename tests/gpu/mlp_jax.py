"""Train a small network in JAX for 100 steps."""

import jax
import jax.numpy as jnp


def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
    for weight in weights:
        x = jnp.tanh(x @ weight)
    return jnp.mean(x * x)


@jax.jit
def step(weights: list[jax.Array], x: jax.Array) -> list[jax.Array]:
    return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights, x))]


def main() -> None:
    weights = [jnp.full((1024, 1024), 0.001) for _ in range(4)]
    x = jnp.ones((4096, 1024))
    for _ in range(100):
        weights = step(weights, x)  # the step
    print(float(weights[0][0, 0]))


main()
