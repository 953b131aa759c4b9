"""An environment behind Gymnasium's stateful interface."""

from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Discrete, Environment, Space
from jaxrl_cont.core.trees import as_arrays, like


class GymnasiumEnv(gymnasium.Env[np.ndarray, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, env: Environment, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"`render_mode` must be None or 'rgb_array', not {render_mode!r}")
        self.task, self.render_mode = env.lower(), render_mode
        self.observation_space, self.action_space = _convert(env.observation_space), _convert(env.action_space)
        self.state: Any = None
        task = self.task

        def reset(seed: jax.Array) -> tuple[Any, ...]:
            reset_key, key = jax.random.split(jax.random.key(seed))
            state = as_arrays(task.reset(reset_key))
            return jax.random.key_data(key), state, task.observe(state)

        def step(key: jax.Array, time: jax.Array, state: Any, action: jax.Array) -> tuple[Any, ...]:
            step = task.step(jax.random.fold_in(jax.random.wrap_key_data(key), time), state, action)
            return like(step.state, state), (task.observe(step.state), step.reward, step.terminated, dict(step.metrics))

        self._reset, self._step = jax.jit(reset), jax.jit(step)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._key, self.state, observation = self._reset(self.np_random.integers(2**32, dtype=np.uint32))
        self._time = 0
        return np.array(observation, np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step()")
        discrete = isinstance(self.action_space, gymnasium.spaces.Discrete)
        if discrete and action not in self.action_space:
            raise ValueError(f"The action {action!r} is not in {self.action_space}")
        action = np.reshape(
            np.asarray(action, jnp.result_type(int if discrete else float)), self.action_space.shape or ()
        )
        self.state, (observation, reward, terminated, metrics) = self._step(self._key, self._time, self.state, action)
        self._time += 1
        info = {name: float(value) for name, value in metrics.items()}
        return (
            np.array(observation, np.float32),
            float(reward),
            bool(terminated),
            self._time >= self.task.horizon,
            info,
        )

    def render(self) -> Any:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        if self.render_mode is None:
            return None
        canvas = FigureCanvasAgg(Figure((4, 4)))
        self.task.draw(canvas.figure.subplots(), jax.device_get(self.state))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]


def _convert(space: Space) -> Any:
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.n)
    if not space.strict:
        return gymnasium.spaces.Box(-np.inf, np.inf, (space.size,))
    return gymnasium.spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
