"""Ito and Matsui's figure and claims, from the results of `presets.compound_ppo()`."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jaxrl_cont.reports.claims import Claim, difference, lower
from jaxrl_cont.reports.page import Exhibit, Report
from jaxrl_cont.results import Results
from jaxrl_cont.results.statistics import interval, paired

PLAIN = "Identity"
DIP, BEFORE_DIP, DRAWDOWN = "episodes 600–800", "episodes 400–600", "worst drawdown"
AVERAGED = 50


def report(results: Results) -> Report:
    data = results.data
    introduction = (
        f"PPO on CartPole, with {data.sizes['seed']} seeds of {data.sizes['episode']:,} episodes in each arm. The "
        "paper has 20 trials of 1,000. It prints f as 0.0999 and may mean 0.9999, so both run. Identity is plain PPO. "
        "Scale multiplies plain rewards by 0.0999, to tell the logarithm's effect from a change of scale."
    )
    figure = Figure((10, 4.4), layout="constrained")
    results.plot("episode_length", smooth=-(-data.sizes["episode"] // 100), ax=figure.subplots())
    scores = measures(results).drop_vars(BEFORE_DIP)
    drawdown = f"The drawdown is the greatest fall of a {AVERAGED}-episode average from its earlier peak."
    exhibits = [
        Exhibit("figure-2", "Figure 2: episode length", "Means over seeds, with 95% intervals.", figure),
        Exhibit("means", "Mean episode length", f"With 95% intervals. {drawdown}", _means(scores)),
        Exhibit(
            "differences",
            "Each arm minus plain PPO",
            "Paired by seed, with 95% intervals corrected for the comparisons in a column.",
            _differences(scores),
        ),
    ]
    return Report("Ito and Matsui: compound PPO", introduction, claims(results), exhibits)


def measures(results: Results) -> xr.Dataset:
    """For each run: its mean length over several ranges, and its worst drawdown. NaN if the run is too short."""
    lengths = results.data.episode_length.astype(float)
    last = lengths.sizes["episode"]

    def mean(first: int, last: int) -> xr.DataArray:
        return lengths.reindex(episode=range(first + 1, last + 1)).mean("episode", skipna=False)

    average = lengths.reindex(episode=range(1, max(last, AVERAGED) + 1)).rolling(episode=AVERAGED).mean()
    average = average.isel(episode=slice(AVERAGED - 1, None))
    peaks = average.copy(data=np.maximum.accumulate(average.values, axis=-1))
    ranges = {"overall": (0, last), BEFORE_DIP: (400, 600), DIP: (600, 800), "last 200": (last - 200, last)}
    drawdown = (peaks - average).max("episode", skipna=False)
    return xr.Dataset({name: mean(*span) for name, span in ranges.items()} | {DRAWDOWN: drawdown})


def claims(results: Results) -> list[Claim]:
    scores = measures(results)
    plain = scores.sel(reward=PLAIN)
    compound = {arm: scores.sel(reward=arm) for arm in scores.reward.values.tolist() if arm.startswith("Compound")}
    return [
        lower(
            "Compound PPO has the higher mean length.",
            {f"plain minus {arm}": (plain["overall"], own["overall"]) for arm, own in compound.items()},
        ),
        lower(
            "Plain PPO dips around episodes 600 to 800.", {f"{DIP} minus {BEFORE_DIP}": (plain[DIP], plain[BEFORE_DIP])}
        ),
        lower(
            "Compound PPO falls back less than plain PPO.",
            {f"{DRAWDOWN} of {arm} minus plain": (own[DRAWDOWN], plain[DRAWDOWN]) for arm, own in compound.items()},
        ),
    ]


def _means(scores: xr.Dataset) -> pd.DataFrame:
    def cell(values: np.ndarray) -> str:
        mean, _, high = interval(values)
        return "–" if np.isnan(values).any() else f"{mean:.1f}" + f" ± {high - mean:.1f}" * (len(values) > 1)

    columns = {name: [cell(row) for row in values.values] for name, values in scores.items()}
    return pd.DataFrame({"arm": scores.reward.values, **columns})


def _differences(scores: xr.Dataset) -> pd.DataFrame:
    others, plain = scores.drop_sel(reward=PLAIN), scores.sel(reward=PLAIN)

    def cell(a: np.ndarray, b: np.ndarray) -> str:
        return "–" if np.isnan(a + b).any() else difference(paired(a, b, comparisons=others.sizes["reward"]))

    columns = {name: [cell(row, plain[name].values) for row in values.values] for name, values in others.items()}
    return pd.DataFrame({"arm": others.reward.values, **columns})
