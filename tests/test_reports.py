import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import jaxrl_cont as rl
from jaxrl_cont.cli import app
from jaxrl_cont.reports import compound_ppo, page, puddle_world, value_fit
from jaxrl_cont.reports.claims import Claim, lower

NOISE = np.random.default_rng(0).normal(size=20)


def test_replicate_writes_its_report_and_keeps_earlier_results(tmp_path):
    def replicate(*more):
        return CliRunner().invoke(app, ["replicate", "--seeds", "2", "--episodes", "3", "--out", str(tmp_path), *more])

    done = replicate()
    assert done.exit_code == 0, done.exception
    assert all(words in done.output for words in ("Table 1", "worst drawdown", "CANNOT TELL"))
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html.count("data:image/png") == len(list(tmp_path.glob("*.png"))) == 5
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
