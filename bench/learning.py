"""What the agents learn on seeds that no setting was tuned on: python -m bench.learning prints the table of the docs.

`tests/test_learning.py` holds each case to its `needed` score.
"""

from typing import NamedTuple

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
    Case(rl.MountainCarContinuous(), rl.PPO(sigma=0.5), {"steps": 200_000}, 79.5),
]


def run(case: Case) -> rl.Results:
    return rl.sweep(
        rl.Experiment(case.env, case.agent, **case.budget, greedy_episodes=100), seeds=SEEDS, progress=False
    )


if __name__ == "__main__":
    print("| Task | Agent | Budget | Median return | Worst seed | Test asks for |\n|---|---|---|---|---|---|")
    for case in CASES:
        ((unit, budget),), returns = case.budget.items(), run(case).data.greedy_return
        cells = (f"{x:.1f}" for x in (returns.median(), returns.min(), case.needed))
        print(f"| {type(case.env).__name__} | `{case.agent}` | {budget:,} {unit} | {' | '.join(cells)} |", flush=True)
