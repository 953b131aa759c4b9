import dataclasses
import functools
import json
from pathlib import Path

import flax.linen as nn
import gymnax
import h5py
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont import serialize
from tests.cases import ENVS, assert_same_bits, name, sweep
from tests.own import Body, Corridor, TableQ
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
        assert data.jaxrl_cont_format == 2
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


def test_no_flipped_bit_goes_unnoticed(saved):
    data = saved.read_bytes()
    places = [data.index(np.float64(0.1).tobytes()) + 6, data.index(b'"alpha": 0.5') + 11, 0, len(data) - 70]
    for place in [*places, len(data) - 1, *np.random.default_rng(0).integers(len(data), size=50)]:
        saved.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            rl.load(saved)


ODD_NAMES = ["configuration", "low", "values", "score", "status_", "run", "failed", "finished", "policies_0"]


def test_any_name_of_a_metric_or_an_axis_works(tmp_path):
    axes, metrics = [*ODD_NAMES, "episode_length"], [*ODD_NAMES, "cost/fuel", "50% ", "-x", "%2F", "größe"]

    def step(self, key, state, action):
        return Corridor.step(self, key, state, action)._replace(metrics=dict.fromkeys(metrics, self.low))

    odd = type(
        "Odd", (Corridor,), {"__annotations__": dict.fromkeys(axes, float), **dict.fromkeys(axes, 1.0), "step": step}
    )
    experiment = rl.Experiment(odd(), TableQ(), steps=500)
    for grid in [{"agent.alpha": [0.1, 0.2]}, *({f"env.{axis}": [1, 2]} for axis in axes)]:
        results = sweep(experiment, grid, seeds=5)
        results.save(tmp_path / "a.nc", overwrite=True)
        loaded, axis = rl.load(tmp_path / "a.nc"), results.data.status.dims[0]
        assert_same_bits(loaded, results)
        for metric in metrics if axis == "alpha" else ["cost/fuel"]:
            expected = loaded.summary("episode_length").score * ([1, 2] if axis == "low" else 1)
            assert_allclose(loaded.summary(metric).score, expected, rtol=1e-6)
        assert loaded.summary("score").score.notna().all()
        assert len(loaded.compare()) == len(loaded.plot_sensitivity(axis).containers) == 1
        assert len(loaded.plot("cost/fuel").lines) == 2
        plt.close("all")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "complex64"])
def test_parameters_of_any_dtype_are_saved(tmp_path, dtype):
    class Narrow(TableQ):
        def policy(self, table):
            return {"table": table.astype(dtype), "scalar": table.sum().astype(dtype)}

        def values(self, table, observation):
            return super().values(table["table"].real if isinstance(table, dict) else table, observation)

    results = sweep(rl.Experiment(Corridor(), Narrow(), episodes=30), seeds=2)
    results.save(tmp_path / "a.nc")
    loaded = rl.load(tmp_path / "a.nc", [Corridor, Narrow]).policy(seed=1)
    assert loaded([2]) == 1
    for part, values in results.policy(seed=1).parameters.items():
        np.testing.assert_array_equal(loaded.parameters[part], values, strict=True)
    with h5py.File(tmp_path / "a.nc") as file:  # The C library of netCDF has neither type.
        file.visititems(lambda _, item: None if getattr(item, "dtype", None) not in ("f2", "c8") else 1 / 0)


@pytest.mark.parametrize("file", ["format-1-tiles", "format-1-own"])
def test_the_policies_of_format_1_act_as_they_did(file, tmp_path):
    """Each JSON file holds what the version that wrote the results got from each policy at some observations."""
    task = gymnax.make("MountainCar-v0")
    types = [Corridor, TableQ, Body, functools.partial(nn.leaky_relu, negative_slope=0.9), task[0], type(task[1])]
    results, expected = rl.load(FIXTURES / f"{file}.nc", types), json.loads((FIXTURES / f"{file}.json").read_text())
    with xr.open_dataset(FIXTURES / f"{file}.nc") as plain:
        xr.testing.assert_equal(results.data, plain)
    results.save(tmp_path / "again.nc")
    for each in (results, rl.load(tmp_path / "again.nc", types)):
        assert each.data.case.values.tolist() == list(expected)
        for case, known in expected.items():
            policy = each.policy(case=case, seed=1)
            assert_allclose(policy.values(known["observations"]), known["values"], rtol=1e-4, atol=1e-5)
            assert_allclose(policy(known["observations"]), known["actions"], rtol=1e-4, atol=1e-5)


def test_a_study_in_format_1_grows():
    old = rl.load(FIXTURES / "format-1-grid.nc")
    experiment = old.experiment(lam=0.5, alpha=0.01)
    assert_allclose(old.scores(), old.data.episode_return[..., -2:].mean("step"), rtol=1e-6)
    grid = {"agent.lam": [0.5], "agent.alpha": [0.01, 0.02]}
    grown = rl.concat([old.sel(lam=[0.5]), sweep(experiment, grid, seeds=[2])])
    assert grown.summary().scored.tolist() == [3, 3]
    assert rl.concat([old, sweep(experiment, grid | {"agent.lam": [0.7]}, seeds=2)]).data.sizes["lam"] == 3
    with pytest.raises(ValueError, match="'steps'"):
        rl.concat([old, sweep(dataclasses.replace(experiment, steps=999), grid | {"agent.lam": [0.7]}, seeds=2)])


def test_format_1_is_joined_only_with_runs_that_learn_by_the_same_rule():
    old = rl.load(FIXTURES / "format-1-tiles.nc").sel(case="tiles 4")
    assert old.experiment().agent == rl.ProfitSharing(rl.Tiles(4, 3))
    with pytest.raises(ValueError, match="default step size"):
        rl.concat([old, sweep(old.experiment(), seeds=[2])])
