import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from jaxrl_cont.results.statistics import interval, paired

samples = st.tuples(st.integers(0, 1000), st.integers(5, 40)).map(
    lambda x: np.random.default_rng(x[0]).normal(size=(2, x[1]))
)


@pytest.mark.parametrize("seeds", [5, 10, 30])
@pytest.mark.parametrize("statistic", ["mean", "median", "iqm"])
@pytest.mark.parametrize("shape", ["normal", "uniform", "logistic"])
def test_intervals_cover_about_95_percent(seeds, statistic, shape):
    scores = getattr(np.random.default_rng(seeds), shape)(size=(4000, seeds)) - 0.5 * (shape == "uniform")
    _, low, high = interval(scores, statistic)
    slack = 0.02 if statistic == "mean" else 0.035
    assert np.mean((low <= 0) & (high >= 0)) == pytest.approx(0.95, abs=slack)


@given(samples)
def test_estimates_equal_scipys(scores):
    a, b = scores
    assert_allclose(interval(a)[1:], stats.ttest_1samp(a, 0).confidence_interval())
    assert_allclose(interval(a, "iqm").estimate, stats.trim_mean(a, 0.25))
    row, test = paired(a, b), stats.ttest_rel(a, b)
    assert_allclose([row["low"], row["high"], row["p_value"]], [*test.confidence_interval(), test.pvalue])
    assert row["probability_of_improvement"] == pytest.approx(np.mean(a[:, None] > b))


def test_the_correction_keeps_false_findings_rare():
    families = np.random.default_rng(0).normal(size=(150, 8, 2, 6))

    def share(comparisons):
        return np.mean(
            [any(paired(*pair, comparisons=comparisons)["verdict"] != "cannot tell" for pair in f) for f in families]
        )

    assert share(8) < 0.09 < 0.25 < share(1)


def test_few_seeds_give_no_verdict():
    assert paired(np.array([9.0, 9.1, 9.2]), np.zeros(3))["verdict"] == "too few seeds"
    assert np.isnan(interval(np.array([1.0])).low)


def test_differences_without_spread_have_a_verdict():
    assert paired(np.ones(10), np.zeros(10))["verdict"] == "higher"
    assert paired(np.full(10, -np.inf), np.zeros(10))["verdict"] == "lower"
    assert paired(np.ones(10), np.ones(10))["verdict"] == "cannot tell"


def test_a_few_ruined_seeds_make_a_setting_lower():
    growth = np.array([-np.inf] * 2 + [0.02] * 38)
    assert paired(growth, np.zeros(40))["verdict"] == "lower"
    assert paired(growth, growth[::-1] / 2)["verdict"] == "cannot tell"


def test_a_spread_of_nothing_and_a_tiny_one_get_one_verdict():
    assert {paired(np.array([500.0] * 4 + [x]), np.full(5, 9.0))["verdict"] for x in (499, 500)} == {"higher"}


def test_rounding_is_no_difference():
    assert paired(np.full(10, np.float32(0.1)), np.full(10, 0.1))["verdict"] == "cannot tell"


@given(st.lists(st.tuples(*[st.sampled_from([-np.inf, 0, 0, 1, 1, 2, 500])] * 2), min_size=5), st.integers(1, 4))
def test_a_verdict_agrees_with_its_interval_and_its_p_value(pairs, comparisons):
    row = paired(*np.array(pairs, float).T, comparisons=comparisons)
    assert (row["verdict"] == "higher", row["verdict"] == "lower") == (row["low"] > 0, row["high"] < 0)
    assert (row["verdict"] != "cannot tell") == (row["p_value"] < 0.05)
