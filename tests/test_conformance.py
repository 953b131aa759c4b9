import itertools

import jax.numpy as jnp
import pytest

import jaxrl_cont as rl
from tests.cases import ENVS, name
from tests.own import Corridor, TableQ


@pytest.mark.parametrize("env", [*ENVS, Corridor()], ids=name)
def test_environments_conform(env):
    rl.check_env(env)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, action: (state, 0.0, False), "must return jaxrl_cont.Step"),
        (lambda state, action: rl.Step(state if action else -state, 0.0, False), "jnp.where"),
        (lambda state, action: rl.Step(state, state, False), "`reward` must be a scalar"),
        (lambda state, action: rl.Step(state, 0.0, 0), "must be a boolean"),
        (lambda state, action: rl.Step(state.astype(int), 0.0, False), r"float32\[1\] from `reset`, but int32\[1\]"),
        (lambda state, action: rl.Step(state + 1, 0.0, False), "lies outside"),
        (lambda state, action: rl.Step(state, jnp.log(state[0]), False), "NaN or infinite"),
        (lambda state, action, calls=itertools.count(): rl.Step(state, float(next(calls)), False), "same keys"),  # noqa: B008
    ],
)
def test_a_broken_environment_is_explained(step, message):
    class Broken(Corridor):
        def step(self, key, state, action):
            return step(state, action)

    with pytest.raises(rl.ConformanceError, match=message):
        rl.check_env(Broken())


@pytest.mark.parametrize(
    ("method", "broken", "message"),
    [
        ("act", lambda *_: 0, r"must return \(action, extras\)"),
        ("act", lambda *_: (0.5, None), "must give one integer"),
        ("greedy", lambda *_: 7, "not in Discrete"),
        ("update", lambda self, table, *_: table, r"must return \(state, metrics\)"),
        ("update", lambda self, table, *_: (table + 1, {}), "valid was False"),
    ],
)
def test_a_broken_agent_is_explained(method, broken, message):
    with pytest.raises(rl.ConformanceError, match=message):
        rl.check_agent(type("Broken", (TableQ,), {method: broken})(), Corridor())
