"""One experiment is never taken for another: in compiled programs, checkpoints, policies, `concat` and `load`."""

import dataclasses
import functools

import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont import serialize
from jaxrl_cont.linear import Encoder
from tests.cases import assert_same_bits, sweep
from tests.own import Body, Corridor, Counter, Idle, TableQ
from tests.processes import python

replace = dataclasses.replace
SMALL_PPO = rl.PPO(2, 16, 1, 1, 0.01, (8,), (8,))


def paying(reward):
    """Five steps, each of which pays `reward(steps left)`."""

    class Paying(Idle):
        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=reward(left))

    return rl.Experiment(Paying(5, 5), Counter(), episodes=2)


def earned(results):
    return results.data.episode_return.mean().item()


def test_each_cell_trains_on_its_own_prices():
    tables = {name: pd.DataFrame({"A": 100 * rate ** np.arange(1000)}) for name, rate in (("up", 1.01), ("down", 0.99))}
    experiment = rl.Experiment(rl.Portfolio(tables["up"]), replace(SMALL_PPO, actor_network=Body()), steps=2000)
    both = sweep(experiment, {"env.prices": tables}, seeds=1).summary().score
    assert both["up"] > 0.004
    assert both["down"] <= 0
    assert sweep(replace(experiment, env=rl.Portfolio(tables["down"])), seeds=1).summary().score.item() == both["down"]


def test_a_large_static_array_is_part_of_the_program():
    class Tabled(Idle):
        table: np.ndarray = rl.setting(None, kind="static")

        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=jnp.asarray(self.table)[left])

    tables = [k * np.ones(1000) for k in (1, 2, 3)]
    results = sweep(rl.Experiment(Tabled(5, 5, table=tables[0]), Counter(), episodes=1), {"env.table": tables}, seeds=1)
    assert results.summary().score.tolist() == [5, 10, 15]
    assert earned(results.sel(table=tables[1])) == 10


@pytest.mark.parametrize(("size", "dtype"), [(1000, np.float32), (1000, np.float64), (8, np.int64)])
def test_an_array_that_changes_in_place(tmp_path, size, dtype):
    table = np.ones(size, dtype)
    experiment = paying(lambda left: jnp.asarray(table)[left])
    assert earned(sweep(experiment, seeds=1, checkpoint=tmp_path)) == 5
    table[3] = 2
    with pytest.raises(rl.CheckpointError, match="constants"):
        sweep(experiment, seeds=1, checkpoint=tmp_path)
    changed = sweep(experiment, seeds=1)
    assert earned(changed) == changed.policy().rollout().totals["return"] == 6
    table = np.ones(size, dtype)
    assert earned(sweep(experiment, seeds=1)) == earned(sweep(experiment, seeds=1, checkpoint=tmp_path)) == 5


def test_own_code_that_has_not_changed_is_not_compiled_again(compiles):
    experiment = rl.Experiment(Corridor(), replace(SMALL_PPO, actor_network=Body()), episodes=2)
    sweep(experiment, seeds=1).policy()([1])
    compiles.clear()
    sweep(experiment, {"env.length": [4]}, seeds=[7]).policy()([1])
    assert not compiles


def test_a_callback_is_never_taken_for_an_earlier_one(tmp_path):
    def run(amount, **options):
        def pay(left):
            return jax.pure_callback(lambda _: np.float32(amount), jax.ShapeDtypeStruct((), jnp.float32), left)

        return sweep(paying(pay), seeds=[amount], **options)

    first, second = run(1), run(2)
    assert (earned(first), earned(second)) == (5, 10)
    with pytest.raises(ValueError, match="calls back into Python"):
        rl.concat([first, second])
    with pytest.warns(UserWarning, match="`checkpoint` is not used"):
        assert earned(run(3, checkpoint=tmp_path)) == 15


def test_a_replaced_method_of_a_built_in_task_is_followed(monkeypatch):
    experiment = rl.Experiment(rl.MountainCar(max_steps=5), rl.QLearning(), episodes=1)
    assert earned(sweep(experiment, seeds=1)) == -5
    monkeypatch.setattr(rl.MountainCar, "step", lambda self, key, state, action: rl.Step(state, 2.0, False))
    assert earned(sweep(experiment, seeds=1)) == 10


def test_static_values_that_python_calls_equal_get_their_own_programs():
    class Typed(Idle):
        tag: object = None

        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=float(len(repr(self.tag))))

    experiment = rl.Experiment(Typed(1, 1), Counter(), episodes=1)
    grid = {("env.tag", "env.reward"): {"int": (1, 0), "float": (1.0, 1), "bool": (True, 2)}}
    assert sweep(experiment, grid, seeds=1).summary().score.tolist() == [1, 3, 4]


def test_a_policy_plays_the_code_that_it_was_trained_with():
    toll = 1.0
    experiment = paying(lambda left: toll)
    old = sweep(experiment, seeds=1).policy()
    assert old.rollout().totals["return"] == 5
    toll = 2.0
    assert sweep(experiment, seeds=1).policy().rollout().totals["return"] == 10
    with pytest.raises(ValueError, match="has changed since"):
        old.rollout()
    assert old.rollout(env=old.experiment.env).totals["return"] == 10
    assert old([0]) == 1


