import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.linear import Encoder
from tests import reference
from tests.cases import sweep

points = st.lists(st.floats(0, 1, width=32, allow_subnormal=False), min_size=3, max_size=3).map(np.array)


@jax.jit
def _dense(basis, point):
    return Encoder(basis, rl.Box([0] * len(point), 1)).dense(point)


def dense(basis, point):
    return np.asarray(_dense(basis.lower(), np.array(point, float)))


def test_triangular_between_two_centres():
    assert_allclose(dense(rl.Triangular(3), [0.25]), (0.5, 0.5, 0))


@given(points, st.sampled_from([2, 5]))
def test_triangular_features_add_up_to_one(point, n):
    features = dense(rl.Triangular(n), point)
    assert features.shape == (n**3,)
    assert features.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "basis",
    [
        rl.Triangular((2, 7, 4)),
        rl.RBF(4),
        rl.RBF((12, 3, 9)),
        rl.RBF(14, width=0.8, normalized=True),
        rl.Fourier((2, 0, 5)),
        rl.Tiles(8, (4, 2, 8)),
        rl.Tiles(6, 1),
        rl.Tiles(6, 1, offsets="odd"),
        rl.Tiles(15, 2),
    ],
    ids=repr,
)
@given(point=points.map(lambda point: np.round(point * 1024) / 1024))
def test_features_equal_their_definition(basis, point):
    assert_allclose(dense(basis, point), reference.features(basis, point)[0], atol=3e-6)


@pytest.mark.parametrize("basis", [rl.Triangular(4), rl.Tiles(2, 3)], ids=repr)
def test_a_point_outside_counts_as_the_nearest_inside(basis):
    assert_allclose(dense(basis, [-3, 1e38, 0.5]), dense(basis, [0, 1, 0.5]))


@pytest.mark.parametrize("tilings", [2, 3, 5, 6, 7, 8, 9, 15])
def test_each_tiling_has_its_own_offset_on_every_axis(tilings):
    # Along an axis of one tile, each of the `tilings` intervals between offsets then has its own set of active tiles.
    features, middles = jax.vmap(rl.Tiles(tilings, 1).features), (np.arange(tilings) + 0.5) / tilings
    for axis in np.eye(5):
        assert len(np.unique(features(np.outer(middles, axis)).index, axis=0)) == tilings


def test_counts_of_tilings_share_a_program_and_keep_their_own_offsets():
    bases = [rl.Tiles(count, 3) for count in (3, 6, 7)]
    experiment = rl.Experiment(rl.MountainCar(), rl.Sarsa(bases[0]), steps=100)
    sweep(experiment, {"agent.basis.tilings": [3, 6, 7]}, seeds=1, one_program=True)
    stacked = rl.stack(dataclasses.replace(experiment, agent=rl.Sarsa(basis)) for basis in bases).agent.basis
    point = np.array([0.21, 0.43, 0.88])
    for basis, padded in zip(bases, jax.vmap(_dense, (0, None))(stacked, point), strict=True):
        expected = reference.features(basis, point)[0]
        assert_allclose(padded, np.pad(expected, (0, len(padded) - len(expected))))


def test_rounding_never_leads_beyond_the_last_tile():
    basis = rl.Tiles(64, 1_000_000)
    assert basis.features(np.ones(1, np.float32)).index.max() < np.prod(basis.shape(1))
