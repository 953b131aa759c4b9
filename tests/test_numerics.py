"""The quick sine, cosine and random numbers, against NumPy and SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxrl_cont as rl
from jaxrl_cont.core import angles, chance

COUNT = 200_000


@pytest.mark.parametrize("run", [jax.jit, lambda function: function], ids=["jit", "eager"])
@pytest.mark.parametrize("reach", [1e-3, 2, 100, 10_000])
def test_sine_and_cosine_match_numpy(reach, run):
    angle = np.random.default_rng(0).uniform(-reach, reach, COUNT).astype(np.float32)
    sine, cosine = run(angles.sin_cos)(angle)
    np.testing.assert_allclose(sine, np.sin(angle.astype(float)), rtol=0, atol=3e-7 * min(reach, 1))
    np.testing.assert_allclose(cosine, np.cos(angle.astype(float)), rtol=0, atol=3e-7)


def test_huge_angles_are_as_right_as_float32_holds_them():
    angle = np.geomspace(1e4, 1e30, COUNT).astype(np.float32)
    sine, cosine = jax.jit(angles.sin_cos)(angle)
    assert np.abs([sine, cosine]).max() <= 1
    assert np.all(np.abs(sine - np.sin(angle.astype(float))) <= 2 * np.spacing(angle))
    assert np.isnan(angles.sin(jnp.array([np.nan, np.inf]))).all()


def test_float64_keeps_its_precision():
    angle = np.linspace(-50, 50, 1001)
    with jax.enable_x64(True):
        np.testing.assert_allclose(angles.sin(angle), np.sin(angle), rtol=0, atol=1e-15)


def test_a_wrapped_angle_points_the_same_way():
    angle = np.linspace(-100, 100, COUNT, dtype=np.float32)
    wrapped = np.asarray(angles.wrap(angle), float)
    assert np.abs(wrapped).max() <= np.float32(np.pi)
    np.testing.assert_allclose(np.exp(1j * wrapped), np.exp(1j * angle.astype(float)), atol=2e-5)


def test_the_dynamics_can_be_differentiated():
    env = rl.Pendulum()
    slope = jax.grad(lambda angle: env.step(jax.random.key(0), jnp.array([angle, 0.0]), jnp.zeros(1)).state[1])(4.0)
    assert slope == pytest.approx(env.dt * 1.5 * env.gravity * np.cos(4.0), rel=1e-5)


KEYS = {
    "consecutive seeds": lambda: jax.vmap(jax.random.key)(jnp.arange(COUNT)),
    "split": lambda: jax.random.split(jax.random.key(1), COUNT),
    "raw": lambda: jax.random.split(jax.random.PRNGKey(2), COUNT),
    "four words": lambda: jax.random.split(jax.random.key(3, impl="rbg"), COUNT),
}


@pytest.mark.parametrize("keys", KEYS)
def test_uniform_numbers_are_independent_within_a_key_and_between_neighbours(keys):
    draws = np.asarray(jax.vmap(lambda key: chance.uniform(key, (4,)))(KEYS[keys]()), float)
    assert 0 <= draws.min() < draws.max() < 1
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-4
    for together in (draws, draws[:, 0].reshape(-1, 4), (draws * 2**20) % 1):
        cells = np.histogramdd(together, 8, [(0, 1)] * 4)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 1e-4


def test_normal_numbers_are_normal_and_never_infinite(monkeypatch):
    draws = jax.vmap(lambda key: chance.normal(key, (2,)))(KEYS["consecutive seeds"]())
    assert stats.kstest(np.ravel(draws), "norm").pvalue > 1e-4
    monkeypatch.setattr(chance, "_scramble", lambda bits: jnp.array([0, 2**32 - 1], jnp.uint32) | bits * 0)
    extremes = jax.jit(lambda key: chance.normal(key, (2,)))(jax.random.key(0))
    np.testing.assert_allclose(extremes, stats.norm.ppf([2.0**-25, 1 - 2.0**-25]), rtol=1e-2)


def test_spaces_are_sampled_evenly():
    keys = KEYS["split"]()
    assert stats.chisquare(np.bincount(jax.vmap(rl.Discrete(7).sample)(keys), minlength=7)).pvalue > 1e-4
    points = jax.vmap(rl.Box([-2, 10], [1, 11]).sample)(keys)
    assert stats.kstest(points[:, 0], "uniform", (-2, 3)).pvalue > 1e-4
    assert stats.kstest(points[:, 1], "uniform", (10, 1)).pvalue > 1e-4
