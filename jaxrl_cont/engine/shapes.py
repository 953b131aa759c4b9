"""The sizes of a run, known without running or compiling it."""

import functools
from typing import Any, NamedTuple

import jax

from jaxrl_cont.core.trees import by_name, count_bytes, to_plain
from jaxrl_cont.engine.program import is_built_in
from jaxrl_cont.experiment import Lowered

COLUMN_BYTES = 16  # of one point of the curves, with the usual four columns


class Shapes(NamedTuple):
    policy: Any  # the agent's policy, as shapes
    stored: dict[str, Any]  # the same as plain arrays, by name
    working_bytes: int  # of a run in progress
    result_bytes: int


def shapes_of(experiment: Lowered) -> Shapes:
    leaves, tree = jax.tree.flatten(experiment)
    measure = _measure if is_built_in(experiment) else _measure.__wrapped__  # users' code can change without a sign
    return measure(tree, tuple(map(jax.typeof, leaves)), jax.config.jax_enable_x64)


@functools.lru_cache(1024)
def _measure(tree: Any, types: tuple[Any, ...], x64: bool) -> Shapes:
    experiment = tree.unflatten([jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in types])

    def build(experiment: Lowered) -> Any:
        agent = experiment.agent.bind(experiment.env).at(0.0)
        state = agent.init(jax.random.key(0))
        policy = agent.policy(state)
        return state, policy, to_plain(policy)

    state, policy, stored = jax.eval_shape(build, experiment)
    curves = COLUMN_BYTES * (experiment.budget.points + experiment.budget.evaluations)
    return Shapes(policy, by_name(stored), count_bytes(state) + curves + 4096, count_bytes(stored) + curves + 1024)
