"""A mistake in a user's own part, or a request beyond the machine, gets an error that names it."""

import dataclasses
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import assert_same_bits, market, sweep
from tests.own import Corridor, Counter, TableQ
from tests.processes import python

replace = dataclasses.replace


def changed(base, **members):
    return type(base.__name__, (base,), members)()


def stepping(function):
    return changed(Corridor, step=lambda self, key, state, action: function(state))


def run(env=None, agent=None, **options):
    return sweep(rl.Experiment(env or Corridor(), agent or Counter(), episodes=2), seeds=1, **options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: run(changed(Corridor, reset=lambda *_: jnp.array([0]))), r"int32\[1\] from `reset`, but float32\[1\]"),
        (lambda: run(agent=changed(Counter, update=lambda _, n, *__: (n + 0.5, {}))), r"int32\[\] from `init`"),
        (
            lambda: run(changed(Corridor, reset=lambda *_: jnp.zeros(2)), rl.QLearning()),
            r"\(2,\), but the space has \(1,\)",
        ),
        (lambda: run(stepping(lambda state: (state, 0.0, False))), "must return jaxrl_cont.Step"),
        (lambda: run(stepping(lambda state: rl.Step(state, jnp.zeros(2), False))), "`reward` must be a scalar"),
        (lambda: run(stepping(lambda state: rl.Step(state, 1.0 if state[0] else 0.0, False))), "jnp.where"),
        (lambda: run(stepping(lambda state: rl.Step(state, 0.0, False, {"return": 1.0}))), "'return' is taken"),
        (lambda: run(stepping(lambda state: rl.Step(state, 0.0, False, {"episode_length": 1}))), "is taken"),
        (lambda: run(agent=changed(Counter, update=lambda _, n, *__: (n, {"turns_back": 1}))), "is taken"),
        (lambda: run(agent=changed(Counter, act=lambda *_: (0.5, None))), "must give one integer"),
        (lambda: run(agent=changed(Counter, act=lambda *_: jnp.ones((), int))), r"\(action, extras\)"),
        (lambda: run(rl.Pendulum(), rl.TD(behaviour=lambda *_: jnp.zeros(2))), r"must give the shape \(1,\)"),
        (lambda: run(gymnasium.make("CartPole-v1")), "One from Gymnasium runs in Python"),
        (lambda: run(Corridor(1e39)), "does not fit in float32"),
        (lambda: rl.Discrete([2, 3]), "takes one count"),
        (lambda: rl.Discrete(0), "at least 1"),
        (lambda: run(agent=rl.PPO(num_envs=4096, rollout_steps=2**18)), "shorter rollouts"),
        (lambda: rl.Experiment(Corridor(), Counter(), steps=1, greedy_episodes=10**10), "greedy_episodes must be"),
        (lambda: run(grid={"steps": range(1, 3001), "env.length": range(1000), "agent.switch": range(1000)}), "cells"),
        (lambda: run(grid={"steps": range(1, 3 * 10**9)}), "cells"),
        (lambda: run(executor=ProcessPoolExecutor(1, multiprocessing.get_context("fork"))), "spawn"),
    ],
)
def test_a_mistake_is_named_before_any_training(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_a_reward_or_a_flag_of_one_number_is_a_scalar():
    results = run(stepping(lambda state: rl.Step(state + 1, state, state >= 3, {"place": state})))
    assert results.data.episode_return.values.tolist() == results.data.place.values.tolist() == [[6, 6]]


@pytest.mark.parametrize("broken", ["observation", "reward"])
def test_nan_ends_a_run_even_where_the_agent_swallows_it(broken):
    def step(state):
        spoilt = jnp.where(state == 3, jnp.nan, state + 1)
        return rl.Step(spoilt, 0.0, False) if broken == "observation" else rl.Step(state + 1, spoilt[0], False)

    assert run(stepping(step)).data.status.item() == "diverged"


def test_a_policy_refuses_a_task_with_other_spaces(study):
    policy = study.policy(gamma=0.9, alpha=0.1, seed=0)
    for env in (rl.MountainCarContinuous(), rl.CartPole(), rl.MountainCar(max_speed=0.01)):
        with pytest.raises(ValueError, match="the spaces of"):
            policy.rollout(env=env)
    assert policy.rollout(env=rl.MountainCar(force=0.002, max_steps=7)).length == 7


def test_a_policy_sees_another_portfolio_as_it_saw_its_own():
    prices = market()
    policy = sweep(
        rl.Experiment(rl.Portfolio(prices, window=2), rl.ActorCritic(rl.Fourier(1)), steps=500), seeds=1
    ).policy()
    own, other = rl.Portfolio(prices, window=2), rl.Portfolio(prices[["B", "A"]], window=2, train=(None, "2020-01-20"))
    assert_allclose(*(policy.rollout(env=env.over(50, 90)).actions for env in (own, other)))


def test_a_schedule_is_resolved_at_any_depth():
    class Decayed(rl.Basis):
        rate: rl.Scheduled = rl.LinearSchedule(1, 0)

    class Nested(TableQ):
        inner: rl.Basis = Decayed()
        several: tuple[rl.Scheduled, ...] = (0.0, rl.LinearSchedule(0, 4))

        def update(self, table, t, key):
            return table, {"inner": self.inner.rate, "second": self.several[1]}

    with pytest.raises(ValueError, match="holds a schedule"):
        run(agent=rl.QLearning(Decayed()))
    data = sweep(rl.Experiment(Corridor(), Nested(), episodes=4), seeds=1).data
    assert_allclose([data.inner[0], data.second[0]], [[1, 0.75, 0.5, 0.25], [0, 1, 2, 3]], atol=1e-6)


def test_a_pool_of_spawned_processes_works(car):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_bits(sweep(car, seeds=2, executor=pool), sweep(car, seeds=2))


def test_jax_settings_are_followed():
    script = """
import jax
import jaxrl_cont as rl
from jaxrl_cont.engine import program
jax.config.update("jax_num_cpu_devices", 3)
jax.config.update("jax_debug_nans", True)
with jax.default_device(jax.devices()[2]):
    results = rl.sweep(rl.Experiment(rl.MountainCar(), rl.QLearning(), steps=100), seeds=3, progress=False)
print({each.device.id for each in program._programs.values()}, set(results.data.status.values.tolist()))
"""
    assert python("-c", script) == "{2} {'finished'}\n"


@pytest.mark.parametrize(
    ("listing", "file"),
    [("0::/job/step", "job/memory.max"), ("1:cpu:/\n2:memory:/job", "memory/memory.limit_in_bytes"), ("", None)],
)
def test_the_memory_guard_knows_containers_and_slurm(car, tmp_path, monkeypatch, listing, file):
    monkeypatch.setattr("jaxrl_cont.engine.memory.CGROUPS", tmp_path)
    monkeypatch.setattr("jaxrl_cont.engine.memory.OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(listing)
    (tmp_path / "memory.max").write_text("max\n")
    if file:
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(f"{200 * 2**20}\n")
    else:
        monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
        monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    with pytest.raises(ValueError, match=r"may use 0\.2 GB"):
        sweep(replace(car, episodes=10**6, steps=1), seeds=np.int64(20))


def test_a_compile_option_that_xla_does_not_know_stops_no_sweep(monkeypatch):
    monkeypatch.setattr("jaxrl_cont.engine.program.CPU_OPTIONS", {"xla_cpu_renamed": 1})
    with pytest.warns(UserWarning, match="xla_cpu_renamed"):
        assert run(Corridor(max_steps=17)).data.episode_length.max() <= 17
