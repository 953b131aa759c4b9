"""The command."""

import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Annotated

import jax
import typer

from bench import envs, gpu, linear, ppo, scaling, width
from bench.timing import CORES, Row

SUITES = {
    "puddle-world": linear.puddle_world,
    "mountain-car": linear.mountain_car,
    "ppo": ppo.workload,
    "stable-baselines": ppo.stable_baselines,
    "time-to-solve": ppo.time_to_solve,
    "paper-ppo": ppo.paper,
    "envs": envs.stepping,
    "pairings": width.pairings,
    "doors": width.doors,
    "chores": width.chores,
    "dask": scaling.dask_workers,
    "gpu-papers": gpu.papers,
    "gpu-ppo": gpu.ppo,
    "gpu-precision": gpu.precision,
}
HELP = f"Any of {', '.join(SUITES)}. By default all that suit the device."


def main(
    suites: Annotated[list[str] | None, typer.Argument(help=HELP)] = None, out: Path = Path("bench/results.json")
) -> None:
    """Times jaxrl_cont beside its peers, prints the ratios and writes them as JSON. Run nothing else meanwhile."""
    accelerated = jax.default_backend() != "cpu"
    suites = suites or [name for name in SUITES if name.startswith("gpu") == accelerated]
    if unknown := set(suites) - set(SUITES):
        raise typer.BadParameter(f"There is no suite {unknown.pop()!r}. {HELP}")
    versions = {"python": platform.python_version(), "jax": importlib.metadata.version("jax")}
    report: dict = {"device": jax.devices()[0].device_kind, "cores": CORES, **versions, "rows": []}
    for name in suites:
        for row in SUITES[name]():
            print(describe(row), flush=True)
            report["rows"].append({"suite": name, **row})
            out.write_text(json.dumps(report, indent=1))


def describe(row: Row) -> str:
    details = dict(row)
    work, unit, ours, peer, theirs, ratio, target = (
        details.pop(name, None) for name in ("work", "unit", "ours", "peer", "theirs", "ratio", "target")
    )
    style = ",.0f" if unit == "steps/s" else ".3g"
    words = f"{work}: {ours:{style}} {unit}" if unit else work
    if peer:
        words += f"; {peer} {theirs:{style}}; {ratio:,.2f}×"
    if target:
        words += f" (target {target}×: {'met' if ratio >= target else 'MISSED'})"
    return f"{words} {details or ''}"


typer.run(main)
