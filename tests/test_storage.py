import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont import serialize
from tests.cases import ENVS, assert_same_bits, name, sweep
from tests.own import Corridor, TableQ
from tests.processes import python

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def saved(study, tmp_path):
    study.save(str(tmp_path / "new" / "study.nc"))
    return tmp_path / "new" / "study.nc"


def test_results_come_back_whole(study, saved):
    loaded = rl.load(saved)
    assert_same_bits(loaded, study)
    assert loaded.experiment(gamma=0.9, alpha=0.5) == study.experiment(gamma=0.9, alpha=0.5)
    loaded.sel(alpha=0.5).save(saved, overwrite=True)
    assert_same_bits(rl.load(saved), study.sel(alpha=0.5))


def test_plain_xarray_opens_the_file(study, saved):
    with xr.open_dataset(saved) as data:
        xr.testing.assert_equal(data, study.data)
        assert data.jaxrl_cont_format == 1
        assert "jax" in json.loads(data.versions)


def test_a_file_is_never_lost(study, saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        study.save(saved)
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        study.sel(seed=0).save(saved, overwrite=True)
    assert [file.read_bytes() for file in saved.parent.iterdir()] == [before]


def test_unreadable_files_are_explained(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["jaxrl_cont_format"] = 99
    with pytest.raises(ValueError, match="format 99"):
        rl.load(saved)
    saved.write_bytes(saved.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        rl.load(saved)


@pytest.mark.parametrize("env", ENVS, ids=name)
def test_settings_survive_json(env):
    experiment, arrays = rl.Experiment(env, rl.PPO(), rl.LearnedCompound(scale=0.001), steps=5), {}
    data = serialize.encode(experiment, arrays)
    assert serialize.decode(*json.loads(json.dumps([data, arrays]))) == experiment


def test_own_classes_are_never_imported(tmp_path):
    results = sweep(rl.Experiment(Corridor(), TableQ(), episodes=50), seeds=1)
    results.save(tmp_path / "own.nc")
    assert rl.load(tmp_path / "own.nc").summary().equals(results.summary())
    with pytest.raises(ValueError, match=r"types=\[Corridor\]"):
        rl.load(tmp_path / "own.nc").policy()
    assert rl.load(tmp_path / "own.nc", types=[Corridor, TableQ]).policy()([2]) == 1


def test_a_normalising_policy_acts_alike_in_a_new_process(tmp_path):
    agent = rl.PPO(2, 16, 1, 1, 0.01, (8,), (8,), normalize_observations=True)
    results, points = sweep(rl.Experiment(rl.Pendulum(), agent, steps=2000), seeds=1), [[1, 0, 5], [0, -1, -2]]
    results.save(tmp_path / "a.nc")
    printed = python(
        "-c",
        f"import sys, jaxrl_cont; print(jaxrl_cont.load(sys.argv[1]).policy()({points}).tolist())",
        tmp_path / "a.nc",
    )
    assert json.loads(printed) == results.policy()(points).tolist()
    assert np.abs(results.policy().parameters["observations"].mean).max() > 0.01


def test_format_1_keeps_opening():
    """The JSON beside the file holds what the version that wrote it got from each policy."""
    results, expected = rl.load(FIXTURES / "format-1.nc"), json.loads((FIXTURES / "format-1.json").read_text())
    assert results.data.case.values.tolist() == list(expected)
    for case, known in expected.items():
        policy = results.policy(case=case, seed=1)
        assert_allclose(results.data.episode_return.sel(case=case, seed=1), known["episode_return"])
        assert_allclose(policy.values(known["observation"]), known["values"], rtol=1e-4, atol=1e-6)
        assert_allclose(policy(known["observation"]), known["action"], rtol=1e-4, atol=1e-6)
