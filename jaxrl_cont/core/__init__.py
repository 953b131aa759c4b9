"""Protocols, spaces and kinds of field. Imports nothing else from the package."""

from jaxrl_cont.core.parts import Part, derived, setting
from jaxrl_cont.core.protocols import (
    Agent,
    Basis,
    Environment,
    Features,
    Metrics,
    Rollout,
    Step,
    Transform,
    Transition,
)
from jaxrl_cont.core.schedules import ExponentialSchedule, LinearSchedule, Schedule, Scheduled
from jaxrl_cont.core.spaces import Box, Discrete, Space

__all__ = [
    "Agent",
    "Basis",
    "Box",
    "Discrete",
    "Environment",
    "ExponentialSchedule",
    "Features",
    "LinearSchedule",
    "Metrics",
    "Part",
    "Rollout",
    "Schedule",
    "Scheduled",
    "Space",
    "Step",
    "Transform",
    "Transition",
    "derived",
    "setting",
]
