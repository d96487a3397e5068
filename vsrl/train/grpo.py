"""`vsrl grpo`: learn from the rewards of groups of episodes."""

from pathlib import Path

from trl import GRPOConfig

from vsrl.agent import settings_for
from vsrl.envs import Environment
from vsrl.errors import InputError
from vsrl.records import read_tasks
from vsrl.rewards import load_reward
from vsrl.train import run
from vsrl.train.grpo_trainer import EpisodeTrainer
from vsrl.train.options import GRPOOptions
from vsrl.train.trl_config import trl_config

DEFAULTS = {"learning_rate": 5e-5, "num_train_epochs": 1}


def grpo(options: GRPOOptions) -> None:
    trainer = build_trainer(options)
    run.train(trainer, options, trainer.policy.environment.settings, "GRPO")


def build_trainer(options: GRPOOptions, trainer_class: type[EpisodeTrainer] = EpisodeTrainer) -> EpisodeTrainer:
    run.check_output(options)
    tasks = read_tasks(options.tasks, options.videos, need_answers=True)
    if not any(Path(task.video).exists() for task in tasks):
        raise InputError(f"{options.tasks}: none of its videos exists, such as {tasks[0].video}; set --videos")
    rewards = [load_reward(name) for name in options.rewards]
    settings = settings_for(options.model, options.env)
    environment = Environment(settings, is_training=True)
    environment.check_ready(tasks)
    longest = settings.max_turn_tokens * (settings.max_steps + 1)
    defaults = {**DEFAULTS, "max_completion_length": longest, "reward_weights": list(options.rewards.values())}
    args = trl_config(GRPOConfig, options, defaults)
    if args.temperature <= 0:
        raise InputError("temperature: must be above 0, or the episodes of a group are all the same")
    policy = run.load_policy(options, environment, args)
    policy.turn_tokens = min(policy.turn_tokens, args.max_completion_length or longest)
    return trainer_class(policy, tasks, rewards, args)
