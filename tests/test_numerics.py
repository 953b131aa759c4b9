"""The quick sine, cosine and random numbers, against NumPy and SciPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxrl_cont as rl
from jaxrl_cont.core import angles, chance

COUNT = 200_000


@pytest.mark.parametrize("reach", [1e-3, 2, 100, 10_000])
def test_sine_and_cosine_match_numpy(reach):
    angle = np.random.default_rng(0).uniform(-reach, reach, COUNT).astype(np.float32)
    sine, cosine = angles.sin_cos(angle)
    np.testing.assert_allclose(sine, np.sin(angle.astype(float)), rtol=0, atol=3e-7 * min(reach, 1))
    np.testing.assert_allclose(cosine, np.cos(angle.astype(float)), rtol=0, atol=3e-7)


def test_huge_angles_are_as_right_as_float32_holds_them():
    angle = np.geomspace(1e4, 1e30, COUNT).astype(np.float32)
    sine, cosine = angles.sin_cos(angle)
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


@pytest.mark.parametrize("varied", ["seed", "number", "stream"])
def test_numbered_keys_are_distinct_and_random(varied):
    given = {"seed": 0, "number": 0, "stream": 0} | {varied: np.arange(COUNT)}
    keys = jax.vmap(lambda seed, *rest: chance.numbered_keys(jax.random.key(seed), *rest))(
        *np.broadcast_arrays(*given.values())
    )
    words = np.asarray(jax.random.key_data(keys))
    assert len(np.unique(words.copy().view(np.uint64))) == COUNT
    for draws in (np.asarray(jax.vmap(chance.two_uniforms)(keys)), words % 8 / 8):
        cells = np.histogramdd(draws.reshape(-1, 4), 8, [(0, 1)] * 4)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 1e-4


def test_keys_suit_every_sampler_of_jax():
    counts = jax.vmap(lambda key: jax.random.poisson(key, 3.0))(chance.split(jax.random.key(0, impl="rbg"), 10_000))
    assert counts.mean() == pytest.approx(3, abs=0.07)


@pytest.mark.parametrize("count", [1, 2, 7, 512, 1001])
def test_a_permutation_holds_each_number_once(count):
    assert sorted(chance.permutation(jax.random.key(count), count).tolist()) == list(range(count))


def test_all_orders_are_equally_likely():
    orders = np.asarray(jax.vmap(lambda key: chance.permutation(key, 5))(KEYS["consecutive seeds"]()[:50_000]))
    seen, counts = np.unique(orders, axis=0, return_counts=True)
    assert seen.tolist() == [list(order) for order in itertools.permutations(range(5))]
    assert stats.chisquare(counts).pvalue > 1e-4


def test_neighbours_fall_into_minibatches_independently():
    orders = np.asarray(jax.vmap(lambda key: chance.permutation(key, 512))(KEYS["split"]()[:20_000]))
    minibatch = np.argsort(orders, axis=1) // 128
    assert stats.chisquare(np.bincount(minibatch[:, :3] @ [1, 4, 16])).pvalue > 1e-4
