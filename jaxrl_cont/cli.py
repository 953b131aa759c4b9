"""The `jaxrl-cont` command."""

import dataclasses
import enum
import json
import time
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from jaxrl_cont import load, presets, sweep

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


class Paper(enum.StrEnum):
    puddle_world = "puddle-world"
    compound_ppo = "compound-ppo"


PAPER_SEEDS = {Paper.puddle_world: 5, Paper.compound_ppo: 20}


@app.callback()
def main() -> None:
    """Vectorised reinforcement-learning studies in JAX."""


@app.command()
def replicate(
    paper: Annotated[Paper | None, typer.Argument(help="Leave it out for both.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="By default the papers' own: 5 and 20.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="By default the papers' own: 10,000 and 1,000.")] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write to.")] = Path("replication"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in that folder.")] = False,
) -> None:
    """Runs the papers' experiments, prints their tables and verdicts, and writes results, figures and report.html.

    The report covers each paper whose results are in the folder.
    """
    out, papers = out.expanduser(), [paper] if paper else list(Paper)
    files, page_file = {each: out / f"{each}.nc" for each in Paper}, out / "report.html"
    is_ours = any(file.exists() for file in files.values())
    at_risk = [files[each] for each in papers] + [page_file] * (not is_ours)
    if not overwrite and (taken := [file for file in at_risk if file.exists()]):
        _fail(f"{taken[0]} exists. Choose another folder with --out, or pass --overwrite")

    # Imported here, so that --help and mistakes do not wait for matplotlib and scipy.
    from jaxrl_cont.reports import compound_ppo, page, puddle_world

    makers = {Paper.puddle_world: puddle_world.report, Paper.compound_ppo: compound_ppo.report}
    reports = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        for each, file in files.items():
            if each in papers:
                experiment, grid = getattr(presets, each.name)()
                if episodes:  # a longer run gets its share of further steps
                    longest = max(episodes, experiment.episodes)
                    steps = experiment.steps and experiment.steps * longest // experiment.episodes
                    experiment = dataclasses.replace(experiment, episodes=episodes, steps=steps)
                began = time.perf_counter()
                results = sweep(experiment, grid, seeds=seeds or PAPER_SEEDS[each])
                results.data.attrs["seconds"] = time.perf_counter() - began
                results.save(file, overwrite=True)
            elif not file.exists() or "seconds" not in (results := load(file)).data.attrs:  # not this command's
                continue
            report, data = makers[each](results), results.data
            cost = f" The {data.status.size:,} runs took {int(data.steps.sum()):,} steps and {data.seconds:,.0f} s."
            reports.append(report._replace(introduction=report.introduction + cost))
            if each in papers:
                typer.echo("\n" + page.as_text(reports[-1]))
                for name, image in page.images(report).items():
                    (out / f"{each}-{name}.png").write_bytes(image)
        versions = ", ".join(f"{name} {version}" for name, version in json.loads(data.versions).items())
        page_file.write_text(page.as_html(reports, f"Made with {versions}."), encoding="utf-8")
    except (OSError, ValueError) as error:
        _fail(str(error))
    typer.echo(f"Report: {page_file}")


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
