"""MushroomRL's SARSA(λ) with tiles, on Gymnasium's Mountain Car. Its traces accumulate, as it has no others."""

import time
from typing import Any

import gymnasium
import numpy as np
from mushroom_rl.algorithms.value import SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete


class MountainCar(Environment):
    def __init__(self, max_steps: int) -> None:
        self.task = gymnasium.make("MountainCar-v0").unwrapped
        super().__init__(MDPInfo(Box(self.task.low, self.task.high), Discrete(3), 1.0, max_steps))

    def reset(self, state: Any = None) -> np.ndarray:
        return self.task.reset()[0]

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        return *self.task.step(action[0])[:3], {}


def steps_per_second(
    seed: int, steps: int, max_steps: int, tilings: int, tiles: int, alpha: float, lam: float, epsilon: float
) -> float:
    np.random.seed(seed)
    env = MountainCar(max_steps)
    features = Features(tilings=Tiles.generate(tilings, [tiles, tiles], env.task.low, env.task.high))
    shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
    agent = SARSALambdaContinuous(
        env.info, EpsGreedy(epsilon), LinearApproximator, Parameter(alpha), lam, features, shapes
    )
    began = time.perf_counter()
    Core(agent, env).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
    return steps / (time.perf_counter() - began)
