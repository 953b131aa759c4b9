"""What a strategy would have made of a portfolio's prices, and the baselines to hold it against."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.envs import Portfolio
from jaxrl_cont.evaluate import Episode, rollout
from jaxrl_cont.results import Policy

BASELINES = ("buy_and_hold", "equal_weight", "best_rebalanced")


def backtest(
    portfolio: Portfolio, strategy: Any, start: Any = None, end: Any = None, f: float | None = None
) -> pd.Series:
    """Wealth from 1, in cash, at each close from `start` to `end`. `attrs["turnover"]` is the mean for a period.

    Args:
        strategy: a trained policy; fixed weights by asset name, restored at each close, with the rest in cash; or a
            baseline: "buy_and_hold" (equal weights, once), "equal_weight", or "best_rebalanced" (the fixed weights
            that did best over this very range, after fees).
        start: by default the first close of the test range for a policy, and otherwise the first with a full window
            behind it. Observations draw on the rows before `start`.
        f: the share of wealth handed to the strategy; by default the one that a policy was trained with, or 1.
    """
    portfolio = coerce("portfolio", portfolio, Portfolio)
    f = coerce("f", f, float | None)
    if f is not None and f < 0:
        raise ValueError(f"f must be at least 0, not {f}")
    trained = isinstance(strategy, Policy)
    first, last = portfolio.prices.rows((start, end), "`start` to `end`")
    if start is None:
        first = _first_unseen(portfolio, strategy) if trained else portfolio.window
    if first >= last:
        raise ValueError(
            "No prices are left after the default start, which follows the window or, for a policy, its validation "
            "range. Give `start`"
        )
    if trained and first < portfolio.window:
        raise ValueError(
            f"The policy needs {portfolio.window} earlier returns. "
            f"Start at {portfolio.prices.index[portfolio.window]} or later"
        )

    if trained:
        episode = strategy.rollout(env=_as_trained(portfolio, strategy).over(first, last))
    else:
        episode = _follow(dataclasses.replace(portfolio, window=0).over(first, last), strategy)
    f = f if f is not None else strategy.fraction if trained else 1.0
    factors = np.maximum(1 + f * np.asarray(episode.metrics["return"], float), 0)
    wealth = pd.Series(np.cumprod([1.0, *factors]), portfolio.prices.index[first : last + 1], name="wealth")
    wealth.attrs["turnover"] = f * float(np.mean(episode.metrics["turnover"]))
    return wealth


def baselines(portfolio: Portfolio, start: Any = None, end: Any = None) -> dict[str, pd.Series]:
    """The three baselines, by default over the test range."""
    start = portfolio.test[0] if start is None else start
    return {name: backtest(portfolio, name, start, end) for name in BASELINES}


def performance(wealth: Mapping[str, pd.Series] | pd.Series) -> pd.DataFrame:
    """For each backtest: final wealth, log growth and turnover a period, the worst fall from a peak, and its range."""

    def measure(series: pd.Series) -> dict[str, Any]:
        final = series.iloc[-1] / series.iloc[0]
        return {
            "final_wealth": final,
            "growth_rate": np.log(final) / (len(series) - 1) if final > 0 else -np.inf,
            "worst_drawdown": (1 - series / series.cummax()).max(),
            "turnover": series.attrs.get("turnover", np.nan),
            "start": series.index[0],
            "end": series.index[-1],
        }

    return pd.DataFrame.from_dict({name: measure(series) for name, series in _named(wealth).items()}, "index")


def plot_wealth(wealth: Mapping[str, pd.Series] | pd.Series, ax: Any = None) -> Any:
    """Backtests on a log scale."""
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator

    ax = ax or plt.subplots(layout="constrained")[1]
    with plt.rc_context({"date.converter": "concise"}):
        for name, series in _named(wealth).items():
            ax.plot(series.index, series.values, label=str(name).replace("$", r"\$"))
    ax.set(yscale="log", ylabel="wealth")
    if np.ptp(np.log10(ax.get_ylim())) < 1:  # within one decade, a log scale has hardly a tick
        ax.minorticks_off()
        ax.yaxis.set(major_locator=MaxNLocator(steps=[1, 2, 5]), major_formatter="{x:g}")
    ax.legend(fontsize="small")
    return ax


def _named(wealth: Mapping[str, pd.Series] | pd.Series) -> Mapping[Any, pd.Series]:
    return {wealth.name: wealth} if isinstance(wealth, pd.Series) else wealth


def _source(policy: Policy) -> Portfolio:
    if not isinstance(policy.experiment.env, Portfolio):
        raise ValueError(f"This policy was trained on {type(policy.experiment.env).__name__}, not on a Portfolio")
    return policy.experiment.env


def _first_unseen(portfolio: Portfolio, policy: Policy) -> int:
    source = _source(policy)
    if source.prices.times is None or portfolio.prices.times is None:
        return source.held_out[1] if source.prices == portfolio.prices else portfolio.held_out[1]
    return max(int(portfolio.prices.index.searchsorted(source.test[0])), portfolio.window)


def _as_trained(portfolio: Portfolio, policy: Policy) -> Portfolio:
    """The portfolio with the policy's own order of assets and scale of observations."""
    source, prices = _source(policy), portfolio.prices
    if set(source.prices.names) != set(prices.names) or source.window != portfolio.window:
        raise ValueError(
            f"The policy was trained on {list(source.prices.names)} with window={source.window}, but this "
            f"portfolio has {list(prices.names)} and window={portfolio.window}"
        )
    values = prices.values[:, [prices.names.index(name) for name in source.prices.names]]
    return portfolio.evolve(prices=prices.evolve(values=values, names=source.prices.names), deviation=source.deviation)


