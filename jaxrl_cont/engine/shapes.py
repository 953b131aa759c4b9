"""The sizes of a run, known without running or compiling it."""

import functools
import math
from typing import Any, NamedTuple

import jax

from jaxrl_cont.core.chance import seeded
from jaxrl_cont.core.spaces import blank_action
from jaxrl_cont.core.stepping import explaining_tracers, take_step
from jaxrl_cont.core.trees import as_arrays, by_name, count_bytes, to_plain
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.identity import is_built_in
from jaxrl_cont.iteration import Iteration

COLUMN_BYTES = 16  # of one point of the curves, with the usual four columns
WINDOW_BYTES = 60  # more for each point while a curve by step is recorded, and 12 for each environment
STEP_NUMBERS = 16  # that a rollout keeps for each step, besides two observations


class Shapes(NamedTuple):
    policy: Any  # the agent's policy, as shapes
    stored: dict[str, Any]  # the same as plain arrays, by name
    working_bytes: int  # of a run in progress
    result_bytes: int
    summed: tuple[str, ...]  # the task's own metrics, which add up over an episode


def shapes_of(experiment: Lowered) -> Shapes:
    leaves, tree = jax.tree.flatten(experiment)
    measure = _measure if is_built_in(experiment) else _measure.__wrapped__  # users' code can change without a sign
    return measure(tree, tuple(map(jax.typeof, leaves)), jax.config.jax_enable_x64)


@functools.lru_cache(1024)
def _measure(tree: Any, types: tuple[Any, ...], x64: bool) -> Shapes:
    experiment = tree.unflatten([jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in types])

    other_bytes = 0

    def build(experiment: Lowered) -> Any:
        nonlocal other_bytes
        iteration = Iteration(experiment)
        agent = iteration.bound.at(0.0)
        other_bytes = 4 * math.prod(iteration.shape) * (STEP_NUMBERS + 2 * agent.observation_space.size)
        if experiment.budget.episodes is None:
            other_bytes += (WINDOW_BYTES + 12 * math.prod(iteration.shape[1:])) * experiment.budget.points
        state = agent.init(seeded(0))
        policy = agent.policy(state)
        env, key = experiment.env, seeded(0)
        step = take_step(env, key, as_arrays(env.reset(key)), blank_action(agent.action_space))
        return state, policy, to_plain(policy), dict.fromkeys(step.metrics)

    with explaining_tracers(f"{type(experiment.env).__name__} or {type(experiment.agent).__name__}"):
        state, policy, stored, summed = jax.eval_shape(build, experiment)
    budget = experiment.budget
    curves = COLUMN_BYTES * (budget.points + budget.evaluations)
    working = count_bytes(state) + other_bytes + curves
    return Shapes(policy, by_name(stored), working + 4096, count_bytes(stored) + curves + 1024, tuple(summed))
