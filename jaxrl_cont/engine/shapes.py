"""The sizes of a run, known without running or compiling it."""

from typing import Any, NamedTuple

import jax

from jaxrl_cont.core.trees import by_name, count_bytes, to_plain
from jaxrl_cont.experiment import Lowered

COLUMN_BYTES = 16  # of one point of the curves, with the usual four columns


class Shapes(NamedTuple):
    policy: Any  # the agent's policy, as shapes
    stored: dict[str, Any]  # the same as plain arrays, by name
    working_bytes: int  # of a run in progress
    result_bytes: int


def shapes_of(experiment: Lowered) -> Shapes:
    def build(experiment: Lowered) -> Any:
        agent = experiment.agent.bind(experiment.env).at(0.0)
        state = agent.init(jax.random.key(0))
        policy = agent.policy(state)
        return state, policy, to_plain(policy)

    state, policy, stored = jax.eval_shape(build, experiment)
    curves = COLUMN_BYTES * (experiment.budget.points + experiment.budget.evaluations)
    return Shapes(policy, by_name(stored), count_bytes(state) + curves + 4096, count_bytes(stored) + curves + 1024)
