import dataclasses
import signal

import jax
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.engine import program
from tests.cases import assert_same_bits, sweep
from tests.own import Corridor, TableQ

replace = dataclasses.replace


def test_a_run_depends_on_its_seed_and_not_on_its_place(car, study):
    alone = sweep(replace(car, agent=replace(car.agent, gamma=0.99, alpha=0.5)), seeds=[4, 1])
    chosen = study.sel(gamma=0.99, alpha=0.5, seed=[4, 1])
    np.testing.assert_array_equal(alone.data.episode_length, chosen.data.episode_length)
    assert not np.array_equal(*(alone.policy(seed=seed).parameters["weights"] for seed in (4, 1)))


def test_new_seeds_and_numbers_need_no_compile(car, study, compiles):
    sweep(car, {"agent.alpha": [1, 0.123], "env.gravity": [0.002]}, seeds=[7, 8, 9])
    assert not compiles
    sweep(replace(car, greedy_episodes=3), seeds=1)
    assert compiles


def test_train_under_vmap_agrees_with_sweep_across_padding():
    experiment = rl.Experiment(Corridor(), rl.QLearning(alpha=0.1, initial_spread=1), episodes=20)
    bases = [rl.Triangular(3), rl.RBF(7)]
    results = sweep(experiment, {"agent.basis": bases}, seeds=[5])
    stacked = rl.stack(replace(experiment, agent=replace(experiment.agent, basis=basis)) for basis in bases)
    _, records = jax.jit(jax.vmap(rl.train, (0, None)))(stacked, jax.random.key(5))
    assert_allclose(records["episode_length"], results.data.episode_length.sel(seed=5))
    assert results.policy(basis="Triangular").parameters["weights"].shape == (3, 2)


@pytest.mark.parametrize(
    ("preset", "seeds", "width", "episodes"),
    [(rl.presets.puddle_world, 5, 64, 2), (rl.presets.compound_ppo, 20, 128, 1)],
)
def test_a_papers_grid_runs_as_one_vmapped_program(preset, seeds, width, episodes, monkeypatch):
    built, build = [], program.Program.__init__
    monkeypatch.setattr(
        program.Program, "__init__", lambda *arguments: built.append(arguments[2].shape) or build(*arguments)
    )
    experiment, grid = preset()
    results = sweep(replace(experiment, episodes=episodes), grid, seeds=seeds, width=width, one_program=True)
    assert built == [(width,)]
    assert (results.data.status == "finished").sum() == {5: 40, 20: 80}[seeds]


@pytest.mark.parametrize("width", [1, 4])
def test_an_overflow_is_marked_and_spares_the_others(car, width):
    results = sweep(car, {"agent.alpha": [0.1, 1e20]}, seeds=2, width=width)
    assert_same_bits(results.sel(alpha=[0.1]), sweep(car, {"agent.alpha": [0.1]}, seeds=2, width=width))
    summary = results.summary()
    assert summary.diverged.tolist() == [0, 2]
    assert summary.score.isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="diverged"):
        results.policy(alpha=1e20, seed=0)


def test_the_first_budget_ends_the_run(car):
    data = sweep(car, {"steps": [1000, 10**6], "agent.alpha": [0]}, seeds=1).data.squeeze()
    assert data.status.values.tolist() == ["out_of_steps", "finished"]
    assert data.steps.values.tolist() == [1000, 18_000]
    assert data.episode_length.count("episode").values.tolist() == [3, 60]


def test_recording_and_evaluating_leave_training_alone():
    experiment = rl.Experiment(rl.CartPole(), rl.PPO(2, 16, 1, 1, 0.01, (8,), (8,)), steps=1000)
    results = sweep(experiment, {("record_every", "evaluate_every"): [(500, 1000), (100, 250)]}, seeds=1)
    assert results.data.steps.values.ravel().tolist() == [1024, 1024]
    assert results.data.evaluation_return.count("evaluation").values.ravel().tolist() == [1, 4]
    assert (results.data.evaluation_return.sel(evaluation=1000) == results.data.greedy_return).all()
    first, second = (
        jax.tree.leaves(results.policy(record_every_evaluate_every=x).parameters) for x in ("500, 1000", "100, 250")
    )
    np.testing.assert_equal(first, second)


