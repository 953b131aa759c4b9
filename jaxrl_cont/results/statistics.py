"""Estimates and intervals over seeds, which are the last axis. NaN marks a seed that is left out."""

import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import stats

Statistic = Literal["mean", "median", "iqm"]
FEWEST_SEEDS = 5  # for a verdict; with fewer, an interval rests wholly on the assumption of normality
RESOLUTION = 1e-6


class Interval(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def interval(scores: np.ndarray, statistic: Statistic = "mean", confidence: float = 0.95) -> Interval:
    """Student's t for the mean, Tukey and McLaughlin's for the interquartile mean, order statistics for the median."""
    methods = {"mean": _mean, "median": _median, "iqm": _interquartile_mean}
    if statistic not in methods:
        raise ValueError(f"`statistic` must be one of {', '.join(map(repr, methods))}, not {statistic!r}")
    _check_confidence(confidence)
    ordered = np.sort(np.asarray(scores, float), axis=-1)  # NaN sorts last
    counts = np.sum(~np.isnan(ordered), axis=-1)
    result = np.full((3, *counts.shape), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for count in np.unique(counts[counts > 0]):
            result[:, counts == count] = methods[statistic](ordered[counts == count][:, :count], confidence)
    return Interval(*np.where(np.isinf(result[0]), result[0], result))


def _check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise ValueError(f"`confidence` must lie between 0 and 1, such as 0.95, not {confidence!r}")


def _trimmed(ordered: np.ndarray, cut: int, confidence: float) -> tuple[np.ndarray, ...]:
    count = ordered.shape[1]
    kept = ordered[:, cut : count - cut]
    winsorized = np.clip(ordered, kept[:, :1], kept[:, -1:])
    error = np.sqrt(count * winsorized.var(axis=1) / (kept.shape[1] * (kept.shape[1] - 1)))
    centre, reach = kept.mean(axis=1), stats.t.ppf((1 + confidence) / 2, kept.shape[1] - 1) * error
    return centre, centre - reach, centre + reach


def _mean(ordered: np.ndarray, confidence: float) -> tuple[np.ndarray, ...]:
    return _trimmed(ordered, 0, confidence)


def _interquartile_mean(ordered: np.ndarray, confidence: float) -> tuple[np.ndarray, ...]:
    return _trimmed(ordered, ordered.shape[1] // 4, confidence)


def _median(ordered: np.ndarray, confidence: float) -> tuple[np.ndarray, ...]:
    """Hettmansperger and Sheather's interpolation between the two exact intervals nearest to `confidence`."""
    count, median = ordered.shape[1], np.median(ordered, axis=1)
    coverage = 1 - 2 * stats.binom.cdf(np.arange(count // 2 + 1), count, 0.5)
    if coverage[0] < confidence:  # even the whole range falls short; at 5 seeds it has 93.75%, which is near enough
        enough = 1 - coverage[0] < 1.3 * (1 - confidence)
        return median, *(ordered[:, end] if enough else np.full_like(median, np.nan) for end in (0, -1))
    k = int(np.sum(coverage >= confidence))
    share = (coverage[k - 1] - confidence) / (coverage[k - 1] - coverage[k])
    weight = (count - k) * share / (k + (count - 2 * k) * share)
    return median, *((1 - weight) * ordered[:, a] + weight * ordered[:, b] for a, b in ((k - 1, k), (-k, -k - 1)))


def paired(a: np.ndarray, b: np.ndarray, confidence: float = 0.95, comparisons: int = 1) -> dict[str, Any]:
    """Compares two settings seed by seed, with Bonferroni's correction. The verdict follows from the interval."""
    _check_confidence(confidence)
    both = ~(np.isnan(a) | np.isnan(b))
    a, b = a[both].astype(float), b[both].astype(float)
    # Records are float32, so a smaller difference than this is rounding.
    differences = np.subtract(a, b, out=np.zeros_like(a), where=~np.isclose(a, b, rtol=RESOLUTION, atol=0))
    if any(end in a and end in b for end in (-np.inf, np.inf)):  # Both means are infinite, and neither leads.
        differences[:] = np.nan
    estimate, low, high = map(float, interval(differences, "mean", 1 - (1 - confidence) / comparisons))
    p_value = np.nan
    if low == high:  # There is no spread, or the difference is infinite.
        p_value = float(estimate == 0)
    elif low < high:
        t = abs(estimate) / stats.sem(differences)
        p_value = min(comparisons * 2 * stats.t.sf(t, len(a) - 1), 1.0)
    verdict = "higher" if low > 0 else "lower" if high < 0 else "cannot tell"
    above = (stats.rankdata([*a, *b])[: len(a)].mean() - (len(a) + 1) / 2) / len(a) if len(a) else np.nan
    return {
        "difference": estimate,
        "low": low,
        "high": high,
        "probability_of_improvement": above,
        "p_value": p_value,
        "pairs": len(a),
        "verdict": "too few seeds" if len(a) < FEWEST_SEEDS else verdict,
    }
