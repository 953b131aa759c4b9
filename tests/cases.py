"""Lists of parts that several tests go through."""

import functools

import numpy as np
import pandas as pd
import xarray as xr

import jaxrl_cont as rl

sweep = functools.partial(rl.sweep, progress=False)


def market(rows=120, assets=2, seed=0):
    steps = np.random.default_rng(seed).normal(0, 0.02, (rows, assets))
    return pd.DataFrame(
        100 * np.exp(steps.cumsum(axis=0)), pd.bdate_range("2020-01-01", periods=rows), list("ABCD")[:assets]
    )


ENVS = [
    rl.PuddleWorld(),
    rl.SuttonPuddleWorld(),
    rl.CartPole(),
    rl.MountainCar(),
    rl.MountainCarContinuous(),
    rl.Acrobot(),
    rl.Pendulum(),
    rl.RandomWalk(),
    rl.Wheels(),
    rl.Bet(),
    rl.Portfolio(market(), fee=0.001, window=1),
]


def name(part):
    return type(part).__name__


def assert_same_bits(a, b):
    """The records and the policies of two results."""
    xr.testing.assert_equal(a.data, b.data)
    for first, second in zip(a._trained.values.flat, b._trained.values.flat, strict=True):
        np.testing.assert_equal(first.policy, second.policy)
