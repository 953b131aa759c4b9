"""The papers' experiments, each as `(experiment, grid)`. `docs/papers.md` says how we read what they leave open."""

from typing import Any

from jaxrl_cont.agents import PPO, QLearning
from jaxrl_cont.bases import RBF, Triangular
from jaxrl_cont.envs import CartPole, PuddleWorld
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.rewards import Compound, Identity, Scale

__all__ = ["compound_ppo", "puddle_world", "puddle_world_optimum"]

Preset = tuple[Experiment, dict[str, Any]]


def puddle_world() -> Preset:
    """Shibata and Kamiya: linear Q-learning with two bases and 3 to 6 centres a dimension. They ran 5 seeds."""
    agent = QLearning(alpha=0.001, gamma=0.9, epsilon=0.1)
    experiment = Experiment(PuddleWorld(), agent, episodes=10_000, steps=2_000_000, greedy_episodes=1)
    return experiment, {"agent.basis": [Triangular(), RBF()], "agent.basis.n": [3, 4, 5, 6]}


def puddle_world_optimum() -> Preset:
    """Finds the path that the paper did not: 12 steps, and no landing in the pond.

    It takes finer headings and features than the paper's. Optimistic weights explore, and as no move depends on
    chance, a full step towards each target is safe.
    """
    agent = QLearning(
        Triangular(31),
        alpha=1.0,
        gamma=0.9,
        initial_weight=10_000,
        initial_spread=0,
        candidates=PuddleWorld.moves(24, [1.0]),
        action_features="separate",
    )
    return Experiment(PuddleWorld(), agent, episodes=8_000, greedy_episodes=1), {}


def compound_ppo() -> Preset:
    """Ito and Matsui: PPO on plain and compound returns, and a control for the change of scale. They ran 20 seeds."""
    agent = PPO(
        num_envs=1,
        rollout_steps="episode",
        epochs=4,
        minibatches=1,
        learning_rate=4e-4,
        actor_layers=(32, 32),
        critic_layers=(1024,),
        gamma=0.99,
        lam=1.0,
        clip=0.1,
        entropy_weight=0.0,
        max_gradient_norm=None,
        adam_epsilon=1e-8,
        temperature=0.5,
        bootstrap=False,
        normalize_observations=False,
        normalize_rewards=False,
        initializer="glorot",
    )
    arms = [Identity(), Scale(0.0999), Compound(0.0999), Compound(0.9999)]
    return Experiment(CartPole(step_reward=0.05, fall_reward=-0.5), agent, episodes=1000), {"reward": arms}
