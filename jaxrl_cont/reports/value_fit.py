"""Shibata and Kamiya's §6.3: how well each basis fits the values along one path."""

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxrl_cont.bases import RBF, Triangular
from jaxrl_cont.core import Basis, Box
from jaxrl_cont.linear import Encoder
from jaxrl_cont.reports.claims import Claim
from jaxrl_cont.reports.page import Exhibit

PAPER = {(12, "Triangular"): 0.997, (12, "RBF"): 0.998, (30, "Triangular"): 0.989, (30, "RBF"): 0.995}
BASES = {"Triangular": Triangular(5), "RBF": RBF(5)}
LENGTHS = (12, 30)


def fit(basis: Basis, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The values 10,000 · 0.9^(steps − 1 − t) of a path, and their least-squares fit."""
    times = np.arange(steps, dtype=float)
    values = 10_000 * 0.9 ** (steps - 1 - times)
    features = np.asarray(jax.jit(jax.vmap(Encoder(basis.lower(), Box(0, steps - 1)).dense))(times[:, None]), float)
    return values, features @ np.linalg.lstsq(features, values)[0]


def examine() -> tuple[Claim, list[Exhibit]]:
    figure, found = Figure((10, 3.4), layout="constrained"), {}
    for ax, steps in zip(figure.subplots(1, len(LENGTHS)), LENGTHS, strict=True):
        for name, basis in BASES.items():
            values, fitted = fit(basis, steps)
            found[steps, name] = np.corrcoef(values, fitted)[0, 1]
            ax.plot(fitted, label=name)
        ax.plot(values, "k.", label="true value")
        ax.set(title=f"a path of {steps} steps", xlabel="step", ylabel="value")
        ax.legend()
    rows = [(steps, name, f"{PAPER[steps, name]:.3f}", f"{r:.4f}") for (steps, name), r in found.items()]
    table = pd.DataFrame(rows, columns=["steps", "basis", "R, paper", "R"])
    better = all(found[steps, "RBF"] > found[steps, "Triangular"] for steps in LENGTHS)
    evidence = (f"{t} steps: R = {found[t, 'RBF']:.4f} against {found[t, 'Triangular']:.4f}" for t in LENGTHS)
    statement = "RBFs fit a value function better than triangular features (§6.3)."
    caption = "Least squares on 10,000 · 0.9^(steps to go), with 5 centres."
    return Claim(statement, "holds" if better else "does not hold", "; ".join(evidence)), [
        Exhibit("fit", "The fit of §6.3", caption, figure),
        Exhibit("fit", "Correlation R between the values and their fit", caption, table),
    ]