def test_a_policy_never_runs_a_module_whose_constant_has_changed():
    class Scaled(nn.Module):
        def __call__(self, x):
            return gain * x

    experiment, gain = rl.Experiment(Corridor(), replace(SMALL_PPO, critic_network=Scaled()), episodes=2), 1.0
    old = sweep(experiment, seeds=1).policy()
    before = old.values([[1], [4]])
    assert np.ptp(before) > 0
    gain = 0.0
    assert np.ptp(sweep(experiment, seeds=1).policy().values([[1], [4]])) == 0
    assert_allclose(old.values([[1], [4]]), before)
    with pytest.raises(ValueError, match="has changed since"):
        old.values([[1], [2], [4]])


def test_the_default_generator_changes_nothing(car):
    experiment = replace(car, greedy_episodes=4)
    with jax.default_prng_impl("rbg"):
        jax.config.update("jax_default_prng_impl", "rbg")
        try:
            other = sweep(experiment, seeds=1)
        finally:
            jax.config.update("jax_default_prng_impl", "threefry2x32")
    usual = jax.jit(rl.train)(experiment, jax.random.key(0))[1]
    assert_allclose(other.data.episode_length[0], usual["episode_length"])
    assert_same_bits(other, sweep(experiment, seeds=1))


def test_precision_is_part_of_an_experiment(car):
    with jax.enable_x64(True):
        wide = sweep(car, seeds=[0])
        values = wide.policy().values([-0.5, 0])
    np.testing.assert_array_equal(wide.policy().values([-0.5, 0]), values, strict=True)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        rl.concat([wide, sweep(car, seeds=[1])])


@pytest.mark.parametrize(
    ("agent", "path", "values", "other", "difference"),
    [
        (SMALL_PPO, "agent.rollout_steps", (32, 64), {"steps": 128}, "'steps'"),
        (
            rl.ActorCritic(alpha=0.1),
            "agent.actor_alpha",
            (0.1, 0.2),
            {"agent": rl.ActorCritic(alpha=0.2)},
            "agent.alpha",
        ),
    ],
)
def test_an_axis_excuses_only_its_own_path(agent, path, values, other, difference):
    experiment = rl.Experiment(rl.CartPole(), agent, steps=64)
    first = sweep(experiment, {path: values[:1]}, seeds=1)
    with pytest.raises(ValueError, match=difference):
        rl.concat([first, sweep(replace(experiment, **other), {path: values[1:]}, seeds=1)])


def test_concat_tells_apart_objects_of_one_class():
    catch = type(gymnax.make("Catch-bsuite")[0])

    def run(rows, seed):
        return sweep(rl.Experiment(rl.from_gymnax(catch(rows=rows)), Counter(), episodes=1), seeds=[seed])

    first = run(5, 0)
    assert rl.concat([first, run(5, 1)]).data.sizes["seed"] == 2
    with pytest.raises(ValueError, match="different experiments"):
        rl.concat([first, run(10, 1)])


def test_concat_tells_apart_code(tmp_path):
    toll = 1.0
    experiment = paying(lambda left: toll)
    sweep(experiment, seeds=[0]).save(tmp_path / "a.nc")
    first, alike = rl.load(tmp_path / "a.nc"), sweep(experiment, seeds=[1])
    toll = 2.0
    changed = sweep(experiment, seeds=[1])
    assert earned(rl.concat([first, alike])) == 5
    with pytest.raises(ValueError, match="your own code for the task"):
        rl.concat([first, changed])
    assert earned(rl.concat([first, changed], check_code=False)) == 7.5


def test_load_gives_each_run_its_own_object(tmp_path):
    def activations():
        slopes = {f"slope {x}": functools.partial(nn.leaky_relu, negative_slope=x) for x in (0.9, 0.01)}
        return slopes | {"sine": lambda x: jnp.sin(x), "cosine": lambda x: jnp.cos(x)}

    experiment = rl.Experiment(Corridor(), replace(SMALL_PPO, critic_network=Body()), episodes=1)
    results = sweep(experiment, {"agent.critic_network.activation": activations()}, seeds=1)
    results.save(tmp_path / "a.nc")
    loaded = rl.load(tmp_path / "a.nc", [Corridor, Body, *activations().values()])
    for label in activations():
        assert loaded.policy(activation=label).values([3]) == results.policy(activation=label).values([3])
    half = rl.load(tmp_path / "a.nc", [Corridor, Body, activations()["slope 0.01"], activations()["sine"]])
    for label, message in [("slope 0.9", "settings differ"), ("cosine", "more than one")]:
        with pytest.raises(ValueError, match=message):
            half.policy(activation=label)


