"""The identity of an experiment's code, apart from any grid, padding or budget."""

import functools
import hashlib
import importlib.metadata
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Agent, Box, Environment, Transform
from jaxrl_cont.core.chance import seeded
from jaxrl_cont.core.parts import Part, is_ours, walk
from jaxrl_cont.core.spaces import blank_action
from jaxrl_cont.core.stepping import explaining_tracers
from jaxrl_cont.core.trees import as_arrays, by_name
from jaxrl_cont.evaluate import Player
from jaxrl_cont.experiment import Budget, Lowered, canonical
from jaxrl_cont.identity.jax_settings import JaxSettings
from jaxrl_cont.identity.objects import digest, settings_digest
from jaxrl_cont.identity.traces import fingerprint
from jaxrl_cont.iteration import Iteration

UNIDENTIFIED = "unidentified-"  # begins the digest of code that calls back into Python, which equals no other


class Identity(NamedTuple):
    """What an experiment depends on besides its settings. Format 1 kept none of it, and gives the defaults.

    `code` is empty where all parts are built in. Otherwise it has, for the "task", the "reward", "learning" and
    the "policy", a digest of the static settings and one of the trace. Traces can be compared only within one
    `installation`.
    """

    precision: dict[str, Any] = {}  # noqa: RUF012  (never changed)
    installation: str = ""
    code: dict[str, Any] = {}  # noqa: RUF012
    former_defaults: bool = False  # The agent left out a step size, whose default has changed since it was trained.

    def trace(self, name: str) -> str | None:
        """The digest of one piece of code, if a trace of today's can be held against it."""
        found = self.code[name][1] if name in self.code and self.installation == installation() else UNIDENTIFIED
        return None if found.startswith(UNIDENTIFIED) else found

    def changed_code(self, other: "Identity") -> list[str]:
        """The pieces of code that differ although their static settings agree, or that could differ unseen."""
        changed = []
        for name in (name for name in self.code if name in other.code):
            (static, trace), (other_static, other_trace) = self.code[name], other.code[name]
            comparable = (self.installation, static) == (other.installation, other_static)
            if trace != other_trace and (comparable or UNIDENTIFIED in trace + other_trace):
                changed.append(name)
        return changed


def identify(experiment: Lowered) -> Identity:
    """Tracing a user's parts also checks them, so a mistake in one shows before any training."""
    code, learner = {}, (experiment.env, experiment.agent)
    if not is_built_in(experiment.env):
        code["task"] = _static(experiment.env), task_code(experiment.env)
    if not is_built_in(experiment.reward):
        code["reward"] = _static(experiment.reward), _reward_code(experiment.reward)
    if not is_built_in(experiment.agent):
        code["learning"] = _static((*learner, experiment.reward)), _learning_code(experiment)
    if not all(map(is_built_in, learner)):
        code["policy"] = _static(learner), policy_code(experiment)
    return Identity(JaxSettings.current().precision(), installation() if code else "", code)


def is_built_in(part: Part) -> bool:
    """Whether a part holds no code but this package's, so that its settings identify it."""
    data = (Part, int, float, str, np.ndarray)
    return all(
        _is_unchanged(type(each))
        and all(isinstance(x, data) for x in jax.tree.leaves(vars(each), is_leaf=lambda x: isinstance(x, Part)))
        for each in walk(part)
    )


@functools.cache
def installation() -> str:
    """A digest of all that shapes a trace besides the user's own code."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    package = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
    return digest(repr((package, sys.version_info[:2], *map(importlib.metadata.version, ("jax", "flax", "optax")))))


def task_code(env: Environment) -> str:
    def play(env: Environment, key: jax.Array) -> Any:
        space = env.action_space
        action = blank_action(space)
        player = Player(env, lambda *_: action)
        boxes = [(box.low, box.high) for box in (env.observation_space, space) if isinstance(box, Box)]
        return boxes, getattr(space, "n", 0), env.horizon, player.take(key, player.reset(key), 0), action

    def run(env: Environment, key: jax.Array) -> Any:
        trained, scored = play(env, key), play(env.for_evaluation(), key)
        return trained, scored, dict(env.for_evaluation().assess(lambda _: scored[-1], jnp.sum, 1.0))

    return _trace(type(env).__name__, run, env)


def policy_code(experiment: Lowered) -> str:
    def run(parts: dict[str, Any], key: jax.Array) -> Any:
        agent = parts["agent"].bind(parts["env"]).at(1.0)
        shapes = jax.eval_shape(lambda: agent.policy(agent.init(key)))
        policy = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        observation = jnp.zeros(agent.observation_space.size)
        has_values = type(agent).values is not Agent.values
        return agent.greedy(policy, observation, key), agent.values(policy, observation) if has_values else None

    return _trace(type(experiment.agent).__name__, run, {"env": experiment.env, "agent": experiment.agent})


def _reward_code(transform: Transform) -> str:
    def run(transform: Transform, key: jax.Array) -> Any:
        reward = jnp.zeros(())
        state = transform.update(as_arrays(transform.init()), reward, jnp.array(True))
        return transform.apply(state, reward), transform.fraction(state), dict(transform.metrics(state))

    return _trace(type(transform).__name__, run, transform)


def _learning_code(experiment: Lowered) -> str:
    def run(experiment: Lowered, key: jax.Array) -> Any:
        iteration = Iteration(experiment)
        start = iteration.start(iteration.bound.at(0.0).init(key), key)
        training, tally = iteration.interact(start, iteration.example_draw(), jnp.array(True))
        return training, tally, iteration.agent(training).policy(training.agent)

    budget = Budget(episodes=None, steps=1, window=1, evaluate_every=None, greedy_steps=0, points=1, evaluations=0)
    return _trace(type(experiment.agent).__name__, run, experiment.evolve(budget=budget))


def _trace(name: str, function: Callable[[Any, jax.Array], Any], parts: Any) -> str:
    leaves, tree = jax.tree.flatten(parts)
    with explaining_tracers(name):
        traced = jax.jit(lambda leaves, seed: function(jax.tree.unflatten(tree, leaves), seeded(seed))).trace(
            list(map(canonical, leaves)), np.uint32(0)
        )
    found = fingerprint(traced.jaxpr, inputs=[*by_name(parts), "seed"])
    return found.digest if found.identified else UNIDENTIFIED + uuid.uuid4().hex


def _static(parts: Any) -> str:
    return settings_digest(jax.tree.map(lambda leaf: str(np.shape(leaf)), parts))


def _is_unchanged(cls: type) -> bool:
    """Whether a class is ours, with no method that has been replaced from outside."""
    members = (member for base in cls.__mro__[:-1] for name, member in vars(base).items() if name[:2] != "__")
    functions = (getattr(member, "fget", member) for member in members)
    return is_ours(cls) and all(is_ours(function) for function in functions if callable(function))
