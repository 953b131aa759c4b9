"""Vectorised reinforcement-learning studies in JAX."""

from jaxrl_cont import presets
from jaxrl_cont.agents import PPO, TD, ActorCritic, ProfitSharing, QLearning, Sarsa
from jaxrl_cont.backtesting import backtest, baselines, performance, plot_wealth
from jaxrl_cont.bases import RBF, Fourier, Tiles, Triangular
from jaxrl_cont.conformance import check_agent, check_env
from jaxrl_cont.core import (
    Agent,
    Basis,
    Box,
    Discrete,
    Environment,
    ExponentialSchedule,
    Features,
    LinearSchedule,
    Rollout,
    Schedule,
    Scheduled,
    Step,
    Transform,
    Transition,
    setting,
)
from jaxrl_cont.core.stepping import ConformanceError
from jaxrl_cont.engine.checkpoint import CheckpointError
from jaxrl_cont.envs import (
    Acrobot,
    Bet,
    CartPole,
    MountainCar,
    MountainCarContinuous,
    Pendulum,
    Portfolio,
    PuddleWorld,
    RandomWalk,
    SuttonPuddleWorld,
    Wheels,
)
from jaxrl_cont.experiment import Experiment, stack
from jaxrl_cont.interop import from_gymnax, to_gymnasium
from jaxrl_cont.loop import STATUSES, train
from jaxrl_cont.results import Best, Policy, Results, concat, load
from jaxrl_cont.rewards import Compound, Identity, LearnedCompound, Scale
from jaxrl_cont.sweeping import Progress, partial_results, sweep

__all__ = [
    "PPO",
    "RBF",
    "STATUSES",
    "TD",
    "Acrobot",
    "ActorCritic",
    "Agent",
    "Basis",
    "Best",
    "Bet",
    "Box",
    "CartPole",
    "CheckpointError",
    "Compound",
    "ConformanceError",
    "Discrete",
    "Environment",
    "Experiment",
    "ExponentialSchedule",
    "Features",
    "Fourier",
    "Identity",
    "LearnedCompound",
    "LinearSchedule",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
    "Policy",
    "Portfolio",
    "ProfitSharing",
    "Progress",
    "PuddleWorld",
    "QLearning",
    "RandomWalk",
    "Results",
    "Rollout",
    "Sarsa",
    "Scale",
    "Schedule",
    "Scheduled",
    "Step",
    "SuttonPuddleWorld",
    "Tiles",
    "Transform",
    "Transition",
    "Triangular",
    "Wheels",
    "backtest",
    "baselines",
    "check_agent",
    "check_env",
    "concat",
    "from_gymnax",
    "load",
    "partial_results",
    "performance",
    "plot_wealth",
    "presets",
    "setting",
    "stack",
    "sweep",
    "to_gymnasium",
    "train",
]
