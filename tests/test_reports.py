import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import jaxrl_cont as rl
from jaxrl_cont import cli
from jaxrl_cont.cli import app
from jaxrl_cont.reports import compound_ppo, page, puddle_world, value_fit
from jaxrl_cont.reports.claims import Claim, lower

NOISE = np.random.default_rng(0).normal(size=20)
FIGURES = [
    "compound-ppo-figure-2.png",
    *(f"puddle-world-{name}.png" for name in ("figure-5", "figure-6", "fit", "paths")),
]


def test_replicate_writes_its_report_and_keeps_earlier_results(tmp_path):
    def replicate(*more):
        return CliRunner().invoke(app, ["replicate", "--seeds", "2", "--episodes", "3", "--out", str(tmp_path), *more])

    done = replicate()
    assert done.exit_code == 0, done.exception
    assert all(words in done.output for words in ("Table 1", "worst drawdown", "CANNOT TELL"))
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html.count("data:image/png") == 5
    assert sorted(file.name for file in tmp_path.glob("*.png")) == FIGURES
    assert not re.search(r'(src|href)="(?!data:)', html)
    assert rl.load(tmp_path / "puddle-world.nc").data.episode_length.shape == (2, 4, 2, 3)

    before = (tmp_path / "compound-ppo.nc").read_bytes()
    refused = replicate("compound-ppo")
    assert (refused.exit_code, (tmp_path / "compound-ppo.nc").read_bytes()) == (1, before)
    assert "--overwrite" in refused.output

    foreign = rl.load(tmp_path / "compound-ppo.nc")
    del foreign.data.attrs["seconds"]
    foreign.save(tmp_path / "compound-ppo.nc", overwrite=True)
    assert replicate("puddle-world", "--overwrite").exit_code == 0
    assert "worst drawdown" in html and "worst drawdown" not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """Runs the command, which must stop before it trains, and returns what it printed."""

    def run(*arguments):
        done = CliRunner().invoke(app, ["replicate", "--out", str(tmp_path), *arguments])
        assert (done.exit_code, trained) == (1, [])
        return done.output

    trained = []
    monkeypatch.setattr(cli, "sweep", lambda *arguments, **options: trained.append(arguments))
    return run


@pytest.mark.parametrize("name", [*FIGURES, "report.html"])
def test_replicate_keeps_a_users_own_file(tmp_path, refusal, name):
    paper, other = ("compound-ppo", "puddle-world") if name.startswith("compound") else ("puddle-world", "compound-ppo")
    for file in (name, f"{other}.nc"):
        (tmp_path / file).write_text("mine")
    assert name in refusal(paper)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"] * 2


def test_replicate_does_not_write_through_a_link(tmp_path, refusal):
    (tmp_path / "report.html").symlink_to(tmp_path / "elsewhere.html")
    assert "report.html" in refusal()


def test_replicate_refuses_a_folder_in_the_place_of_a_file(tmp_path, refusal):
    (tmp_path / FIGURES[0]).mkdir()
    assert "is a folder" in refusal("--overwrite")


def test_a_further_paper_joins_the_report_and_other_files_stay(tmp_path):
    def replicate(paper):
        return CliRunner().invoke(app, ["replicate", paper, "--seeds", "2", "--episodes", "3", "--out", str(tmp_path)])

    own = [tmp_path / "puddle-world.nc", tmp_path / "compound-ppo-notes.png"]
    for file in own:
        file.write_text("mine")
    done = replicate("compound-ppo")
    assert done.exit_code == 0 and "leaves out" in done.output
    assert [file.read_text() for file in own] == ["mine"] * 2

    own[0].unlink()
    assert replicate("puddle-world").exit_code == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == len(FIGURES)


def test_labels_stay_text():
    exhibit = page.Exhibit("a", "<i>", "<i>", pd.DataFrame({"<i>": ["<i>"]}))
    html = page.as_html([page.Report("<i>", "<i>", [Claim("<i>", "holds", "<i>")], [exhibit])], "<i>")
    assert (html.count("<i>"), html.count("&lt;i&gt;")) == (0, 9)


@pytest.mark.parametrize(
    ("shifts", "verdict"),
    [([-5, -5], "holds"), ([-5, 0], "cannot tell"), ([-5, 5], "does not hold"), ([np.nan], "cannot tell")],
)
def test_a_verdict_follows_the_data(shifts, verdict):
    assert lower("", {str(i): (NOISE + shift, NOISE[::-1]) for i, shift in enumerate(shifts)}).verdict == verdict


def test_seeds_that_are_left_out_are_counted():
    claims = [lower("", {"a": (np.where(np.arange(20) < lost, np.nan, NOISE - 5), NOISE[::-1])}) for lost in (2, 11)]
    assert [claim.verdict for claim in claims] == ["holds", "cannot tell"]
    assert "2 of 20 seeds left out" in claims[0].evidence


def test_ppos_claims_would_hold_on_the_papers_picture():
    lengths = np.full((2, 20, 1000), 450.0) + NOISE[:, None]
    lengths[0, :, 600:800] -= 100 + NOISE[::-1, None]
    coords = {"reward": ["Identity", "Compound"], "seed": range(20), "episode": range(1, 1001)}
    results = rl.Results(xr.DataArray(lengths, coords).to_dataset(name="episode_length"), None)
    assert [claim.verdict for claim in compound_ppo.claims(results)] == ["holds"] * 3
    assert compound_ppo.measures(results)["worst drawdown"].mean("seed").values == pytest.approx(
        [100 + NOISE.mean(), 0]
    )


def test_the_fit_of_section_6_3():
    found = [
        np.corrcoef(*value_fit.fit(basis, steps))[0, 1] for steps in (12, 30) for basis in (rl.Triangular(5), rl.RBF(5))
    ]
    assert found == pytest.approx([0.9999, 0.9973, 0.9993, 0.9967], abs=1e-4)


@pytest.mark.slow
def test_puddle_world_at_full_size():
    results = rl.sweep(*rl.presets.puddle_world(), seeds=10, progress=False)
    table = puddle_world.table(results)
    assert (table.steps == "no convergence").tolist() == [True] + [False] * 7
    assert (results.data.greedy_length.min("seed").values.ravel()[1:] <= 17).all()


@pytest.mark.slow
def test_compound_ppo_at_full_size():
    results = rl.sweep(*rl.presets.compound_ppo(), seeds=20, progress=False)
    assert (compound_ppo.measures(results)["last 200"].mean("seed") > 450).all()
