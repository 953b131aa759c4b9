"""Bad settings fail before any compile and name themselves. Untidy ones mean what clean ones do."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl_cont as rl
from tests.cases import assert_same_bits, sweep
from tests.own import Corridor

PUDDLE = rl.Experiment(rl.PuddleWorld(), rl.QLearning(), episodes=10)


def on(env, agent, *reward):
    return rl.Experiment(env, agent, *reward, steps=10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rl.Triangular(1), "Triangular.n must be at least 2"),
        (lambda: rl.RBF((3, 1)), "RBF.n must be at least 2"),
        (lambda: rl.RBF(2.5), "RBF.n must be a whole number"),
        (lambda: rl.QLearning(gamma=1.1), "QLearning.gamma"),
        (lambda: rl.Sarsa(epsilon=-0.1), "Sarsa.epsilon"),
        (lambda: rl.Sarsa(epsilon=rl.LinearSchedule(2, 0)), "Sarsa.epsilon"),
        (lambda: rl.QLearning(alpha=float("nan")), "QLearning.alpha must be a finite number"),
        (lambda: rl.QLearning(alpha=[0.1, 0.2]), "sweep's grid"),
        (lambda: rl.QLearning(trace="true_online"), "'accumulating', 'replacing'"),
        (lambda: rl.QLearning(rl.RBF), r"Add the brackets: RBF\(\)"),
        (lambda: rl.CartPole(pole_mass=np.nan), "CartPole.pole_mass"),
        (lambda: rl.Bet((1, -1), (0.5, 0.6)), "add up to 1.1"),
        (lambda: rl.Experiment(rl.CartPole(), rl.PPO()), "needs a budget"),
        (lambda: rl.Experiment(rl.CartPole(), rl.PPO(), steps=1e10), "Experiment.steps"),
        (lambda: on(rl.PuddleWorld(), rl.QLearning(), rl.Compound(0.5)), "scale=0.01 would do"),
        (lambda: on(rl.Wheels(), rl.QLearning(), rl.Compound(1)), "scale=0.99 would do"),
        (lambda: on(rl.CartPole(), rl.Sarsa(rl.Fourier(), trace="replacing")), "can be negative"),
        (lambda: on(rl.Acrobot(), rl.Sarsa(rl.RBF(41))), r"14,250,312,723 weights \(57.0 GB\)"),
        (lambda: on(rl.MountainCar(), rl.Sarsa(rl.RBF((3, 3, 3)))), "3 counts in `n`, but its features span 2"),
        (lambda: on(rl.CartPole(), rl.Sarsa(candidates=3)), "is for continuous actions"),
        (lambda: on(rl.Pendulum(), rl.Sarsa(candidates=[0, 3])), "lie outside"),
        (lambda: on(rl.CartPole(), rl.PPO(1, 10, minibatches=3)), "must divide"),
        (lambda: sweep(PUDDLE, {"agent.alhpa": [0.1]}, seeds=1), "Did you mean 'agent.alpha'"),
        (lambda: sweep(PUDDLE, {"n": [3]}, seeds=1), "Did you mean 'agent.basis.n'"),
        (lambda: sweep(PUDDLE, {"agent.basis": [rl.RBF(), rl.Tiles()], "agent.basis.n": [3]}, seeds=1), "Tiles has no"),
        (lambda: sweep(PUDDLE, {"agent.gamma": [0.9, 2]}, seeds=1), "at gamma=2"),
        (lambda: sweep(PUDDLE, {"agent.alpha": []}, seeds=1), "'agent.alpha' is empty"),
        (lambda: sweep(PUDDLE, {"agent.alpha": 0.1}, seeds=1), "must be a list"),
        (lambda: sweep(PUDDLE, {"agent.alpha": [1, 1.0]}, seeds=1), "1.0 is repeated"),
        (lambda: sweep(PUDDLE, seeds=[3, 4, 3]), "Seed 3 is repeated"),
        (lambda: sweep(PUDDLE, seeds=0), "1 or more"),
        (lambda: sweep(PUDDLE, seeds=1, width=3), "power of two"),
        (lambda: sweep(PUDDLE, seeds=1, devices=99), "`devices`"),
        (lambda: sweep(PUDDLE, {"agent": [rl.Sarsa(), rl.QLearning()]}, seeds=1, one_program=True), "needs 2 programs"),
        (
            lambda: sweep(dataclasses.replace(PUDDLE, episodes=10**9), seeds=1000),
            r"needs about 16,000.0 GB.*fewer seeds",
        ),
        (lambda: rl.stack([PUDDLE, on(Corridor(), rl.Sarsa())]), "cannot be stacked"),
    ],
)
def test_a_bad_setting_is_named(make, message, compiles):
    with pytest.raises(ValueError, match=message):
        make()
    assert not compiles


def test_the_suggested_scale_would_do():
    assert on(rl.PuddleWorld(), rl.QLearning(), rl.Compound(0.5, scale=0.01)).reward.scale == 0.01


def test_untidy_settings_equal_clean_ones():
    assert rl.RBF(np.int64(4)) == rl.RBF(4.0) == rl.RBF(jnp.array(4)) == rl.RBF(4)
    assert rl.RBF([3, 4]) == rl.RBF(np.array([3, 4])) == rl.RBF(range(3, 5)) == rl.RBF((3, 4)) != rl.RBF((4, 3))
    assert rl.Experiment(rl.CartPole(), rl.PPO(actor_layers=[8]), steps=1e5).steps == 100_000


def test_an_untidy_grid_equals_a_clean_one(car):
    clean = sweep(car, {"agent.alpha": [0.1, 0.5]}, seeds=2)
    for alphas, seeds in [
        (np.float32([0.1, 0.5]), np.int64(2)),
        (jnp.array([0.1, 0.5]), range(2)),
        (iter((0.1, 0.5)), np.arange(2)),
    ]:
        assert_same_bits(sweep(car, {"agent.alpha": alphas}, seeds=seeds), clean)
