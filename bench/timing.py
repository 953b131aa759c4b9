"""How everything here is timed and reported."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import joblib

CORES = joblib.cpu_count()
Row = dict[str, Any]


def once(function: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = jax.block_until_ready(function())
    return time.perf_counter() - began, result


def side_by_side(*functions: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> list[tuple[float, Any]]:
    """The median seconds and the result of each function. They take turns, so that a busy spell hits them alike."""
    rounds = [[once(function) for function in functions] for _ in range(warm_up + repeats)][warm_up:]
    return [(statistics.median(seconds for seconds, _ in own), own[-1][1]) for own in zip(*rounds, strict=True)]


def process(*arguments: Any) -> str:
    """What a new Python process prints last."""
    printed = subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True)
    return printed.stdout.strip().rpartition("\n")[2]


def row(work: str, peer: str, unit: str, ours: float, theirs: float, target: float | None, **details: Any) -> Row:
    """`ratio` is above 1 where we are faster. The unit is "s", or a rate."""
    ratio = theirs / ours if unit == "s" else ours / theirs
    return dict(work=work, peer=peer, unit=unit, ours=ours, theirs=theirs, ratio=ratio, target=target, **details)
