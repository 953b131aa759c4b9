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
    """The claim that in each pair of scores by seed, the first is lower. Intervals are corrected for their number."""
    verdicts, evidence = [], []
    for name, (first, second) in pairs.items():
        first, second = np.asarray(first, float), np.asarray(second, float)
        if missing := int(np.sum(np.isnan(first) | np.isnan(second))):
            verdict: Verdict = "cannot tell"
            words = f"{missing} of {len(first)} seeds have no score"
        else:
            row = paired(first, second, comparisons=len(pairs))
            known: dict[str, Verdict] = {"lower": "holds", "higher": "does not hold"}
            verdict, words = known.get(row["verdict"], "cannot tell"), difference(row)
            if row["verdict"] == "too few seeds":
                words += ", too few seeds"
            elif or_equal and row["high"] <= 0:
                verdict = "holds"
        verdicts.append(verdict)
        evidence.append(f"{name}: {words}")
    return Claim(statement, all_of(verdicts), "; ".join(evidence))


def difference(row: Mapping[str, Any]) -> str:
    """A paired difference with its interval."""
    return f"{row['difference']:+,.1f}" + f" [{row['low']:+,.1f}, {row['high']:+,.1f}]" * (row["pairs"] > 1)
