import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import assert_same_bits, sweep


def edited(results, **variables):
    data = results.data.copy(deep=True)
    for name, (place, value) in variables.items():
        data[name].values[place] = value
    return rl.Results(data, results._trained)


def test_summaries_reduce_as_documented(study):
    curves = study.data.episode_return.values
    for over, scores in [
        (None, curves[..., -6:].mean(-1)),
        ("area", curves.mean(-1)),
        ("greedy", study.data.greedy_return),
    ]:
        assert_allclose(study.summary(over=over).score, np.mean(np.array(scores), axis=-1).ravel(), rtol=1e-6)
    assert study.summary().finished.tolist() == [6] * 6


def test_a_failed_run_never_drops_out_unseen(study):
    failed = edited(study, status=((0, 2, 0), "diverged"))
    assert failed.summary().score.isna().tolist() == [False, False, True, False, False, False]
    assert failed.summary(skip_failed=True).iloc[2][["scored", "diverged"]].tolist() == [5, 1]
    assert failed.sel(gamma=0.9).compare(baseline=0.0).verdict.iloc[1] == "unscored runs"
    assert "1 diverged" in failed.sel(gamma=0.9).plot().get_legend().get_texts()[2].get_text()


def test_compare_pairs_by_seed(study):
    by_seed = 100 * np.arange(6) + np.random.default_rng(0).normal(0, 0.1, (2, 3, 6)) + np.array([0, 0, 5])[:, None]
    table = edited(study, greedy_return=(..., by_seed)).compare("alpha", baseline=0.0, over="greedy")
    assert table.verdict.tolist() == ["cannot tell", "higher"] * 2
    assert_allclose(table.difference, [0, 5] * 2, atol=0.2)
    assert set(study.sel(seed=[0, 1]).compare("alpha").verdict) == {"too few seeds"}


def test_best_is_scored_on_other_seeds(study):
    lucky = np.zeros((2, 3, 6))
    lucky[1, 2] = [9, 9, 9, -1, -2, -3]
    best = edited(study, greedy_return=(..., lucky)).best(over="greedy")
    assert (best.setting, best.score, best.scored_on) == ({"gamma": 0.99, "alpha": 0.5}, -2, [3, 4, 5])


def test_a_study_grows_by_seeds_and_settings(study):
    assert_same_bits(rl.concat([study.sel(seed=[0, 1]), study.sel(seed=range(2, 6))]), study)
    assert_same_bits(rl.concat([study.sel(alpha=[0.0, 0.1]), study.sel(alpha=0.5)]), study)
    tuned = rl.concat({"a": study.sel(gamma=0.9, alpha=0.1), "b": study.sel(gamma=0.99, alpha=0.5)}, "agent")
    assert tuned.compare().pairs.tolist() == [6]
    assert tuned.experiment(agent="b").agent.alpha == 0.5


def test_concat_refuses_to_count_twice_or_to_pool_different_experiments(car, study):
    with pytest.raises(ValueError, match="count twice"):
        rl.concat([study, study.sel(seed=0)])
    with pytest.raises(ValueError, match="different experiments"):
        rl.concat([sweep(car, seeds=[0]), sweep(dataclasses.replace(car, steps=99), seeds=[1])])


def test_concat_credits_no_other_difference_to_an_axis(car):
    first = sweep(car, {"agent.alpha": [0.1 + 0.2]}, seeds=[0])
    with pytest.raises(ValueError, match=r"besides 'alpha', they differ in 'env.force'"):
        rl.concat(
            [
                first,
                sweep(
                    dataclasses.replace(car, env=rl.MountainCar(0.002, max_steps=300)),
                    {"agent.alpha": [0.1]},
                    seeds=[0],
                ),
            ]
        )
    with pytest.raises(ValueError, match="count twice"):
        rl.concat([first, sweep(car, {"agent.alpha": [0.3, 0.1]}, seeds=[0])])
    assert rl.concat([first, sweep(car, {"agent.alpha": [0.3]}, seeds=[1])]).data.status.shape == (1, 2)
    for path, values in [
        ("agent.basis", [rl.RBF(), rl.Tiles()]),
        ("steps", [10, 20]),
        (("agent.alpha", "agent.gamma"), [(0, 0), (1, 1)]),
    ]:
        assert rl.concat([sweep(car, {path: [value]}, seeds=1) for value in values]).data.status.shape == (2, 1)


def test_a_slice_selects_by_value(study):
    assert study.sel(alpha=[0.5, 0, 0.1]).sel(alpha=slice(0.05, None)).data.alpha.values.tolist() == [0.5, 0.1]


def test_a_run_that_got_stuck_is_not_scored_by_its_few_episodes(car):
    results = sweep(car, {"steps": [590, 6010]}, seeds=1)
    assert results.summary().score.isna().tolist() == [True, False]
    assert results.summary(over="greedy").score.notna().all()


