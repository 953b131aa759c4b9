"""Pictures of one policy."""

from typing import Any

import jax
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation

from jaxrl_cont.core import Environment
from jaxrl_cont.core.chance import seeded, split
from jaxrl_cont.evaluate import Episode


def value_map(policy: Any, seed: int, ax: Any) -> Any:
    env = policy.experiment.env
    space = env.observation_space
    if space.size != 2 or not space.bounded:
        raise ValueError(f"A value map needs two bounded observations, but {type(env).__name__} has {space}")
    ax = ax or plt.subplots(layout="constrained")[1]
    points = _lattice(space, 80)
    image = ax.pcolormesh(*points.T, policy.values(points).max(axis=-1).T, cmap="cividis", rasterized=True)
    ax.figure.colorbar(image, ax=ax, label="learned value", shrink=0.85)
    episode = policy.rollout(seed)
    path = np.asarray(jax.vmap(env.observe)(episode.states))
    if isinstance(episode.states, np.ndarray) and np.array_equal(episode.states, path):  # each point is a state
        starts = _lattice(space, 14).reshape(-1, 2)
        moves = (np.asarray(_successors(env, starts, policy(starts), seed)) - starts) / (space.high - space.low)
        moves *= (space.high - space.low) / (20 * np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-9))
        ax.quiver(*starts.T, *moves.T, color="white", alpha=0.7, angles="xy", scale_units="xy", scale=1, pivot="mid")
    if space.names == ("x", "y"):  # the observations are places in the task's own picture
        env.draw(ax)
    ax.plot(*path.T, ".-", color="magenta", linewidth=1.5)
    names = space.names or ("observation 0", "observation 1")
    ax.set(xlabel=names[0], ylabel=names[1], xlim=(space.low[0], space.high[0]), ylim=(space.low[1], space.high[1]))
    return ax


def animation(env: Environment, episode: Episode, max_frames: int, ax: Any) -> FuncAnimation:
    ax = ax or plt.subplots()[1]

    def show(time: int) -> Any:
        ax.clear()
        env.draw(ax, jax.tree.map(lambda states: states[time], episode.states))
        ax.set_title(f"step {time}")

    frames = np.unique(np.linspace(0, episode.length, max_frames).round().astype(int))
    return FuncAnimation(ax.figure, show, frames.tolist(), interval=60)


def _successors(env: Environment, states: Any, actions: Any, seed: Any) -> Any:
    """A new function is compiled each time, as the task's code may have changed since the last."""
    return jax.jit(lambda: jax.vmap(env.step)(split(seeded(seed), len(states)), states, actions).state)()


def _lattice(space: Any, count: int) -> np.ndarray:
    """[count, count, 2]: the middles of a regular grid's cells."""
    shares = (np.arange(count) + 0.5) / count
    return space.low + np.stack(np.meshgrid(shares, shares), axis=-1) * (space.high - space.low)
