import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.linear import Encoder
from tests import reference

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
    ],
    ids=repr,
)
@given(point=points.map(lambda point: np.round(point * 1024) / 1024))
def test_features_equal_their_definition(basis, point):
    assert_allclose(dense(basis, point), reference.features(basis, point)[0], atol=3e-6)


@pytest.mark.parametrize("basis", [rl.Triangular(4), rl.Tiles(2, 3)], ids=repr)
def test_a_point_outside_counts_as_the_nearest_inside(basis):
    assert_allclose(dense(basis, [-3, np.inf, 0.5]), dense(basis, [0, 1, 0.5]))