def test_evaluating_by_episode_leaves_training_alone(car):
    plain, evaluated = sweep(car, seeds=2), sweep(replace(car, evaluate_every=25), seeds=2)
    assert evaluated.data.evaluation.values.tolist() == [25, 50]
    assert evaluated.data.evaluation_length.notnull().all()
    xr.testing.assert_equal(evaluated.data[list(plain.data)], plain.data)


def test_ten_times_the_steps_take_the_same_program_and_memory(car):
    short, long = (
        jax.jit(rl.train).lower(replace(car, episodes=None, steps=steps).lower(), jax.random.key(0))
        for steps in (10**5, 10**6)
    )
    assert short.as_text() == long.as_text()
    assert sum(x.size for x in jax.tree.leaves(long.out_info[1])) < 400


def test_ten_thousand_runs(car):
    results = sweep(replace(car, steps=10), {"agent.alpha": np.linspace(0.01, 1, 100)}, seeds=100)
    assert results.data.status.size == int((results.data.steps == 10).sum()) == 10_000


def test_labels():
    grid = {
        "reward": [rl.Identity(), rl.Compound(0.1), rl.Compound(0.2)],
        ("agent.alpha", "env.length"): [(0.5, 3), (0.25, 4)],
    }
    results = sweep(rl.Experiment(Corridor(), TableQ(), episodes=50), grid, seeds=1)
    assert results.data.reward.values.tolist() == ["Identity", "Compound(f=0.1)", "Compound(f=0.2)"]
    assert results.data.alpha.values.tolist() == [0.5, 0.25]
    assert results.data.greedy_length.squeeze().values.tolist() == [[3, 4]] * 3


class Echo(TableQ):
    alpha: rl.Scheduled = 0.5

    def update(self, table, t, key):
        return table, {"rate": self.alpha}


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (rl.LinearSchedule(1, 0), [1, 0.75, 0.5, 0.25]),
        (rl.ExponentialSchedule(1, 0.01, over=0.5), [1, 0.1, 0.01, 0.01]),
    ],
)
def test_schedules_follow_the_budget(schedule, expected):
    _, records = jax.jit(rl.train)(rl.Experiment(Corridor(), Echo(schedule), episodes=4), jax.random.key(0))
    assert_allclose(records["rate"], expected, rtol=1e-5)


def test_the_callback_and_the_bar_see_every_run_end(car, capsys):
    seen = []
    results = rl.sweep(car, {"agent.alpha": [0.1, 0.2]}, seeds=[3], callback=seen.append)
    ends = {(each.setting["alpha"], each.seed): each.steps for each in seen if each.over}
    assert ends == {(alpha, 3): results.data.steps.sel(alpha=alpha).item() for alpha in (0.1, 0.2)}
    assert "100%" in capsys.readouterr().err


def test_ctrl_c_keeps_what_was_computed(car):
    endless = replace(car, episodes=None, steps=2_000_000_000, record_every=1_000_000)
    with pytest.raises(KeyboardInterrupt):
        sweep(endless, seeds=50, callback=lambda _: signal.raise_signal(signal.SIGINT))
    results = rl.partial_results()
    assert results.summary().interrupted.item() == 50
    started = results.data.seed[results.data.steps > 0].values[0]
    assert results.policy(seed=started).values([-0.5, 0]).max() < 0


def test_own_code_that_changes_between_sweeps_is_compiled_again():
    class Toll(Corridor):
        def step(self, key, state, action):
            return super().step(key, state, action)._replace(reward=-toll, terminated=True)

    for toll in (1.0, 2.0):
        assert sweep(rl.Experiment(Toll(), TableQ(), episodes=1), seeds=1).data.episode_return.item() == -toll


@pytest.mark.parametrize("preset", [rl.presets.puddle_world, rl.presets.compound_ppo])
def test_the_programs_lower_for_accelerators(preset):
    experiment, _ = preset()
    leaves, tree = jax.tree.flatten(rl.stack([experiment] * 2))
    run = jax.jit(jax.vmap(lambda leaves, seed: rl.train(tree.unflatten(leaves), jax.random.key(seed))[1]))
    exported = jax.export.export(run, platforms=["cuda", "tpu"])(leaves, np.arange(2))
    assert exported.platforms == ("cuda", "tpu")
    assert "callback" not in exported.mlir_module()
