"""A model in an environment: the one loop that training, evaluation and `ask` share."""

from vsrl.agent.asking import Agent
from vsrl.agent.card import CARD, checkpoints_in, settings_for, write_card
from vsrl.agent.player import Player, load_player
from vsrl.agent.policy import Policy, Prompter
from vsrl.agent.rollout import Rollout, roll_out

__all__ = [
    "CARD",
    "Agent",
    "Player",
    "Policy",
    "Prompter",
    "Rollout",
    "checkpoints_in",
    "load_player",
    "roll_out",
    "settings_for",
    "write_card",
]
