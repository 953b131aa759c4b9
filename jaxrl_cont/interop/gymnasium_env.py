"""An environment behind Gymnasium's stateful interface."""

import functools
import warnings
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Discrete, Environment, Space
from jaxrl_cont.core.chance import seeded
from jaxrl_cont.core.trees import as_arrays


class GymnasiumEnv(gymnasium.Env[np.ndarray, Any]):
    """See `to_gymnasium`. A pickled or copied one goes on from the same step, with the same random numbers."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, env: Environment, render_mode: str | None = None) -> None:
        if not isinstance(env, Environment):
            raise ValueError(f"to_gymnasium takes an instance of a jaxrl_cont.Environment, not {env!r}")
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"`render_mode` must be None or 'rgb_array', not {render_mode!r}")
        self.task, self.render_mode = env.lower(), render_mode
        self.observation_space, self.action_space = _convert(env.observation_space), _convert(env.action_space)
        self.state: Any = None
        self._compile()

    def _compile(self) -> None:
        self._reset, self._step = (jax.jit(functools.partial(each, self.task)) for each in (_reset, _step))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_reset", "_step")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._compile()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            warnings.warn(f"`options` has no effect here. Give {type(self.task).__name__} its settings", stacklevel=2)
        super().reset(seed=seed)
        self._key, self.state, observation = self._reset(self.np_random.integers(2**32, dtype=np.uint32))
        self._time = 0
        return self._checked_observation(observation), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step()")
        self.state, *outcome = self._step(self._key, self._time, self.state, self._checked_action(action))
        self._time += 1
        observation, reward, terminated, metrics = jax.device_get(outcome)
        return (
            self._checked_observation(observation),
            float(_number("reward", reward)),
            bool(_number("terminated", terminated)),
            self._time >= self.task.horizon,
            {name: float(_number(name, value)) for name, value in metrics.items()},
        )

    def _checked_action(self, action: Any) -> np.ndarray:
        space, array = self.action_space, np.asarray(action)
        if isinstance(space, gymnasium.spaces.Discrete):
            if array.shape == () and array.dtype.kind in "biu" and 0 <= array < space.n:
                return array.astype(jnp.result_type(int))
        elif array.size == space.shape[0] and array.dtype.kind in "biuf" and not np.isnan(array).any():
            return array.astype(space.dtype).reshape(space.shape)
        raise ValueError(f"The action {action!r} is not in {space}")

    def _checked_observation(self, observation: Any) -> np.ndarray:
        space = self.observation_space
        if np.shape(observation) != space.shape:
            raise ValueError(
                f"{type(self.task).__name__}.observe gives the shape {np.shape(observation)}, but its "
                f"`observation_space` has {space.shape}"
            )
        return np.array(observation, space.dtype)

    def render(self) -> Any:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        if self.render_mode is None:
            return None
        canvas = FigureCanvasAgg(Figure((4, 4)))
        self.task.draw(canvas.figure.subplots(), jax.device_get(self.state))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]


def _reset(task: Environment, seed: jax.Array) -> tuple[Any, ...]:
    reset_key, key = jax.random.split(seeded(seed))
    state = as_arrays(task.reset(reset_key))
    return jax.random.key_data(key), state, task.observe(state)


def _step(task: Environment, key: jax.Array, time: jax.Array, state: Any, action: jax.Array) -> tuple[Any, ...]:
    step = task.step(jax.random.fold_in(jax.random.wrap_key_data(key, impl="threefry2x32"), time), state, action)
    return as_arrays(step.state), task.observe(step.state), step.reward, step.terminated, dict(step.metrics)


def _number(name: str, value: np.ndarray) -> Any:
    if value.size != 1:
        raise ValueError(f"`{name}` must be one number, but has the shape {value.shape}")
    return value.item()


def _convert(space: Space) -> Any:
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.n)
    dtype = jnp.result_type(float).type  # float64 where JAX is set to it
    if not space.strict:
        return gymnasium.spaces.Box(-np.inf, np.inf, (space.size,), dtype)
    return gymnasium.spaces.Box(space.low.astype(dtype), space.high.astype(dtype), dtype=dtype)
