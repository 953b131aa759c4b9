"""A paper's report as text, and reports as one HTML page."""

import base64
import functools
import io
import textwrap
from typing import NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jaxrl_cont.reports.claims import Claim


class Exhibit(NamedTuple):
    name: str  # of its file
    title: str
    caption: str
    content: pd.DataFrame | Figure


class Report(NamedTuple):
    title: str
    introduction: str
    claims: list[Claim]
    exhibits: list[Exhibit]


def as_text(report: Report) -> str:
    """The tables and the verdicts."""
    parts = [f"{report.title}\n{'=' * len(report.title)}", _wrap(report.introduction)]
    for exhibit in report.exhibits:
        if isinstance(exhibit.content, pd.DataFrame):
            parts.append(f"{_wrap(f'{exhibit.title}. {exhibit.caption}')}\n{exhibit.content.to_string(index=False)}")
    parts += [f"{_wrap(f'{c.verdict.upper()}: {c.statement}')}\n{_wrap(c.evidence, '    ')}" for c in report.claims]
    return "\n\n".join(parts) + "\n"


def as_html(reports: list[Report], footer: str) -> str:
    """A page that needs no other file. All text is escaped."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.tests["figure"] = lambda content: isinstance(content, Figure)
    environment.filters["png"] = lambda figure: base64.b64encode(_png(figure)).decode()
    return environment.get_template("page.html").render(reports=reports, footer=footer)


def images(report: Report) -> dict[str, bytes]:
    """The figures as PNG, by name."""
    return {each.name: _png(each.content) for each in report.exhibits if isinstance(each.content, Figure)}


@functools.lru_cache(16)
def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return buffer.getvalue()


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 110, initial_indent=indent, subsequent_indent=indent)
