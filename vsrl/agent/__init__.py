"""A model in an environment: the one loop that training, evaluation and `ask` share."""

from vsrl.agent.actor import Actor, load_actor
from vsrl.agent.asking import Agent
from vsrl.agent.card import CARD, checkpoints_in, settings_for, write_card
from vsrl.agent.footage import seen_by
from vsrl.agent.policy import Policy, Prompter
from vsrl.agent.rollout import Rollout, roll_out
