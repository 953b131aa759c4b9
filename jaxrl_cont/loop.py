"""A whole run: iterations until the budget is used, with checks and evaluations between them.

A *block* is a fixed number of iterations whose random numbers are drawn at once. A *chunk* is a number of blocks,
after which a run is checked for divergence and, if due, evaluated. A long evaluation takes the place of several chunks.
Random numbers follow from the key and the iteration's number alone, so a run can stop after any chunk and go on
unchanged.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.chance import split
from jaxrl_cont.core.lanes import any_lane, repeat, scan_while
from jaxrl_cont.core.stepping import scalars
from jaxrl_cont.core.trees import all_finite, choose, count_bytes
from jaxrl_cont.evaluate import Player, Scoring
from jaxrl_cont.experiment import GREEDY_STEPS, Experiment, Lowered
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
    scoring: Scoring | None  # the greedy episodes of the evaluation that is due, if any are played


class Loop:
    """The pure functions of one experiment: `init`, `advance`, `report` and `policy`."""

    def __init__(self, experiment: Experiment | Lowered) -> None:
        self.experiment = experiment.lower()
        self.iteration, self.budget = Iteration(self.experiment), self.experiment.budget

    def init(self, key: jax.Array) -> Run:
        agent_key, reset_key, greedy_key, training_key = split(key, 4)
        training, no = self.iteration.init(agent_key, reset_key), jnp.array(False)
        missing = jnp.full(self.budget.evaluations + 1, jnp.nan, float)
        scoring = self._player(training).start_scoring(key) if self.experiment.greedy_episodes else None
        scores = dict.fromkeys(jax.eval_shape(self._scores, training, scoring, key), missing)
        return Run(training_key, greedy_key, training, no, no, jnp.zeros((), jnp.int32), scores, scoring)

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
        report = training.records.curves(self.budget, training.steps)
        report |= {f"greedy_{name}": scores[-1] for name, scores in run.scores.items()}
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

        blocks = -(-_chunk_steps(run.training) // (size * math.prod(iteration.shape)))
        training = repeat(block, run.training, blocks, active)
        training = training._replace(records=training.records.settle())
        return run._replace(training=training, diverged=run.diverged | training.undefined | ~all_finite(training.agent))

    def _evaluate(self, run: Run) -> Run:
        training, every, episodes = run.training, self.budget.evaluate_every, self.experiment.greedy_episodes
        failed = run.diverged | training.ruined
        paused, spent = self._paused(training, run.evaluated), self._spent(training)
        due = (paused | spent) & ~failed & ~run.over
        reached = run.evaluated if every is None else choose(paused, self._position(training) // every, run.evaluated)

        def score() -> tuple[dict[str, jax.Array], Scoring | None, jax.Array]:
            scoring, complete = run.scoring, due
            if scoring is not None:
                allowance = jnp.where(due, _chunk_steps(training), 0)
                limit = self._greedy_limit(training)
                scoring = self._player(training).score(scoring, run.greedy_key, episodes, limit, allowance)
                complete = due & (scoring.episodes == episodes)
            row = jnp.arange(self.budget.evaluations + 1)
            fill = complete & jnp.where(row == self.budget.evaluations, spent, (run.evaluated <= row) & (row < reached))
            found = self._scores(training, scoring, run.greedy_key)
            scores = {name: jnp.where(fill, found[name], old) for name, old in run.scores.items()}
            return scores, scoring and scoring.cleared(complete), complete

        scores, scoring, complete = jax.lax.cond(any_lane(due), score, lambda: (run.scores, run.scoring, due))
        over, evaluated = run.over | failed | (spent & complete), choose(complete, reached, run.evaluated)
        return run._replace(over=over, evaluated=evaluated, scores=scores, scoring=scoring)

    def _player(self, training: Training) -> Player:
        agent, fraction = self.iteration.agent(training), self.experiment.reward.fraction(training.transform)
        act = functools.partial(agent.greedy, agent.policy(training.agent))
        return Player(self.experiment.env.for_evaluation(), act, fraction)

    def _greedy_limit(self, training: Training) -> jax.Array:
        env, given = self.experiment.env.for_evaluation(), self.budget.greedy_steps
        usual = env.horizon if env.scored_whole else jnp.maximum(training.steps, GREEDY_STEPS)
        return jnp.minimum(jnp.where(given > 0, given, usual), env.horizon).astype(jnp.int32)

    def _scores(self, training: Training, scoring: Scoring | None, key: jax.Array) -> dict[str, jax.Array]:
        """The means over the greedy episodes. An environment's exact scores prevail."""
        agent, player = self.iteration.agent(training), self._player(training)

        def value(observation: jax.Array) -> jax.Array:
            return agent.values(agent.policy(training.agent), observation).max()

        # A limit that is set beforehand is a time limit like any other. The default one differs from run to run.
        limit = self._greedy_limit(training)
        cut_at = jnp.where((self.budget.greedy_steps == 0) & (limit < player.env.horizon), limit, 0)
        played = {} if scoring is None else player.means(scoring, cut_at)
        exact = player.env.assess(lambda observation: player.act(observation, key), value, player.fraction)
        return scalars({**played, **exact, **self.experiment.reward.metrics(training.transform)})

    def _spent(self, training: Training) -> jax.Array:
        spent = training.ruined | (training.steps >= self.budget.steps)
        return spent if self.budget.episodes is None else spent | (training.episodes >= self.budget.episodes)

    def _paused(self, training: Training, evaluated: jax.Array) -> jax.Array:
        """Whether an evaluation has fallen due."""
        every = self.budget.evaluate_every
        return jnp.array(False) if every is None else self._position(training) - evaluated * every >= every

    def _position(self, training: Training) -> jax.Array:
        return training.steps if self.budget.episodes is None else training.episodes


def _chunk_steps(training: Training) -> int:
    """Passes over the whole state must stay a small part of a chunk."""
    return max(CHUNK_STEPS, count_bytes(training) // 32)


def train(experiment: Experiment | Lowered, key: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
    """A whole run as a pure function, for your own `jit` and `vmap`. Returns the agent's state and the records.

    The records are arrays under the names of `Results.data`, with `status` as an index into `STATUSES`.
    """
    loop = Loop(experiment)
    run = loop.advance(loop.init(key))
    return run.training.agent, loop.report(run)
