"""The learners, one file for each algorithm."""

from jaxrl_cont.agents.actor_critic import ActorCritic
from jaxrl_cont.agents.ppo import PPO
from jaxrl_cont.agents.profit_sharing import ProfitSharing
from jaxrl_cont.agents.td_control import QLearning, Sarsa
from jaxrl_cont.agents.td_prediction import TD

__all__ = ["PPO", "TD", "ActorCritic", "ProfitSharing", "QLearning", "Sarsa"]
