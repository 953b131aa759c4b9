"""Gaussian policies work in shares of the action's range, with 0 at its middle."""

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Agent, Box, Environment


def to_action(space: Box, share: jax.Array) -> jax.Array:
    return jnp.clip(space.low + (share + 0.5) * (space.high - space.low), space.low, space.high)


def require_bounded(agent: Agent, env: Environment) -> None:
    space = env.action_space
    if isinstance(space, Box) and not space.bounded:
        raise ValueError(
            f"{type(agent).__name__} needs a finite range of actions, but {type(env).__name__} has {space}"
        )
