"""A whole run: iterations until the budget is used, with checks and evaluations between them.

A *block* is a fixed number of iterations whose random numbers are drawn at once. A *chunk* is a number of blocks,
after which a run is checked for divergence and, if due, evaluated. Random numbers follow from the key and the
iteration's number alone, so a run can stop after any chunk and go on unchanged.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.chance import split
from jaxrl_cont.core.lanes import any_lane, repeat, scan_while
from jaxrl_cont.core.trees import all_finite, choose, count_bytes
from jaxrl_cont.evaluate import greedy_scores
from jaxrl_cont.experiment import Experiment, Lowered
from jaxrl_cont.iteration import Iteration, Training

STATUSES = ("finished", "out_of_steps", "diverged", "ruined", "interrupted")
BLOCK_STEPS = 512
CHUNK_STEPS = 16_384


class Run(NamedTuple):
    key: jax.Array  # [], of all random numbers in training
    greedy_key: jax.Array  # []
    training: Training
    diverged: jax.Array  # []
    over: jax.Array  # [], ended and scored
    evaluated: jax.Array  # [], rows of `scores` filled during training
    scores: dict[str, jax.Array]  # [evaluations + 1] each; the last is the final score


class Loop:
    """The pure functions of one experiment: `init`, `advance`, `report` and `policy`."""

    def __init__(self, experiment: Experiment | Lowered) -> None:
        self.experiment = experiment.lower()
        self.iteration, self.budget = Iteration(self.experiment), self.experiment.budget

    def init(self, key: jax.Array) -> Run:
        agent_key, reset_key, greedy_key, training_key = split(key, 4)
        training, no = self.iteration.init(agent_key, reset_key), jnp.array(False)
        missing = jnp.full(self.budget.evaluations + 1, jnp.nan, float)
        scores = dict.fromkeys(jax.eval_shape(self._score, training, key), missing)
        return Run(training_key, greedy_key, training, no, no, jnp.zeros((), jnp.int32), scores)

    def advance(self, run: Run, chunks: Any = 2**31 - 1) -> Run:
        """Goes on for some chunks, or until the run is over."""
        return repeat(lambda run: self._evaluate(self._chunk(run)), run, chunks, lambda run: ~run.over)

    def report(self, run: Run) -> dict[str, Any]:
        """The records so far. `status` indexes STATUSES, and `evaluation_*` are the scores taken during training."""
        training = run.training
        missed = False if self.budget.episodes is None else training.episodes < self.budget.episodes
        status = jnp.zeros((), jnp.int32)
        for name, holds in zip(
            ("out_of_steps", "interrupted", "diverged", "ruined"),
            (missed, ~run.over, run.diverged, training.ruined),
            strict=True,
        ):
            status = jnp.where(holds, STATUSES.index(name), status)
        report = training.records.curves() | {f"greedy_{name}": scores[-1] for name, scores in run.scores.items()}
        if self.budget.evaluate_every is not None:
            report |= {f"evaluation_{name}": scores[:-1] for name, scores in run.scores.items()}
        return report | {"steps": training.steps, "status": status}

    def policy(self, run: Run) -> Any:
        return self.iteration.agent(run.training).policy(run.training.agent)

    def _chunk(self, run: Run) -> Run:
        iteration, size = self.iteration, 1 if self.iteration.shape else BLOCK_STEPS

        def active(training: Training) -> jax.Array:
            return ~(run.diverged | self._spent(training) | self._paused(training, run.evaluated))

        def block(training: Training) -> Training:
            draws = iteration.draw(run.key, training.iterations + jnp.arange(size))
            return scan_while(iteration, training, draws, active)

        # Passes over the whole state must stay a small part of the chunk.
        blocks = -(-max(CHUNK_STEPS, count_bytes(run.training) // 32) // (size * math.prod(iteration.shape)))
        # Each chunk sums from zero, as float32 loses small terms that are added to a large total.
        earlier = run.training.records
        training = repeat(block, run.training._replace(records=jax.tree.map(jnp.zeros_like, earlier)), blocks, active)
        training = training._replace(records=jax.tree.map(jnp.add, earlier, training.records))
        return run._replace(training=training, diverged=run.diverged | ~all_finite(training.agent))

    def _evaluate(self, run: Run) -> Run:
        training, every = run.training, self.budget.evaluate_every
        failed = run.diverged | training.ruined
        paused, over = self._paused(training, run.evaluated), self._spent(training) | failed
        due = (paused | over) & ~failed & ~run.over
        evaluated = run.evaluated if every is None else choose(paused, self._position(training) // every, run.evaluated)

        def score() -> dict[str, jax.Array]:
            row = jnp.arange(self.budget.evaluations + 1)
            fill = due & jnp.where(row == self.budget.evaluations, over, (run.evaluated <= row) & (row < evaluated))
            scores = self._score(training, run.greedy_key)
            return {name: jnp.where(fill, scores[name], old) for name, old in run.scores.items()}

        scores = jax.lax.cond(any_lane(due), score, lambda: run.scores)
        return run._replace(over=over, evaluated=evaluated, scores=scores)

    def _score(self, training: Training, key: jax.Array) -> dict[str, jax.Array]:
        agent, transform = self.iteration.agent(training), self.experiment.reward
        policy, fraction = agent.policy(training.agent), transform.fraction(training.transform)
        scores = greedy_scores(self.experiment.env, agent, policy, fraction, key, self.experiment.greedy_episodes)
        return scores | dict(transform.metrics(training.transform))

    def _spent(self, training: Training) -> jax.Array:
        spent = training.ruined | (training.steps >= self.budget.steps)
        return spent if self.budget.episodes is None else spent | (training.episodes >= self.budget.episodes)

    def _paused(self, training: Training, evaluated: jax.Array) -> jax.Array:
        """Whether an evaluation has fallen due."""
        every = self.budget.evaluate_every
        return jnp.array(False) if every is None else self._position(training) - evaluated * every >= every

    def _position(self, training: Training) -> jax.Array:
        return training.steps if self.budget.episodes is None else training.episodes


def train(experiment: Experiment | Lowered, key: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
    """A whole run as a pure function, for your own `jit` and `vmap`. Returns the agent's state and the records.

    The records are arrays under the names of `Results.data`, with `status` as an index into `STATUSES`.
    """
    loop = Loop(experiment)
    run = loop.advance(loop.init(key))
    return run.training.agent, loop.report(run)
