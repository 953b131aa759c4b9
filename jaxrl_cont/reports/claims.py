"""Verdicts on a paper's claims, from runs that are paired by seed."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxrl_cont.results.statistics import paired

Verdict = Literal["holds", "does not hold", "cannot tell"]


class Claim(NamedTuple):
    statement: str
    verdict: Verdict
    evidence: str


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    """One part that fails refutes the whole. With no parts, nothing is known."""
    found = set(verdicts)
    return "does not hold" if "does not hold" in found else "holds" if found == {"holds"} else "cannot tell"


def lower(statement: str, pairs: Mapping[str, tuple[Any, Any]], or_equal: bool = False) -> Claim:
    """The claim that in each pair of scores by seed, the first is lower. Intervals are corrected for their number.

    A seed without both scores is left out, and counted in the evidence. Half of the seeds or more must have them.
    """
    verdicts: list[Verdict] = []
    evidence = []
    for name, (first, second) in pairs.items():
        row = paired(np.asarray(first, float), np.asarray(second, float), comparisons=len(pairs))
        missing, words = len(first) - row["pairs"], [difference(row)] * bool(row["pairs"])
        words += [f"{missing} of {len(first)} seeds left out"] * bool(missing)
        if row["verdict"] == "too few seeds" or missing > row["pairs"]:
            verdicts.append("cannot tell")
            words += ["too few seeds"] * bool(row["pairs"])
        elif row["verdict"] == "lower" or (or_equal and row["high"] <= 0):
            verdicts.append("holds")
        else:
            verdicts.append("does not hold" if row["verdict"] == "higher" else "cannot tell")
        evidence.append(f"{name}: {', '.join(words)}")
    return Claim(statement, all_of(verdicts), "; ".join(evidence))


def difference(row: Mapping[str, Any]) -> str:
    """A paired difference with its interval."""
    return f"{row['difference']:+,.1f}" + f" [{row['low']:+,.1f}, {row['high']:+,.1f}]" * (row["pairs"] > 1)