def _follow(env: Portfolio, strategy: Any) -> Episode:
    names = env.prices.names
    if not isinstance(strategy, str):
        return _rebalance(env, _read_weights(names, strategy), False)
    if strategy not in BASELINES:
        raise ValueError(f"A baseline is one of {', '.join(map(repr, BASELINES))}, not {strategy!r}")
    weights = _best_weights(env) if strategy == "best_rebalanced" else np.full(len(names), 1 / len(names))
    return _rebalance(env, weights, strategy == "buy_and_hold")


@jax.jit
def _rebalance(env: Portfolio, weights: Any, hold: Any) -> Episode:
    # With window=0, an observation is the weights held.
    return rollout(env, lambda held, _: jnp.where(hold & held.any(), held, weights), jax.random.key(0), record=True)


def _read_weights(names: tuple[str, ...], weights: Any) -> np.ndarray:
    if not isinstance(weights, Mapping | pd.Series):
        raise ValueError(f"A strategy is a policy, a baseline's name, or weights by name such as {{{names[0]!r}: 0.5}}")
    given = {str(name).strip(): coerce(f"The weight of {name!r}", weight, float) for name, weight in weights.items()}
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"There is no asset {unknown[0]!r}. The assets are {list(names)}; what is left over is cash")
    if min(given.values(), default=0) < 0 or sum(given.values()) > 1 + 1e-6:
        raise ValueError(f"Weights must be 0 or more and add up to 1 at most, not {given}")
    return np.array([given.get(name, 0.0) for name in names])


def _best_weights(env: Portfolio) -> np.ndarray:
    from scipy import optimize

    assets = len(env.prices.names)

    def loss(weights: np.ndarray) -> float:
        return -100 * float(_rebalance(env, weights, False).totals["log_growth"])

    # With fees the growth has corners at the single assets and at cash, so those compete with the optimiser's answer.
    with jax.enable_x64(True):
        budget, start = optimize.LinearConstraint(np.ones(assets), ub=1), np.full(assets, 1 / (assets + 1))
        found = optimize.minimize(loss, start, method="SLSQP", bounds=[(0, 1)] * assets, constraints=budget, tol=1e-10)
        return min([found.x, np.full(assets, 1 / assets), *np.eye(assets + 1, assets)], key=loss)
