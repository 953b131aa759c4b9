"""The per-step loop of each linear agent compiles as one CPU kernel. XLA gives that up silently, at ten times the cost.

XLA wraps each loop that might become one kernel in a `call`. It decides only later, so the HLO alone does not tell:
these tests find the calls around the task's step in the compiled HLO, and look for their kernels in the executable.
"""

import functools
import re

import jax
import jax.numpy as jnp
import pytest

import jaxrl_cont as rl
from jaxrl_cont.agents.linear_agent import LinearAgent
from tests.own import Bins

pytestmark = [
    pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="older XLA cannot put a scatter in the single kernel"),
    pytest.mark.skipif(jax.default_backend() != "cpu", reason="the single kernel is a feature of XLA on a CPU"),
]

SCOPE = "training_step_of_the_task"


@functools.cache
def marked_class(kind):
    """A subclass whose steps carry SCOPE in the HLO. Greedy scoring has a loop of its own, and gets the plain class."""

    class Marked(kind):
        def step(self, key, state, action):
            with jax.named_scope(SCOPE):
                return kind.step(self, key, state, action)

        def for_evaluation(self):
            return recast(self, kind)

    return Marked


def recast(env, kind):
    other = object.__new__(kind)
    vars(other).update(vars(env))
    return other


def is_one_kernel(env, agent, **settings):
    """Whether the innermost loop around the task's step is inside a single kernel."""
    experiment = rl.Experiment(recast(env, marked_class(type(env))), agent, **settings)
    # A new function each time, so that JAX traces again after a test has patched the package.
    compiled = jax.jit(lambda *arguments: rl.train(*arguments)).lower(experiment, jax.random.key(0)).compile()
    hlo, executable = compiled.as_text(), compiled.runtime_executable().serialize()
    computations = dict(re.findall(r"^(?:ENTRY )?(%\S+) [^\n]*\{\n(.*?)^\}", hlo, re.MULTILINE | re.DOTALL))
    callers = {}
    for name, text in computations.items():
        for line in text.splitlines():
            for callee in set(re.findall(r"%[\w.-]+", line)) & computations.keys():
                callers[callee] = (name, line)

    def lines_that_call(name):
        while name in callers:
            name, line = callers[name]
            yield line

    # XLA moves the parts of a step that never change out of the loop, so the deepest parts are the ones inside it.
    paths = [list(lines_that_call(name)) for name, text in computations.items() if SCOPE in text]
    assert paths, "the task's step is not in the HLO"
    path = max(paths, key=lambda path: sum(" while(" in line for line in path))
    loops = [place for place, line in enumerate(path) if " while(" in line]
    assert loops, "the task's step is in no loop"
    calls = re.findall(r"%(\S+) = .* call\(", "\n".join(path[loops[0] :]))
    return any(f"{call}_kernel".encode() in executable for call in calls)


AGENTS = [kind for name in rl.agents.__all__ if issubclass(kind := getattr(rl, name), LinearAgent)]
STEPS, EPISODES = {"steps": 100_000}, {"episodes": 1000}
SHAPES = {
    "local": (rl.MountainCar(), rl.Tiles(), EPISODES),
    "dense": (rl.PuddleWorld(), rl.RBF(), STEPS),
    "large local": (rl.Pendulum(), rl.Triangular(30), STEPS),
    "large dense": (rl.Acrobot(), rl.RBF(), EPISODES),
}


def with_traces(kind, basis, decay):
    return kind(basis, **{"ratio" if kind is rl.ProfitSharing else "lam": decay})


def grid_case(kind, shape, decay):
    """The quick tests take each agent's local basis with traces, and its dense one without."""
    marks = [] if (shape, decay) in (("local", 0.9), ("dense", 0)) else [pytest.mark.slow]
    return pytest.param(kind, shape, decay, marks=marks, id=f"{kind.__name__}-{shape}-{decay}")


@pytest.mark.parametrize(
    ("kind", "shape", "decay"),
    [grid_case(kind, shape, decay) for kind in AGENTS for shape in SHAPES for decay in (0, 0.9)],
)
def test_each_agent_with_each_kind_of_table(kind, shape, decay):
    env, basis, budget = SHAPES[shape]
    assert is_one_kernel(env, with_traces(kind, basis, decay), **budget)


@pytest.mark.parametrize(
    ("env", "agent", "settings"),
    [
        (rl.PuddleWorld(), rl.QLearning(rl.Triangular(6), alpha=0.001, gamma=0.9), EPISODES | STEPS),
        (rl.MountainCar(), rl.Sarsa(rl.Tiles(), alpha=0.06, gamma=1, epsilon=0, trace="replacing"), EPISODES),
        (rl.CartPole(), rl.Sarsa(rl.Fourier()), STEPS | {"evaluate_every": 1000}),
        (rl.MountainCar(), rl.QLearning(Bins(200)), STEPS),
        (rl.MountainCar(), rl.ActorCritic(rl.Tiles(8, 40)), STEPS),
        (rl.Bet(), rl.QLearning(), STEPS | {"reward": rl.Compound(1)}),
    ],
    ids=["puddle world's paper", "mountain car's benchmark", "fourier", "own basis", "two large tables", "bet"],
)
def test_other_uses(env, agent, settings):
    assert is_one_kernel(env, agent, **settings)


class Factorizing(rl.QLearning):
    """Calls LAPACK in each step, which no single kernel can hold."""

    def update(self, state, transition, key):
        root = jnp.linalg.cholesky(jnp.diag(2 + transition.observation))[1, 1]
        return super().update(state, transition._replace(reward=root), key)


def test_a_call_to_a_matrix_library_is_noticed():
    assert not is_one_kernel(rl.MountainCar(), Factorizing(rl.Tiles()), **STEPS)


def test_work_on_large_tables_that_could_run_side_by_side_is_noticed(monkeypatch):
    for module in (rl.agents.actor_critic, rl.agents.td_prediction):
        monkeypatch.setattr(module, "after", lambda earlier, value, table: value)
    assert not is_one_kernel(rl.MountainCar(), rl.ActorCritic(rl.Tiles(8, 40)), **STEPS)
