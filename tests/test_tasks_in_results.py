"""Each task keeps its own metric and its own scale."""

import dataclasses

import pytest

import jaxrl_cont as rl
from tests.cases import sweep


@pytest.fixture(scope="module")
def mixed():
    tasks = {"car": rl.MountainCar(max_steps=20), "puddle": rl.PuddleWorld(max_steps=30)}
    return sweep(rl.Experiment(tasks["car"], rl.TD(), episodes=3), {"env": tasks, "agent.alpha": [0, 0.1]}, seeds=5)


def test_each_task_is_scored_by_its_own_metric(mixed, tmp_path):
    mixed.save(tmp_path / "a.nc")
    for results in (mixed, rl.load(tmp_path / "a.nc"), rl.concat([mixed.sel(env="car"), mixed.sel(env="puddle")])):
        assert results.summary().score.tolist() == [-20, -20, 30, 30]
        assert results.summary().metric.tolist() == ["episode_return"] * 2 + ["episode_length"] * 2
        assert results.sel(env="puddle").scores().name == "episode_length"
    assert mixed.compare("alpha").difference.tolist() == [0, 0]
    for attempt in (lambda: mixed.compare("env"), lambda: mixed.plot_heatmap("env", "alpha")):
        with pytest.raises(ValueError, match="Name one `metric`"):
            attempt()


def test_each_task_has_its_own_axis(mixed):
    for panels in (mixed.plot(), mixed.plot("episode_return", col="env")):
        assert panels[0].get_ylim() != panels[1].get_ylim()
    assert [panel.get_ylabel() for panel in mixed.plot()] == ["episode return", "episode length"]
    (first, beside), (below, _) = mixed.plot(row="env", col="alpha")
    assert [first.get_shared_y_axes().joined(first, other) for other in (beside, below)] == [True, False]


def test_best_never_chooses_among_tasks(mixed, car):
    for results in (mixed, sweep(car, {"env.force": [0.001, 0.01]}, seeds=2)):
        with pytest.raises(ValueError, match="The task changes along"):
            results.best("episode_return")
    assert mixed.sel(env="car").best().score == -20
    pole = rl.Experiment(rl.CartPole(), rl.TD(), episodes=2)
    assert "velocity_range" in sweep(pole, {"env.velocity_range": [1, 2]}, seeds=2).best().setting


def test_a_missing_curve_is_not_replaced_by_another():
    experiment, grid = rl.Experiment(rl.RandomWalk(), rl.TD(rl.Triangular(19)), episodes=20), {"agent.alpha": [0, 0.1]}
    with pytest.raises(ValueError, match="evaluate_every"):
        sweep(experiment, grid, seeds=2).best(over="area")
    assert sweep(dataclasses.replace(experiment, evaluate_every=5), grid, seeds=2).best(over="area").setting["alpha"]
