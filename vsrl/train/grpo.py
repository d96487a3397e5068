"""`vsrl grpo`: learn from the rewards of groups of episodes."""

import inspect
from typing import Any

from trl import GRPOConfig

from vsrl.agent import settings_for
from vsrl.agent.card import calls_at_once
from vsrl.agent.room import with_room_to_answer
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.records import Run, Task
from vsrl.rewards.rubric import Rubric
from vsrl.search.proposals import likeliest_call
from vsrl.support import InputError, import_function
from vsrl.train import run
from vsrl.train.mixture import read_training_tasks, read_validation
from vsrl.train.monitoring.dry_run import dry_run
from vsrl.train.options import GRPOOptions
from vsrl.train.pass_rates import without_settled
from vsrl.train.rl.micro_batches import LOSSES_OVER_ALL_TOKENS
from vsrl.train.rl.trainer import EpisodeTrainer
from vsrl.train.trl_config import trl_config

EXPLORE = 0.5  # as in `make rl`, whose ablation supports it
DEFAULTS = {
    "learning_rate": 5e-5,
    "num_train_epochs": 1,
    # Scaled by their spread, episodes that differ by one call would weigh as much as a right one and a wrong one.
    "scale_rewards": "none",
}


def grpo(options: GRPOOptions, trainer_class: type[EpisodeTrainer] = EpisodeTrainer) -> Run:
    tasks, rubric, setup, args = _prepare(options)
    output = run.output_of(options, args, setup, {"tasks": tasks})
    if options.dry_run:
        dry_run(options, args, setup, tasks)
        return Run(options.output)
    policy = run.load_policy(options, setup, args)
    policy.turn_tokens = min(policy.turn_tokens, args.max_completion_length or policy.turn_tokens)
    trainer = trainer_class(policy, tasks, rubric, args, _with_explore(options, args))
    trainer.write_call, trainer.calls_at_once = likeliest_call, calls_at_once(options.model)
    return run.train(trainer, options, output, "GRPO", tasks)


def _with_explore(options: GRPOOptions, args: Any) -> GRPOOptions:
    """A nudge has no thought, so it would train a policy's thoughts away. A user's own method is left as it is."""
    if options.explore is not None or options.advantages or options.loss or not _takes_turns_apart(args):
        return options
    return options.model_copy(update={"explore": EXPLORE if calls_at_once(options.model) else 0})


def _takes_turns_apart(args: Any) -> bool:
    """Whether TRL's loss takes an advantage for each token."""
    return args.loss_type != "vespo" and args.off_policy_mask_threshold is None


def _prepare(options: GRPOOptions) -> tuple[list[Task], Rubric, EnvSetup, Any]:
    tasks = read_training_tasks(options)
    rubric = Rubric(options.rewards, options.judge)
    if options.pass_rates:
        tasks = without_settled(tasks, options.pass_rates)
    settings = settings_for(options.model, options.env, options.trust_remote_code)
    EnvSetup(settings).check_ready(tasks)
    settings = with_room_to_answer(settings, options.model, tasks)
    setup = EnvSetup(settings, is_training=True)
    read_validation(options, setup)  # its faults are reported before the model loads
    return tasks, rubric, setup, checked_config(options, settings)


def checked_config(options: GRPOOptions, settings: EnvSettings) -> Any:
    longest = settings.max_turn_tokens * (settings.max_steps + 1)
    defaults = {**DEFAULTS, "max_completion_length": longest}
    args = trl_config(GRPOConfig, options, defaults)
    if args.temperature <= 0:
        raise InputError("temperature: must be above 0, or the episodes of a group are all the same")
    if options.advantages:
        _check_function("advantages", options.advantages, "a group's rewards", "its episodes")
    if options.loss:
        _check_function("loss", options.loss, "log-probabilities", "the old ones", "advantages")
        if args.beta or options.uses_vllm:
            raise InputError("loss: replaces all of TRL's, so it cannot have the KL term or the correction for vLLM")
    if options.credits_turns and not _takes_turns_apart(args):
        raise InputError("explore and advantages: vespo and the off-policy mask cannot take an advantage for each turn")
    has_entropy_term = args.entropy_coef or args.use_adaptive_entropy or args.top_entropy_quantile < 1
    if options.micro_batch_tokens and (args.loss_type not in LOSSES_OVER_ALL_TOKENS or has_entropy_term):
        raise InputError(
            f"micro_batch_tokens: needs no entropy term, and a loss_type of {' or '.join(LOSSES_OVER_ALL_TOKENS)}, "
            "or joining micro-batches would change the update"
        )
    if options.overlap and not (options.uses_vllm and args.vllm_importance_sampling_correction):
        raise InputError("overlap: needs vllm or vllm_url, and vllm_importance_sampling_correction left on")
    corrects_whole_episodes = args.vllm_importance_sampling_correction and "seq" in args.vllm_importance_sampling_mode
    if options.uses_vllm and args.loss_type == "vespo" and corrects_whole_episodes:
        raise InputError("loss_type: with vLLM, vespo needs token_truncate as vllm_importance_sampling_mode")
    return args


def _check_function(option: str, name: str, *arguments: str) -> None:
    try:
        inspect.signature(import_function(name)).bind(*arguments)
    except TypeError as error:
        raise InputError(f"{option}: must take {' and '.join(arguments)} ({error})") from error
