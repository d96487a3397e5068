"""A model in an environment: the one loop that training, evaluation and `ask` share."""

from vsrl.agent.card import CARD, read_card, refuse_stored_code, settings_for, write_card
from vsrl.agent.player import Player, load_player
from vsrl.agent.policy import Policy
from vsrl.agent.rollout import Rollout, roll_out

__all__ = [
    "CARD",
    "Player",
    "Policy",
    "Rollout",
    "load_player",
    "read_card",
    "refuse_stored_code",
    "roll_out",
    "settings_for",
    "write_card",
]