def test_a_band_is_the_whole_interval(study):
    two = study.sel(gamma=0.99, alpha=0.5, seed=[0, 1])
    spread = np.ptp(two.data.episode_return.values, axis=0) * 12.706 / 2
    top = two.plot().collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.max(two.data.episode_return.values.mean(axis=0) + spread), rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.sel(alhpa=0.1), "Did you mean 'alpha'"),
        (lambda r: r.sel(alpha=0.2), "no label 0.2. It has 0.0, 0.1, 0.5"),
        (lambda r: r.summary("episode_lenght"), "Did you mean 'episode_length'"),
        (lambda r: r.compare(), "along which axis"),
        (lambda r: r.policy(alpha=0.1), "Also choose gamma"),
        (lambda r: r.policy(gamma=0.9, alpha=0.1, seed=0)([1, 2, 3]), "has 2 numbers"),
        (lambda r: r.best("steps"), "minimize=True"),
        (lambda r: r.summary(confidence=95), "such as 0.95"),
    ],
)
def test_a_bad_request_is_explained(study, call, message):
    with pytest.raises(ValueError, match=message):
        call(study)


def test_a_policy_takes_one_observation_or_many(study):
    policy = study.policy(gamma=0.99, alpha=0.5, seed=0)
    points = np.random.default_rng(0).uniform((-0.8, -0.02), (-0.3, 0.02), (4, 5, 2))
    assert policy(points).tolist() == policy.values(points).argmax(axis=-1).tolist()
    assert policy(points[1, 2].tolist()) == policy(points)[1, 2]


def test_tidy_tables(study):
    assert len(study.to_dataframe()) == 36
    assert list(study.to_dataframe(curves=True).columns) == [
        "gamma",
        "alpha",
        "seed",
        "episode",
        "episode_length",
        "episode_return",
        "reward_rate",
    ]


def test_labels_stay_text(car):
    results = sweep(car, {"agent.alpha": {"<script>x</script>": 0.1, r"_$\bad$": 0.2}}, seeds=2)
    assert "<script>" not in results._repr_html_()
    assert "&lt;script&gt;" in results._repr_html_()
    for ax in (results.plot(), results.plot_sensitivity("alpha")):
        ax.figure.canvas.draw()
    assert len(results.plot().get_legend().get_texts()) == 2


@pytest.mark.parametrize(
    ("band", "lines", "bands"), [("confidence", 3, 3), ("tolerance", 3, 3), ("runs", 21, 0), (None, 3, 0)]
)
def test_curves(study, band, lines, bands):
    panels = study.plot(band=band, smooth=1)
    assert [(ax.get_title(), len(ax.lines), len(ax.collections)) for ax in panels] == [
        ("gamma = 0.9", lines, bands),
        ("gamma = 0.99", lines, bands),
    ]
    (last,) = (line for line in panels[1].lines if line.get_label() == "alpha = 0.5")
    assert_allclose(last.get_ydata(), study.data.episode_return.sel(gamma=0.99, alpha=0.5).mean("seed"), rtol=1e-6)


def test_a_line_of_survivors_is_dotted(study):
    failed = edited(study, status=((0, 0, 0), "diverged"), episode_return=((0, 0, 0, slice(20, None)), np.nan))
    solid, dotted = failed.sel(gamma=0.9, alpha=0).plot().lines
    assert (np.isfinite(solid.get_ydata()).sum(), dotted.get_linestyle(), dotted.get_xdata()[0]) == (20, ":", 20)


def test_plots_draw_the_scores_on_given_axes(study):
    first, second = plt.subplots(1, 2)[1]
    assert study.plot_sensitivity("alpha", ax=first) is first
    assert study.plot_heatmap("alpha", "gamma", ax=second) is second
    scores = study.summary().score.unstack().values
    assert_allclose(first.containers[1][0].get_ydata().astype(float), scores[1])
    assert_allclose(second.images[0].get_array(), scores)


def test_a_policys_map_and_animation(study):
    policy = study.policy(gamma=0.99, alpha=0.5, seed=0)
    assert len(policy.plot().lines[-1].get_xdata()) == policy.rollout().length + 1
    assert policy.animate(max_frames=3).to_jshtml().count("data:image/png") == 3


def test_best_passes_over_a_setting_that_fails_on_any_seed(study):
    lucky = np.zeros((2, 3, 6))
    lucky[1, 2], lucky[0, 1] = 9, 5
    best = edited(study, greedy_return=(..., lucky), status=((1, 2, 5), "diverged")).best(over="greedy")
    assert (best.setting, best.score) == ({"gamma": 0.9, "alpha": 0.1}, 5)
