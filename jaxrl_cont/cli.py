"""The `jaxrl-cont` command."""

import dataclasses
import enum
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from jaxrl_cont import Results, load, presets, sweep
from jaxrl_cont.reports.folder import Folder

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
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files of the same names there.")] = False,
) -> None:
    """Runs the papers' experiments, prints their tables and verdicts, and writes results, figures and report.html.

    The report covers each paper whose results are in the folder.
    """
    folder, papers = Folder(out.expanduser(), overwrite), [paper] if paper else list(Paper)
    try:
        folder.prepare(papers)
    except OSError as error:
        _fail(str(error))

    # Imported here, so that --help and mistakes do not wait for matplotlib and scipy.
    from jaxrl_cont.reports import compound_ppo, page, puddle_world

    makers = {Paper.puddle_world: puddle_world.report, Paper.compound_ppo: compound_ppo.report}
    reports = []
    try:
        for each in Paper:
            if each in papers:
                experiment, grid = getattr(presets, each.name)()
                if episodes:  # a longer run gets its share of further steps
                    longest = max(episodes, experiment.episodes)
                    steps = experiment.steps and experiment.steps * longest // experiment.episodes
                    experiment = dataclasses.replace(experiment, episodes=episodes, steps=steps)
                began = time.perf_counter()
                results = sweep(experiment, grid, seeds=seeds or PAPER_SEEDS[each])
                results.data.attrs["seconds"] = time.perf_counter() - began
                results.save(folder.results(each), overwrite=overwrite)
                report = makers[each](results)
            elif earlier := _earlier(folder.results(each), makers[each]):
                results, report = earlier
            else:
                continue
            data = results.data
            cost = f" The {data.status.size:,} runs took {int(data.steps.sum()):,} steps and {data.seconds:,.0f} s."
            reports.append(report._replace(introduction=report.introduction + cost))
            if each in papers:
                typer.echo("\n" + page.as_text(reports[-1]))
                for name, image in page.images(report).items():
                    folder.write(folder.figure(each, name), image)
        versions = ", ".join(f"{name} {version}" for name, version in json.loads(data.versions).items())
        folder.write(folder.page, page.as_html(reports, f"Made with {versions}.").encode())
    except (OSError, ValueError) as error:
        _fail(str(error))
    typer.echo(f"Report: {folder.page}")


def _earlier(file: Path, make_report: Callable[[Results], Any]) -> tuple[Results, Any] | None:
    """The results and report of a paper that an earlier call ran. Any other file of that name is passed over."""
    if not file.exists():
        return None
    try:
        results = load(file)
        if "seconds" not in results.data.attrs:
            raise ValueError("this command did not write it")
        return results, make_report(results)
    except (OSError, ValueError, LookupError, AttributeError) as error:
        typer.echo(f"The report leaves out {file}: {error}", err=True)
        return None


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
