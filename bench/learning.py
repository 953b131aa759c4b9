"""What the agents learn on seeds that no setting was tuned on: python -m bench.learning prints the tables of the docs.

`tests/test_learning.py` holds each case to its `needed` score, and the defaults to beating a random policy.
"""

from typing import NamedTuple

import numpy as np

import jaxrl_cont as rl

SEEDS = 10


class Case(NamedTuple):
    env: rl.Environment
    agent: rl.Agent
    budget: dict[str, int]
    needed: float  # the median greedy return


EPISODES = {"episodes": 1000}
# Our own marks for "solved": well above the −200, −500 and −1,000 or less of never reaching the goal.
SOLVED = ((rl.MountainCar(), -160), (rl.Acrobot(), -110), (rl.SuttonPuddleWorld(), -40))
PENDULUM = rl.PPO(epochs=4, learning_rate=rl.LinearSchedule(1e-3, 0), gamma=0.98, entropy_weight=0.01, sigma=0.3)
CASES = [
    *(Case(env, rl.Sarsa(basis), EPISODES, needed) for env, needed in SOLVED for basis in (rl.Tiles(), rl.Fourier())),
    Case(rl.CartPole(), rl.PPO(), {"steps": 100_000}, 475),
    Case(rl.Acrobot(), rl.PPO(), {"steps": 200_000}, -100),
    # Within 10% of the returns that RL Baselines3 Zoo publishes: −73.5, −172.2 and 88.3.
    Case(rl.Acrobot(), rl.PPO(epochs=4, entropy_weight=0.01), {"steps": 1_000_000}, -80.85),
    Case(rl.Pendulum(), PENDULUM, {"steps": 400_000}, -189.4),
    Case(rl.MountainCarContinuous(), rl.PPO(), {"steps": 200_000}, 79.5),
]


def run(case: Case) -> rl.Results:
    return rl.sweep(
        rl.Experiment(case.env, case.agent, **case.budget, greedy_episodes=100), seeds=SEEDS, progress=False
    )


class Task(NamedTuple):
    """A task on which each agent's defaults are compared with a random policy."""

    env: rl.Environment
    steps: int
    metric: str = "greedy_return"
    reward: rl.Transform = rl.Identity()


# One asset drifts up by 0.3% a period and the other down, each with a deviation of 1%.
TRENDS = np.exp(np.random.default_rng(1).normal([0.003, -0.003], 0.01, (2000, 2)).cumsum(axis=0))
LEARNERS = (rl.QLearning, rl.Sarsa, rl.ActorCritic, rl.ProfitSharing, rl.PPO)
TASKS = {
    type(task.env).__name__: task
    for task in (
        Task(rl.PuddleWorld(), 500_000, "episode_length"),
        Task(rl.SuttonPuddleWorld(), 200_000),
        Task(rl.CartPole(), 100_000),
        Task(rl.MountainCar(), 200_000),
        Task(rl.MountainCarContinuous(), 500_000),
        Task(rl.Acrobot(), 50_000),
        Task(rl.Pendulum(), 200_000),
        Task(rl.RandomWalk(max_steps=1000), 100_000),
        Task(rl.Wheels(), 50_000, "greedy_log_growth", rl.Compound(0.9)),
        Task(rl.Bet(), 100_000, "greedy_log_growth", rl.Compound(1)),
        Task(rl.Portfolio(TRENDS), 100_000, "greedy_log_growth", rl.Compound(1)),
    )
}


def scores(task: Task, agent: rl.Agent, seeds: int = SEEDS) -> np.ndarray:
    """Each seed's score. That of a curve is its mean over the last tenth of training."""
    experiment = rl.Experiment(task.env, agent, task.reward, steps=task.steps, greedy_episodes=10)
    found = rl.sweep(experiment, seeds=seeds, progress=False).data[task.metric]
    return (found.isel(step=slice(-10, None)).mean("step") if "step" in found.dims else found).values


def random_scores(task: Task) -> np.ndarray:
    """`TD` acts at random by default, and also when it is scored."""
    return scores(
        task._replace(steps=1, metric=task.metric.replace("episode", "greedy")), rl.TD(rl.Triangular(2)), seeds=100
    )


def wins(task: Task, learned: np.ndarray, random: np.ndarray) -> int:
    """How many seeds do better than a random policy does on average."""
    return int(np.sum(learned < random.mean() if task.metric == "episode_length" else learned > random.mean()))


def print_defaults() -> None:
    print(f"| Task | Steps | Random | {' | '.join(f'`{kind.__name__}`' for kind in LEARNERS)} |\n{'|---' * 8}|")
    for name, task in TASKS.items():
        random, learned = random_scores(task), [scores(task, kind()) for kind in LEARNERS]
        cells = (f"{np.median(each):.4g} ({wins(task, each, random)})" for each in learned)
        print(f"| {name} | {task.steps:,} | {random.mean():.4g} | {' | '.join(cells)} |", flush=True)


def print_cases() -> None:
    print("| Task | Agent | Budget | Median return | Worst seed | Test asks for |\n|---|---|---|---|---|---|")
    for case in CASES:
        ((unit, budget),), returns = case.budget.items(), run(case).data.greedy_return
        cells = (f"{x:.1f}" for x in (returns.median(), returns.min(), case.needed))
        print(f"| {type(case.env).__name__} | `{case.agent}` | {budget:,} {unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_defaults()
    print()
    print_cases()