def test_load_refuses_a_class_that_now_acts_differently(tmp_path):
    sweep(rl.Experiment(Corridor(), TableQ(), episodes=50), seeds=1).save(tmp_path / "a.nc")
    code = """
import sys
from tests.own import Corridor, TableQ, rl
print(rl.load(sys.argv[1], [Corridor, TableQ]).policy().rollout().length)
"""
    assert python("-c", code, tmp_path / "a.nc") == "5\n"
    types = [Corridor, type("TableQ", (TableQ,), {"greedy": lambda *_: jnp.zeros((), int)})]
    with pytest.raises(ValueError, match="check_code=False"):
        rl.load(tmp_path / "a.nc", types).policy()([2])
    assert rl.load(tmp_path / "a.nc", types, check_code=False).policy()([2]) == 0


def test_an_object_selects_only_the_cell_that_ran_it(car):
    short = replace(car, episodes=1)
    results = sweep(short, {"agent.basis": [rl.Fourier(1), rl.RBF(3, width=0.4), rl.RBF(4, width=0.4)]}, seeds=1)
    assert results.experiment(basis=rl.Fourier(1)).agent.basis == rl.Fourier(1)
    for basis in (rl.Fourier(7), rl.RBF(3)):
        with pytest.raises(ValueError, match="has no label"):
            results.experiment(basis=basis)
    with pytest.raises(ValueError, match="has no label"):
        results.sel(basis="Fourier").experiment(basis=rl.Fourier(7))
    nested = sweep(short, {"agent.basis": [rl.RBF(), rl.Triangular()], "agent.basis.n": [3, 4]}, seeds=1)
    for basis in (rl.RBF(), rl.RBF(4)):
        assert nested.experiment(basis=basis, n=4).agent.basis == rl.RBF(4)
    with pytest.raises(ValueError, match="has no label"):
        nested.sel(n=4).experiment(basis=rl.RBF(7))


class Flat(rl.Agent):
    """Q-learning with one flat row of weights for each action."""

    basis: rl.Basis = rl.Triangular()

    def init(self, key):
        return jnp.zeros((self.action_space.n, Encoder(self.basis, self.observation_space).count))

    def values(self, weights, observation):
        return weights @ Encoder(self.basis, self.observation_space).dense(observation)

    def greedy(self, weights, observation, key):
        return jnp.argmax(self.values(weights, observation))

    def act(self, weights, observation, key):
        return self.greedy(weights, observation, key), None

    def update(self, weights, t, key):
        target = t.reward + ~t.terminated * self.values(weights, t.next_observation).max()
        step = t.valid * 0.5 * (target - self.values(weights, t.observation)[t.action])
        return weights.at[t.action].add(step * Encoder(self.basis, self.observation_space).dense(t.observation)), {}


def test_own_parts_are_padded_only_if_they_say_so():
    experiment, grid = rl.Experiment(rl.MountainCar(), Flat(), episodes=30), {"agent.basis.n": [9, 13]}
    assert_same_bits(sweep(experiment, grid, seeds=1).sel(n=[9]), sweep(experiment, {"agent.basis.n": [9]}, seeds=1))

    class Willing(rl.QLearning):
        paddable = True

    class Heir(Willing):
        pass

    def stack(kind):
        return rl.stack(replace(experiment, agent=kind(rl.RBF(n))) for n in (3, 4))

    assert stack(Willing).agent.basis.room == 4
    with pytest.raises(ValueError, match="paddable = True"):
        stack(Heir)


def test_tables_classes_and_dicts_that_look_alike_are_told_apart():
    def kind(pay):
        class Paid(Idle):
            table: object = None

            def step(self, key, left, action):
                return super().step(key, left, action)._replace(reward=pay * float(next(iter(self.table.values()))))

        return Paid

    one, two = (kind(pay)(1, 1, table={"a": 1, "b": 10}) for pay in (1, 2))
    tasks = {"one": one, "two": two, "turned": replace(one, table={"b": 10, "a": 1})}
    results = sweep(rl.Experiment(one, Counter(), episodes=1), {"env": tasks}, seeds=2)
    assert [earned(results.sel(env=task)) for task in tasks.values()] == [1, 2, 10]
    with pytest.raises(ValueError, match="The task changes"):
        results.sel(env=["one", "two"]).best()
    frames = [pd.DataFrame({"x": np.where(np.arange(500) == 250, k, 0.0)}) for k in (1, 1, 2)]
    first, alike, other = (serialize.encode(frame, {}) for frame in frames)
    assert first == alike != other


def test_a_changed_transform_is_no_part_of_an_axis_of_agents():
    class Taxed(rl.Transform):
        def apply(self, state, reward):
            return reward - tax

    found = []
    for tax, agent in enumerate([Counter(), TableQ()]):  # noqa: B007
        found.append(sweep(rl.Experiment(Corridor(), agent, Taxed(), episodes=1), {"agent": [agent]}, seeds=1))
    with pytest.raises(ValueError, match="code for the reward"):
        rl.concat(found)


def test_an_object_for_format_1_replaces_a_default_of_its_name():
    class Leaky(nn.Module):
        activation: object = functools.partial(nn.leaky_relu, negative_slope=0.01)

    stored, given = {"custom": "Leaky", "fields": {"activation": {"object": "partial"}}}, functools.partial(nn.elu)
    assert serialize.decode(stored, {}, serialize.Types([Leaky, given])).activation is given
    assert serialize.decode(stored, {}, serialize.Types([Leaky])).activation is Leaky.activation
