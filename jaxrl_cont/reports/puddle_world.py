"""Shibata and Kamiya's figures, table and claims, from the results of `presets.puddle_world()`."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jaxrl_cont.reports import value_fit
from jaxrl_cont.reports.claims import Claim, lower
from jaxrl_cont.reports.page import Exhibit, Report
from jaxrl_cont.results import Results

PAPER_STEPS: dict[str, Any] = {"Triangular": {3: "none", 4: 18, 5: 16, 6: 16}, "RBF": {3: 16, 4: 14, 5: 14, 6: 16}}
PAPER_EPISODES = 10_000
CROSSOVERS = {"Triangular": (4, 2800), "RBF": (3, 1800)}  # the smallest n that converges, and until when it leads


def report(results: Results) -> Report:
    data = results.data
    fit_claim, fit_exhibits = value_fit.examine()
    introduction = (
        f"Linear Q-learning on a continuous Puddle World, with {data.sizes['seed']} seeds of "
        f"{data.sizes['episode']:,} episodes for each basis and each number of centres n. The paper has 5 trials of "
        f"{PAPER_EPISODES:,}. Brackets are 95% intervals of differences, paired by seed; "
        "they leave out runs that do not converge."
    )
    exhibits = [
        Exhibit(
            "table-1",
            "Table 1: greedy steps after training",
            "A run has converged if it finished its episodes and its greedy path reaches the goal. Steps are the "
            "median (least to most) of those runs; dry ones never land in the pond. The shortest dry path among our "
            "16 moves takes 13 steps. The slope is a / episodes, from fitting a·ln(episode) + b to their mean curve.",
            table(results),
        ),
        *(_curves(results, basis, number) for number, basis in enumerate(PAPER_STEPS, 5)),
        _paths(results),
        *fit_exhibits,
    ]
    return Report("Shibata and Kamiya: Puddle World", introduction, [*claims(results), fit_claim], exhibits)


def converged(data: xr.Dataset) -> xr.DataArray:
    return (data.status == "finished") & (data.greedy_truncations == 0)


def table(results: Results) -> pd.DataFrame:
    rows = []
    for basis, n in _cells(results):
        runs = results.data.sel(basis=basis, n=n)
        good = converged(runs).values
        steps, landings = runs.greedy_length.values[good], runs.greedy_pond_landings.values[good]
        curve = runs.episode_length.where(converged(runs)).mean("seed").values
        slope = "–"
        if len(curve) > 1 and np.isfinite(curve).all():
            slope = f"{np.polyfit(np.log(runs.episode.values), curve, 1)[0] / len(curve):.4f}"
        rows.append(
            {
                "basis": basis,
                "n": n,
                "paper": PAPER_STEPS[basis][n],
                "converged": f"{good.sum()} of {len(good)}",
                "steps": _spread(steps) if good.any() else "no convergence",
                "dry runs": f"{np.sum(landings == 0)} of {good.sum()}" if good.any() else "–",
                "dry steps": _spread(steps[landings == 0]),
                "pond landings": _spread(landings),
                "final slope": slope,
            }
        )
    return pd.DataFrame(rows)


def claims(results: Results) -> list[Claim]:
    data = results.data
    good = converged(data)
    found = [_convergence(data), _pond(data)]
    for basis, (small, episode) in CROSSOVERS.items():
        curves = data.episode_length.where(good).sel(basis=basis).astype(float)
        early, late = (curves.where(part).mean("episode") for part in (data.episode <= episode, data.episode > episode))
        pairs = {
            f"n = {small} minus n = 6, before": (early.sel(n=small), early.sel(n=6)),
            f"n = 6 minus n = {small}, after": (late.sel(n=6), late.sel(n=small)),
        }
        found.append(lower(f"{basis}: small n leads until about episode {episode:,}, and large n after (§6.2).", pairs))
    steps = data.greedy_length.where(good)
    # Triangular n = 3 is left to the claim on convergence.
    pairs = {
        f"RBF minus triangular, n = {n}": (steps.sel(basis="RBF", n=n), steps.sel(basis="Triangular", n=n))
        for n in (4, 5, 6)
    }
    return [*found, lower("RBFs need no more greedy steps than triangular features at each n (§6.3).", pairs, True)]


def _convergence(data: xr.Dataset) -> Claim:
    statement = "Triangular n = 3 does not converge, and every other setting does (Table 1)."
    share = converged(data).mean("seed")
    odd = (share.basis == "Triangular") & (share.n == 3)
    worst, own = float(share.where(~odd).min()), float(share.where(odd).max())
    evidence = f"{own:.0%} of its runs converge, and at least {worst:.0%} in each other setting"
    if own < 0.5 < worst:
        return Claim(statement, "holds", evidence)
    if data.sizes["episode"] < PAPER_EPISODES:
        return Claim(statement, "cannot tell", f"{evidence}, with fewer episodes than the paper's")
    return Claim(statement, "does not hold", evidence)


def _pond(data: xr.Dataset) -> Claim:
    statement = "The learned paths avoid the pond (§5.3)."
    good = converged(data)
    paths, wet = int(good.sum()), int((good & (data.greedy_pond_landings > 0)).sum())
    evidence = f"{wet} of the {paths} greedy paths that reach the goal land in it"
    if not paths or data.sizes["episode"] < PAPER_EPISODES:
        return Claim(statement, "cannot tell", f"{evidence}, with too little training to judge")
    return Claim(statement, "does not hold" if wet else "holds", evidence)


def _curves(results: Results, basis: str, number: int) -> Exhibit:
    figure = Figure((10, 4), layout="constrained")
    results.sel(basis=basis).plot(ax=figure.subplots()).set(
        yscale="log", ylim=(10, 15_000), ylabel="steps in an episode"
    )
    caption = "Means over seeds, with 95% intervals. A line is dotted once some of its runs are out of steps."
    return Exhibit(f"figure-{number}", f"Figure {number}: {basis} features", caption, figure)


def _paths(results: Results) -> Exhibit:
    data = results.data
    figure = Figure((15, 6.6), layout="constrained")
    for ax, (basis, n) in zip(figure.subplots(2, 4).flat, _cells(results), strict=True):
        runs = data.sel(basis=basis, n=n)
        run = runs.isel(seed=int(np.argsort(runs.greedy_length.values, kind="stable")[(runs.sizes["seed"] - 1) // 2]))
        results.policy(basis=basis, n=n, seed=run.seed.item()).plot(ax)
        outcome = "no goal" if run.greedy_truncations else f"{run.greedy_length.item():.0f} steps"
        ax.set(title=f"{basis} n = {n}, seed {run.seed.item()}: {outcome}", xlabel="", ylabel="")
        ax.title.set_fontsize(10)
    caption = "The median run of each setting, over its greatest Q at each place. Blue is the pond, and red the goal."
    return Exhibit("paths", "Greedy paths", caption, figure)


def _cells(results: Results) -> Any:
    return itertools.product(results.data.basis.values.tolist(), results.data.n.values.tolist())


def _spread(values: np.ndarray) -> str:
    if not len(values):
        return "–"
    return f"{np.median(values):g}" + f" ({values.min():g} to {values.max():g})" * bool(np.ptp(values))
