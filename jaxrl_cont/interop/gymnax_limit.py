"""What `max_steps_in_episode` means in a gymnax task, judged by what the task does with it.

A limit that only stops episodes is a truncation, across which learners bootstrap. A limit that the task plays by is a
termination, since there is no future beyond it.
"""

import dataclasses
import math
from typing import Any, Literal

import jax
import numpy as np

from jaxrl_cont.core import Discrete
from jaxrl_cont.core.parts import is_concrete
from jaxrl_cont.interop.gymnax_calls import Calls, Outcome

# "cut": the limit stops an episode after that many steps, and has no other effect.
# "rule": it also changes what is seen or paid, or ends episodes sooner, or the agent sees the time.
# "late": episodes end by it, but after more steps than it says.
# "none": the task has no limit.
Role = Literal["cut", "rule", "late", "none"]

OUT_OF_REACH = 2**31 - 1
TRIAL_LIMIT, TRIAL_STEPS, TRIAL_EPISODES = 4, 10, 16


def limit_of(params: Any) -> Any:
    return getattr(params, "max_steps_in_episode", None)


def with_limit(params: Any, limit: Any) -> Any:
    if isinstance(limit_of(params), float) and isinstance(limit, int):
        limit = float(limit)
    if hasattr(params, "_replace"):
        return params._replace(max_steps_in_episode=limit)
    return dataclasses.replace(params, max_steps_in_episode=limit)


def role_of_limit(task: Any, params: Any) -> Role:
    """Plays a few short episodes under a small limit and, with the same actions and chances, under none."""
    if limit_of(params) is None:
        return "none"
    if not is_concrete(params):
        return "cut"
    calls, limit = Calls(task, params), min(math.ceil(limit_of(params)), TRIAL_LIMIT)
    try:
        jax.eval_shape(lambda: calls.reset(jax.random.key(0), params))
    except Exception as error:
        error.add_note(f"The gymnax task {type(task).__name__} failed in its first reset and step.")
        raise
    try:
        limited, free = _trial(calls, params, limit)
    except (TypeError, ValueError, IndexError):  # The task needs the limit as a Python number, such as a size.
        return "rule"

    live = np.cumsum(limited.done, axis=1) == limited.done  # The episode had not ended before this step.
    ends_differ = live & (limited.done != free.done)
    if live[:, limit].any() and ends_differ.any():
        return "late"
    if live[:, limit].any() and limit == 1:  # This is the default that all params inherit, and the task ignores it.
        return "none"
    ongoing = live & ~limited.done
    alike = np.array_equal(limited.reward[live], free.reward[live], equal_nan=True) and np.array_equal(
        limited.observation[ongoing], free.observation[ongoing], equal_nan=True
    )
    return "cut" if alike and not ends_differ[:, : limit - 1].any() and not _shows_time(free) else "rule"


def _trial(calls: Calls, params: Any, limit: int) -> list[Outcome]:
    """What happens under `limit` and under none. Each field has the leading axes [episodes, steps]."""
    random, shape, space = np.random.default_rng(0), (TRIAL_EPISODES, TRIAL_STEPS), calls.action_space
    if isinstance(space, Discrete):
        actions = random.integers(space.n, size=shape)
    else:
        middle, reach = np.clip(0, space.low, space.high), np.inf if space.bounded else 1
        low, high = np.maximum(space.low, middle - reach), np.minimum(space.high, middle + reach)
        actions = random.uniform(low, high, (*shape, space.size))  # type: ignore[assignment]
    keys = random.integers(2**32, size=(TRIAL_EPISODES, 1 + TRIAL_STEPS, 2), dtype=np.uint32)

    def play(limit: jax.Array, keys: jax.Array, actions: jax.Array) -> Outcome:
        own, keys = with_limit(params, limit), jax.random.wrap_key_data(keys, impl="threefry2x32")

        def advance(state: Any, inputs: tuple[jax.Array, jax.Array]) -> tuple[Any, Outcome]:
            outcome = calls.step(inputs[0], state, inputs[1], own)
            return outcome.state, outcome._replace(state=None)

        return jax.lax.scan(advance, calls.reset(keys[0], own)[1], (keys[1:], actions))[1]

    # Compiling ahead of time gives numbers even where the task is made inside `jit`.
    number = float if isinstance(limit_of(params), float) else int
    program = jax.jit(jax.vmap(play, (None, 0, 0))).lower(number(limit), keys, actions).compile()
    return [jax.device_get(program(number(each), keys, actions)) for each in (limit, OUT_OF_REACH)]


def _shows_time(trial: Outcome) -> bool:
    """Whether some observed number is the same in all episodes, and rises or falls with each step."""
    ongoing = np.cumsum(trial.done, axis=1) == 0
    steps = int((ongoing.sum(axis=0) > 1).sum())
    if steps < TRIAL_LIMIT:
        return False
    seen = [trial.observation[ongoing[:, step], step] for step in range(steps)]
    shared = np.all([(each == each[0]).all(axis=0) for each in seen], axis=0)
    changes = np.diff([each[0] for each in seen], axis=0)
    return bool((shared & ((changes > 0).all(axis=0) | (changes < 0).all(axis=0))).any())
