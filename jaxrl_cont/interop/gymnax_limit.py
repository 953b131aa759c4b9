"""What `max_steps_in_episode` means in a gymnax task, judged by what the task does with it.

A limit that only stops episodes is a truncation, across which learners bootstrap. A limit that the task plays by is a
termination, since there is no future beyond it.
"""

import math
import warnings
from typing import Any, Literal

import jax
import numpy as np

from jaxrl_cont.core.parts import is_concrete
from jaxrl_cont.interop.gymnax_calls import Calls, limit_of
from jaxrl_cont.interop.gymnax_trial import Trial, play

# "cut": the limit stops an episode after that many steps, and has no other effect.
# "rule": it also changes what is seen or paid, or ends episodes sooner, or the agent sees the time.
# "late": episodes last longer than it says.
# "none": the task has no limit.
Role = Literal["cut", "rule", "late", "none"]

OUT_OF_REACH = 2**30  # A task may add to its limit, and must not overflow.
TRIAL_LIMIT = 4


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
        limited, free = play(calls, params, [limit, OUT_OF_REACH])
    except (TypeError, ValueError, IndexError):  # The task needs the limit as a Python number, such as a size.
        return "rule"
    if (limited.done[:, :-1] & limited.remembers[:, 1:]).any():
        warnings.warn(
            f"A wrapper in {type(task).__name__} carries state from one episode to the next, such as running "
            "statistics, which changes observations or rewards. Here each episode starts with the wrapper's `reset`, "
            "so that state starts again",
            stacklevel=2,
        )

    live = np.cumsum(limited.done, axis=1) == limited.done  # The episode had not ended before this step.
    ends_differ = live & (limited.done != free.done)
    if live[:, limit].any():  # A limit of 1 is the default that all params inherit, which a task may ignore.
        return "none" if limit == 1 and not ends_differ.any() else "late"
    ongoing = live & ~limited.done
    alike = np.array_equal(limited.reward[live], free.reward[live], equal_nan=True) and np.array_equal(
        limited.observation[ongoing], free.observation[ongoing], equal_nan=True
    )
    return "cut" if alike and not ends_differ[:, : limit - 1].any() and not _shows_time(free) else "rule"


def _shows_time(trial: Trial) -> bool:
    """Whether some observed number is the same in all episodes, and rises or falls with each step."""
    ongoing = np.cumsum(trial.done, axis=1) == 0
    steps = int((ongoing.sum(axis=0) > 1).sum())
    if steps < TRIAL_LIMIT:
        return False
    seen = [trial.observation[ongoing[:, step], step] for step in range(steps)]
    shared = np.all([(each == each[0]).all(axis=0) for each in seen], axis=0)
    changes = np.diff([each[0] for each in seen], axis=0)
    return bool((shared & ((changes > 0).all(axis=0) | (changes < 0).all(axis=0))).any())
