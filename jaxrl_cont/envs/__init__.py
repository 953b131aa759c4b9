"""The built-in tasks."""

from jaxrl_cont.envs.acrobot import Acrobot
from jaxrl_cont.envs.cart_pole import CartPole
from jaxrl_cont.envs.lotteries import Bet, Wheels
from jaxrl_cont.envs.mountain_car import MountainCar, MountainCarContinuous
from jaxrl_cont.envs.pendulum import Pendulum
from jaxrl_cont.envs.portfolio import Portfolio
from jaxrl_cont.envs.puddle_world import PuddleWorld
from jaxrl_cont.envs.random_walk import RandomWalk
from jaxrl_cont.envs.sutton_puddle_world import SuttonPuddleWorld

__all__ = [
    "Acrobot",
    "Bet",
    "CartPole",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
    "Portfolio",
    "PuddleWorld",
    "RandomWalk",
    "SuttonPuddleWorld",
    "Wheels",
]
