"""A long-only portfolio on a table of prices."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Environment, Step, derived, setting
from jaxrl_cont.envs.prices import read_prices
from jaxrl_cont.envs.tables import read_assets


class Holdings(NamedTuple):
    row: jax.Array  # [], the close at which the next weights are chosen
    weights: jax.Array  # [assets], as prices have moved them; the rest is cash


def as_weights(action: Any) -> Any:
    """The weights [..., assets] that actions stand for: each within [0, 1], and together 1 at most."""
    weights = action.clip(0, 1)
    return weights / weights.sum(axis=-1, keepdims=True).clip(min=1)


class Portfolio(Environment):
    """At each close, choose weights over the assets; they earn the return to the next close.

    An action has a weight in [0, 1] for each asset. Weights that add up to more than 1 are scaled down, and what is
    left is cash, which earns nothing. Each trade costs `fee` × the change in the assets' weights, recorded as
    `turnover`. The reward is the rate of return after fees. An observation is the last `window` log returns of each
    asset, divided by their deviation in the training range, and then the current weights.

    Episodes of `max_steps` periods are drawn from the `train` range, and greedy scores come from one pass over the
    later `validate` range. What follows is `test`, for `backtest` alone. A range is a pair of dates (or of row
    numbers), ends included. By default the three take 60%, 20% and 20% of the rows. With `max_steps=None`, an
    episode is the whole training range.

    `assets` names the columns that are prices, in the order of an action's weights. Without it every column is an
    asset, and a table whose numbers look like something else, such as volumes or returns, is refused.
    """

    prices: Any = setting(kind="traced")  # becomes a `Prices`, which has no leaves
    fee: float = setting(0.0, at_least=0, below=0.5)
    window: int = setting(0, at_least=0)
    train: Any = None
    validate: Any = None
    assets: Any = None  # becomes a tuple of names, unless it is None
    max_steps: int | None = 100
    rows: tuple[int, int] = derived("static")  # the first and last close of an episode's range
    held_out: tuple[int, int] = derived("static")  # the validation range
    deviation: np.ndarray = derived("static")  # [assets], of the log returns in the training range

    compounds: ClassVar[bool] = True
    metric: ClassVar[str] = "greedy_log_growth"
    scored_whole: ClassVar[bool] = True
    observation_settings: ClassVar[tuple[str, ...]] = ("window",)

    def derive(self) -> dict[str, Any]:
        assets = read_assets(self.assets)
        prices = read_prices(self.prices, assets)
        last = len(prices.values) - 1
        given = {name: span for name in ("train", "validate") if (span := getattr(self, name)) is not None}
        spans = {name: prices.rows(span, f"Portfolio.{name}") for name, span in given.items()}
        train = spans.get("train", (0, spans["validate"][0] if "validate" in spans else max(1, round(0.6 * last))))
        train = (max(train[0], self.window), train[1])
        if train[0] >= train[1]:
            raise ValueError(
                f"Portfolio.window is {self.window}, but the training range ends at row {train[1]}. Shorten the window"
            )
        validate = spans.get("validate", (train[1], train[1] + (last - train[1] + 1) // 2))
        if validate[0] < train[1] or validate[0] == validate[1]:
            raise ValueError(
                "Portfolio.validate must come after Portfolio.train, and needs 2 prices or more. End `train` earlier"
            )
        plain = {name: tuple(prices.bound(each, name) for each in span) for name, span in given.items()}
        deviation = np.diff(np.log(prices.values[train[0] : train[1] + 1]), axis=0).std(axis=0)
        deviation = np.where(deviation > 1e-9, deviation, 1.0)
        return {
            "prices": prices,
            "assets": assets,
            "rows": train,
            "held_out": validate,
            "deviation": deviation,
            **plain,
        }

    @property
    def test(self) -> tuple[Any, Any]:
        """The first and last date that neither training nor greedy scores have used."""
        return self.prices.index[self.held_out[1]], self.prices.index[-1]

    @property
    def horizon(self) -> int:
        return min(super().horizon, self.rows[1] - self.rows[0])

    @property
    def observation_space(self) -> Box:
        returns, assets = self.window * len(self.prices.names), len(self.prices.names)
        return Box([-3] * returns + [0] * assets, [3] * returns + [1] * assets, strict=False)

    @property
    def action_space(self) -> Box:
        return Box([0] * len(self.prices.names), 1, names=self.prices.names)

    @property
    def worst_reward(self) -> float:
        worst = min(self._returns()[self.rows[0] : self.rows[1]].min(), 0)
        return (1 - self.fee * min(2, len(self.prices.names))) * (1 + worst) - 1

    def over(self, first: int, last: int) -> Self:
        """The task whose one episode runs from row `first` to row `last`."""
        return self.evolve(rows=(first, last), max_steps=last - first)

    def for_evaluation(self) -> Self:
        return self.over(*self.held_out)

    def as_observed_in(self, trained: Environment) -> Self:
        """With the order of assets and the scale of observations that `trained` has."""
        if not isinstance(trained, Portfolio):
            return self
        own, names = self.prices.names, trained.prices.names
        if set(own) != set(names) or self.window != trained.window:
            raise ValueError(
                f"The policy was trained on {list(names)} with window={trained.window}, but this "
                f"portfolio has {list(own)} and window={self.window}"
            )
        values = self.prices.values[:, [own.index(name) for name in names]]
        return self.evolve(prices=self.prices.evolve(values=values, names=names), deviation=trained.deviation)

    def lower(self) -> Self:
        return self.evolve(prices=self.prices.evolve(source=None), assets=None, max_steps=self.horizon)

    def reset(self, key: jax.Array) -> Holdings:
        first, last = self.rows
        row = jax.random.randint(key, (), first, last - self.horizon + 1, jnp.int32)
        return Holdings(row, jnp.zeros(len(self.prices.names)))

    def step(self, key: jax.Array, state: Holdings, action: jax.Array) -> Step:
        weights = as_weights(jnp.asarray(action))
        turnover, returns = jnp.abs(weights - state.weights).sum(), jnp.asarray(self._returns())[state.row]
        gain, cost = jnp.sum(weights * returns), self.fee * turnover
        drifted = weights * (1 + returns) / (1 + gain)
        return Step(
            Holdings(state.row + 1, drifted), gain - cost * (1 + gain), jnp.array(False), {"turnover": turnover}
        )

    def observe(self, state: Holdings) -> jax.Array:
        scaled = jnp.asarray(np.log1p(self._returns()) / self.deviation)
        recent = jax.lax.dynamic_slice_in_dim(scaled, state.row - self.window, self.window)
        return jnp.concatenate([recent.ravel(), state.weights])

    def _returns(self) -> np.ndarray:
        """Row t is the return from close t to close t + 1."""
        return self.prices.values[1:] / self.prices.values[:-1] - 1
