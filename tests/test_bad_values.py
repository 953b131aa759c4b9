"""Agents report NaN and users' mistakes, and cope with constant dimensions and with tasks that have no time limit."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.linear import Encoder
from jaxrl_cont.loop import STATUSES
from tests.cases import sweep
from tests.own import Bins

KINDS = [rl.QLearning, rl.Sarsa, rl.ActorCritic, rl.ProfitSharing, rl.TD, rl.PPO]
NOT_FINITE = [np.nan, np.inf, -np.inf]


class Thresholds(rl.Basis):
    """A dense basis whose comparisons would turn NaN into 0."""

    def shape(self, dimensions):
        return (dimensions + 1,)

    def features(self, point):
        return rl.Features(None, jnp.append(point > 0.5, True).astype(float))


class Glitch(rl.Environment):
    """Observes `bad` after `at` steps. An episode terminates after `ends` steps, or is truncated after 10."""

    max_steps: int = 10
    at: float = 3.0
    ends: float = 100.0
    bad: tuple[float, float] = (3.0, 3.0)

    observation_space = rl.Box([0, 0], [10, 10])
    action_space = rl.Discrete(2)

    def reset(self, key):
        return jnp.zeros(())

    def step(self, key, state, action):
        return rl.Step(state + 1, 1.0 * action, state + 1 >= self.ends)

    def observe(self, state):
        return jnp.where(state == self.at, jnp.array(self.bad), state)


@pytest.mark.parametrize(
    "basis",
    [rl.Triangular(), rl.RBF(), rl.RBF(20, normalized=True), rl.Fourier(), rl.Tiles(), Bins(), Thresholds()],
    ids=repr,
)
def test_a_point_that_is_not_finite_gives_nan_features_and_safe_indices(basis):
    encoder = Encoder(basis.lower(), rl.Box([0, 0, 2], [1, 1, 2]))
    points = jnp.array([np.where(axis, bad, 0.5) for axis in np.eye(3) for bad in NOT_FINITE])
    index, value = jax.jit(jax.vmap(encoder))(points)
    assert np.isnan(value).any(axis=1).all()
    assert index is None or 0 <= index.min() <= index.max() < encoder.count


@pytest.mark.parametrize(
    "agent",
    [
        rl.QLearning(),
        rl.QLearning(rl.Fourier(9)),
        rl.Sarsa(rl.Tiles(), trace="replacing"),
        rl.ActorCritic(rl.Tiles(8, 40)),
        rl.ProfitSharing(Bins()),
        rl.TD(Thresholds()),
        rl.PPO(num_envs=2),
    ],
    ids=repr,
)
def test_an_observation_that_is_not_finite_makes_the_run_diverge_unless_it_is_terminal(agent):
    @jax.jit
    def status(at, ends, bad):
        env = Glitch(at, ends).evolve(bad=bad)
        return rl.train(rl.Experiment(env, agent, steps=200), jax.random.key(0))[1]["status"]

    for bad in ([np.nan, 1], [1, np.nan], [np.inf, 1], [1, -np.inf]):
        # The first observation, a later one, the last before the time limit, a terminal one, and none.
        moments = [(0.0, 100.0), (3.0, 100.0), (10.0, 100.0), (5.0, 5.0), (50.0, 100.0)]
        found = [STATUSES[status(*moment, np.array(bad))] for moment in moments]
        assert found == ["diverged"] * 3 + ["finished"] * 2


def own_basis(features, step_sizes=None):
    methods = {"shape": lambda self, dimensions: (4,), "step_sizes": lambda self, dimensions: step_sizes}
    return type("Own", (rl.Basis,), methods | {"features": lambda self, point: features(point[:1])})()


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (own_basis(lambda x: rl.Features((4 * x).astype(int), jnp.ones(1))), "the index 4, .* room for 0 to 3"),
        (own_basis(lambda x: rl.Features((3 * x).astype(int) - 1, jnp.ones(1))), "the index -1"),
        (own_basis(lambda x: rl.Features(3 * x, jnp.ones(1))), "one integer index"),
        (own_basis(lambda x: rl.Features(jnp.arange(2), x)), "one integer index for each of its 1 values"),
        (own_basis(lambda x: rl.Features(None, x)), "gives 1 values and no indices, .* 4 features"),
        (own_basis(lambda x: rl.Features(None, jnp.ones((2, 2)))), "as a vector"),
        (own_basis(lambda x: jnp.ones(4)), "must return jaxrl_cont.Features"),
        (own_basis(lambda x: rl.Features(None, jnp.ones(4)), np.ones(3)), "step_sizes must be flat"),
        (own_basis(lambda x: rl.Features(jnp.append((3 * x).astype(int), 3), jnp.ones(2))), "the same index twice"),
        (own_basis(lambda x: rl.Features(None, jnp.tile(x - 0.5, 4))), "a negative value"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_faulty_basis_is_refused(basis, message):
    with pytest.raises(ValueError, match=message):
        rl.Experiment(rl.MountainCar(), rl.Sarsa(basis, trace="replacing"), steps=100)


def test_an_index_that_is_out_of_range_only_rarely_makes_the_run_diverge():
    basis = own_basis(lambda x: rl.Features(jnp.where(jnp.abs(x - 0.3) < 1e-6, 10**6, 0), jnp.ones(1)))
    results = sweep(rl.Experiment(Glitch(), rl.QLearning(basis), steps=100), seeds=1)
    assert results.data.status.item() == "diverged"


def test_a_subclass_of_a_grid_basis_keeps_its_own_features():
    class Doubled(rl.Triangular):
        def features(self, point):
            index, value = super().features(point)
            return rl.Features(index, 2 * value)

    agent = rl.QLearning(Doubled((3, 4, 5, 2))).bind(rl.Pendulum())
    assert agent.model.encoder.dense(jnp.zeros(3)).sum() == pytest.approx(2)


def test_an_observation_of_another_size_than_its_box_is_refused():
    with pytest.raises(ValueError, match="has 2 numbers, but its Box has 1"):
        Encoder(rl.Tiles(), rl.Box(-1, 1))(jnp.zeros(2))


class Dial(rl.Environment):
    """The first number of an action should be 1. Its second number, and the observation, can have only one value."""

    max_steps: int | None = 20
    constant: float = 0.1

    @property
    def observation_space(self):
        return rl.Box(self.constant, self.constant)

    @property
    def action_space(self):
        return rl.Box([0, self.constant], [1, self.constant])

    def reset(self, key):
        return jnp.full(1, self.constant)

    def step(self, key, state, action):
        return rl.Step(state, action[0], False, {"strays": jnp.abs(action[1] - self.constant)})


@pytest.mark.parametrize("kind", KINDS)
def test_dimensions_whose_bounds_are_equal(kind):
    agent = kind() if kind is rl.ProfitSharing else kind(gamma=0)
    data = sweep(rl.Experiment(Dial(), agent, steps=20_000), seeds=3).data
    assert (data.status == "finished").all()
    assert_allclose(data.greedy_strays, 0, atol=1e-6)
    # A random policy earns 10. TD follows one, and the greedy action of Profit Sharing is not always the best.
    assert kind is rl.TD or data.greedy_return.min() > 10


class Unbounded(Dial):
    action_space = rl.Box([-np.inf] * 2, np.inf)


def test_unbounded_actions_are_refused_where_a_range_is_needed():
    agent = rl.QLearning(candidates=[[0, 0], [1, 0]])
    with pytest.raises(ValueError, match="action_features='separate'"):
        rl.Experiment(Unbounded(), agent, steps=100)
    separate = rl.Experiment(Unbounded(), dataclasses.replace(agent, action_features="separate", gamma=0), steps=2000)
    assert sweep(separate, seeds=1).data.greedy_return.item() == 20
    with pytest.raises(ValueError, match="TD needs a finite range of actions"):
        rl.Experiment(Unbounded(), rl.TD(), steps=100)


class Endless(Dial):
    def for_evaluation(self):
        return self.evolve(max_steps=20)


@pytest.mark.parametrize(
    "agent",
    [*(kind(rl.Tiles()) for kind in KINDS[:5]), rl.Sarsa(gamma=1, lam=1), rl.PPO()],
    ids=repr,
)
def test_each_agent_trains_without_a_time_limit(agent):
    data = sweep(rl.Experiment(Endless(max_steps=None), agent, steps=2048), seeds=1).data
    assert (data.status.item(), data.steps.item()) == ("finished", 2048)


@pytest.mark.parametrize(
    ("agent", "fix"),
    [
        (rl.PPO(rollout_steps="episode"), "give `rollout_steps` a number"),
        (rl.TD(rl.Tiles(), lam=1), "Lower `lam` or `gamma`"),
        (rl.ActorCritic(rl.Tiles(), gamma=1, lam=1), "Lower `lam` or `gamma`"),
        (rl.ProfitSharing(rl.Tiles(), ratio=1), "Lower `ratio`"),
    ],
    ids=repr,
)
def test_what_needs_a_time_limit_is_refused_with_the_fix(agent, fix):
    with pytest.raises(ValueError, match=fix):
        rl.Experiment(rl.Pendulum(max_steps=None), agent, steps=1000)


def test_a_traced_decay_without_a_time_limit_is_refused():
    def run(lam):
        return rl.train(rl.Experiment(Endless(max_steps=None), rl.TD(rl.Tiles(), lam=lam), steps=10), jax.random.key(0))

    with pytest.raises(ValueError, match="build the agent outside `jit`"):
        jax.eval_shape(run, 0.5)
