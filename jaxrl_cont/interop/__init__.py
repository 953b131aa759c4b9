"""Bridges to Gymnasium and gymnax. Neither is imported until it is used."""

from typing import Any

from jaxrl_cont.core import Environment
from jaxrl_cont.interop.gymnax_tasks import from_gymnax

__all__ = ["from_gymnax", "to_gymnasium"]


def to_gymnasium(env: Environment, render_mode: str | None = None) -> Any:
    """`env` as a `gymnasium.Env`, with its time limit. `render_mode="rgb_array"` shows what `env.draw` draws."""
    from jaxrl_cont.interop.gymnasium_env import GymnasiumEnv

    return GymnasiumEnv(env, render_mode)
