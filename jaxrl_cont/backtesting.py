"""What a strategy would have made of a portfolio's prices, and the baselines to hold it against."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.envs import Portfolio
from jaxrl_cont.envs.dates import day
from jaxrl_cont.envs.portfolio import as_weights
from jaxrl_cont.envs.tables import asset_name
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
            The share is restored at each close, and those trades pay the fee like any other.
    """
    portfolio = coerce("portfolio", portfolio, Portfolio)
    f = coerce("f", f, float | None)
    if f is not None and f < 0:
        raise ValueError(f"f must be at least 0, not {f}")
    trained = isinstance(strategy, Policy)
    if trained:
        portfolio = portfolio.as_observed_in(_source(strategy))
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

    prices = portfolio.prices.values[first : last + 1]
    returns = prices[1:] / prices[:-1] - 1
    if trained:
        weights = as_weights(np.asarray(strategy.rollout(env=portfolio.over(first, last)).actions, float))
    elif not isinstance(strategy, str):
        weights = _read_weights(portfolio.prices.names, strategy)
    elif strategy == "buy_and_hold":
        worth = prices[:-1] / prices[0]
        weights = worth / worth.sum(axis=1, keepdims=True)
    elif strategy == "equal_weight":
        weights = np.full(prices.shape[1], 1 / prices.shape[1])
    elif strategy == "best_rebalanced":
        weights = _best_weights(returns, portfolio.fee)
    else:
        raise ValueError(f"A baseline is one of {', '.join(map(repr, BASELINES))}, not {strategy!r}")
    f = f if f is not None else strategy.fraction if trained else 1.0
    factors, turnover = _trade(np.broadcast_to(f * weights, returns.shape), returns, portfolio.fee)
    wealth = pd.Series(np.cumprod([1.0, *factors]), portfolio.prices.index[first : last + 1], name="wealth")
    wealth.attrs["turnover"] = float(np.mean(turnover, where=wealth.to_numpy()[:-1] > 0))
    return wealth


def baselines(portfolio: Portfolio, start: Any = None, end: Any = None) -> dict[str, pd.Series]:
    """The three baselines, by default over the test range."""
    if start is None:
        start = portfolio.test[0]
        if portfolio.prices.rows((None, end), "`start` to `end`")[1] <= portfolio.held_out[1]:
            raise ValueError(
                f"No prices are left after the default start, which is that of the test range, {day(start)}. "
                "Give `start`"
            )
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
    """The row of `portfolio` at which the policy's own validation range ends, or else where its test range starts."""
    source = _source(policy)
    if source.prices.times is not None and portfolio.prices.times is not None:
        return max(int(portfolio.prices.index.searchsorted(source.test[0])), portfolio.window)
    # Without dates, the prices themselves show where that is.
    seen, values = source.prices.values[: source.held_out[1] + 1], portfolio.prices.values
    if np.array_equal(seen[: len(values)], values[: len(seen)]):
        return source.held_out[1]
    matches = np.flatnonzero(((values[:-1] == seen[-2]) & (values[1:] == seen[-1])).all(axis=1)) + 1
    return max(int(matches[0]), portfolio.window) if len(matches) == 1 else portfolio.held_out[1]


def _trade(weights: np.ndarray, returns: np.ndarray, fee: float) -> tuple[np.ndarray, np.ndarray]:
    """The factor on wealth and the turnover of each period, for shares of all wealth [periods, assets].

    These are the books of `Portfolio.step` in double precision. Shares that add up to more than 1 borrow at no cost.
    """
    growth = np.maximum(1 + np.sum(weights * returns, axis=1, keepdims=True), 0)
    drifted = np.divide(weights * (1 + returns), growth, out=np.zeros(returns.shape), where=growth > 0)
    turnover = np.abs(weights - np.vstack([np.zeros_like(drifted[0]), drifted[:-1]])).sum(axis=1)
    return growth[:, 0] * np.maximum(1 - fee * turnover, 0), turnover


def _read_weights(names: tuple[str, ...], weights: Any) -> np.ndarray:
    if not isinstance(weights, Mapping | pd.Series):
        raise ValueError(f"A strategy is a policy, a baseline's name, or weights by name such as {{{names[0]!r}: 0.5}}")
    given = {asset_name(name): coerce(f"The weight of {name!r}", weight, float) for name, weight in weights.items()}
    if len(given) < len(weights):
        raise ValueError(f"An asset has two weights among {list(weights.keys())}")
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"There is no asset {unknown[0]!r}. The assets are {list(names)}; what is left over is cash")
    if min(given.values(), default=0) < 0 or sum(given.values()) > 1 + 1e-6:
        raise ValueError(f"Weights must be 0 or more and add up to 1 at most, not {given}")
    return np.array([given.get(name, 0.0) for name in names])


def _best_weights(returns: np.ndarray, fee: float) -> np.ndarray:
    """The best constant rebalanced portfolio (Cover, 1991), with cash as one more asset, after fees."""
    from scipy import optimize

    assets = returns.shape[1]
    budget = optimize.LinearConstraint(np.ones(assets), ub=1)

    def loss(weights: np.ndarray) -> float:
        return -np.log(_trade(np.broadcast_to(weights, returns.shape), returns, fee)[0]).sum()

    def descend(start: np.ndarray, fee: float) -> np.ndarray:
        # SLSQP starts from a curvature of 1, and stops early on a loss that is far from that scale.
        scale = max(np.sum(np.log1p(returns) ** 2) / assets, 1e-6)

        def scaled(weights: np.ndarray) -> list[np.ndarray]:
            return [np.asarray(x) / scale for x in _loss_and_gradient(as_weights(weights), returns, fee)]

        with jax.enable_x64(True):
            found = optimize.minimize(
                scaled,
                start,
                method="SLSQP",
                jac=True,
                bounds=[(0, 1)] * assets,
                constraints=budget,
                options={"ftol": 1e-10 / scale, "maxiter": 1000},
            )
        return as_weights(found.x)

    # Without fees the growth is concave, so one search finds its maximum. Fees spare single assets and cash, which
    # makes more local maxima, so the search goes on from the best of those corners too.
    free, corner = descend(np.full(assets, 1 / (assets + 1)), 0.0), min(np.eye(assets + 1, assets), key=loss)
    starts = [free, corner, np.full(assets, 1 / assets)]
    return min([*starts, *(descend(start, fee) for start in starts)], key=loss)


@jax.jit
@jax.value_and_grad
def _loss_and_gradient(weights: Any, returns: Any, fee: Any) -> jax.Array:
    """Minus the log of final wealth under fixed weights, in a form whose gradient is right at a weight of 0 too."""
    gain = returns @ weights
    restored = jnp.abs(returns - gain[:, None]) @ weights / (1 + gain)
    turnover = jnp.append(weights.sum(), restored[:-1])
    return -jnp.sum(jnp.log1p(gain) + jnp.log1p(-fee * turnover))
