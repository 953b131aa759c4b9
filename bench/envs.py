"""The simulators by themselves beside gymnax: 1,024 copies, random actions, and a reset when an episode ends."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

import jaxrl_cont as rl
from bench.timing import Row, row, side_by_side

COPIES, STEPS = 1024, 2000
TASKS = {
    "CartPole-v1": rl.CartPole(),
    "MountainCar-v0": rl.MountainCar(),
    "MountainCarContinuous-v0": rl.MountainCarContinuous(),
    "Acrobot-v1": rl.Acrobot(),
    "Pendulum-v1": rl.Pendulum(),
}


def player(reset: Callable[..., Any], step: Callable[..., Any], actions: jax.Array) -> Callable[[], Any]:
    """Both libraries get the same actions and keys, drawn beforehand, so that only the simulator is timed."""
    keys = jax.random.split(jax.random.key(0), (STEPS, COPIES))

    def advance(carry: Any, inputs: Any) -> tuple[Any, jax.Array]:
        state, observation, reward = jax.vmap(step)(inputs[0], carry[0], inputs[1])
        return (state, carry[1] + observation), reward

    @jax.jit
    def play(keys: jax.Array, actions: jax.Array) -> Any:
        state, observation = jax.vmap(reset)(keys[0])
        return jax.lax.scan(advance, (state, observation), (keys, actions))

    return lambda: play(keys, actions)


def ours(env: rl.Environment, actions: jax.Array) -> Callable[[], Any]:
    def reset(key: jax.Array) -> Any:
        return (state := env.reset(key), 0), env.observe(state)

    def step(key: jax.Array, carried: Any, action: jax.Array) -> Any:
        # These tasks move without chance, so the key is free for the reset.
        moved, time = env.step(key, carried[0], action), carried[1] + 1
        done = moved.terminated | (time >= env.max_steps)
        carried = jax.tree.map(lambda a, b: jnp.where(done, a, b), reset(key)[0], (moved.state, time))
        return carried, env.observe(carried[0]), moved.reward

    return player(reset, step, actions)


def theirs(name: str, actions: jax.Array, splits: bool) -> Callable[[], Any]:
    """Its `step` splits the key, which these tasks do not need. Without `splits`, its parts are joined as ours are."""
    import gymnax

    task, params = gymnax.make(name)

    def step(key: jax.Array, state: Any, action: jax.Array) -> Any:
        if splits:
            observation, state, reward, *_ = task.step(key, state, action, params)
            return state, observation, reward
        *moved, reward, done, _ = task.step_env(key, state, action, params)
        observation, state = jax.tree.map(lambda a, b: jnp.where(done, a, b), task.reset_env(key, params), tuple(moved))
        return state, observation, reward

    return player(lambda key: task.reset(key, params)[::-1], step, actions)


def stepping() -> Iterator[Row]:
    peers = {"gymnax": True, "gymnax without its split": False}
    for name, env in TASKS.items():
        actions = jax.vmap(jax.vmap(env.action_space.sample))(jax.random.split(jax.random.key(1), (STEPS, COPIES)))
        timed = side_by_side(ours(env, actions), *(theirs(name, actions, each) for each in peers.values()), repeats=9)
        own, *others = (COPIES * STEPS / seconds for seconds, _ in timed)
        for peer, rate in zip(peers, others, strict=True):
            yield row(f"Stepping {type(env).__name__}", peer, "steps/s", own, rate, 2)
