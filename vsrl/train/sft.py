"""`vsrl sft`: imitate demonstrations."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from vsrl.agent import Policy
from vsrl.agent.card import with_own_frames
from vsrl.agent.room import with_room_for_thoughts
from vsrl.agent.trust import check_trust
from vsrl.envs import EnvSettings, EnvSetup, load_settings
from vsrl.importers.demonstrations import Demonstrations
from vsrl.models import Trace, score
from vsrl.protocols.dialects import split_thought
from vsrl.records import Episode, Run
from vsrl.support import InputError, VideoError, validate
from vsrl.support.stopwatch import stopwatch
from vsrl.train import run
from vsrl.train.base import PolicyTrainer
from vsrl.train.mixture import mix_demonstrations, read_validation, without_held_out
from vsrl.train.monitoring.dry_run import dry_run
from vsrl.train.options import SFTOptions, TrainOptions
from vsrl.train.trl_config import trl_config
from vsrl.video import Clip

DEFAULTS = {
    "learning_rate": 5e-4,
    "num_train_epochs": 1,
    "per_device_train_batch_size": 4,
    # Left to itself, TRL would tokenise each demonstration again, and cut it at 1,024 tokens.
    "dataset_kwargs": {"skip_prepare_dataset": True},
    "remove_unused_columns": False,
    "max_length": None,
}

log = logging.getLogger(__name__)


def sft(options: SFTOptions) -> Run:
    args = checked_config(options)
    given = Demonstrations(options.demonstrations, options.videos, options.columns)
    settings = with_own_frames(_settings(given, options), options.model)
    given.replay(settings)
    if options.convert:
        settings = given.convert(settings, options.convert)
    episodes = mix_demonstrations(given.episodes, options.demonstrations)
    setup = EnvSetup(with_room_for_thoughts(settings, options.model, episodes))
    read_validation(options, setup)  # its faults are reported before the model loads
    episodes = without_held_out(episodes, options.demonstrations, options)
    output = run.output_of(options, args, setup, {"demonstrations": episodes})
    if options.dry_run:
        dry_run(options, args, setup, episodes)
        return Run(options.output)
    episodes = _usable(episodes, options)
    trainer = DemonstrationTrainer(run.load_policy(options, setup, args), episodes, args)
    calls = [step.action for episode in episodes for step in episode.steps if step.tool]
    trainer.calls_at_once = bool(calls) and not any(split_thought(call)[0] for call in calls)
    reports = {run.REPLAY: given.report} if given.traces else {}
    return run.train(trainer, options, output, "SFT", [episode.task for episode in episodes], reports)


def checked_config(options: TrainOptions) -> Any:
    args = trl_config(SFTConfig, options, DEFAULTS)
    if args.loss_type != "nll":
        raise InputError("loss_type: vsrl supports only nll")
    return args


class DemonstrationTrainer(PolicyTrainer, SFTTrainer):
    loss_is_scaled_for_ga = True

    def __init__(self, policy: Policy, episodes: list[Episode], args: Any) -> None:
        self.policy, self._episodes = policy, episodes
        self._reader = ThreadPoolExecutor(1)
        super().__init__(
            model=policy.vlm.network,
            args=args,
            data_collator=self._collate,
            train_dataset=Dataset.from_dict({"row": range(len(episodes))}),
            processing_class=policy.vlm.architecture.processor,
        )

    def _collate(self, rows: list[dict[str, int]]) -> dict[str, Any]:
        """The loader stays a batch ahead, so its frames are decoded while the model works on the last."""
        episodes = [self._episodes[row["row"]] for row in rows]
        if self.args.dataloader_num_workers:  # then this is one of them
            return {"traces": self._replay(episodes)}
        return {"traces": self._reader.submit(self._replay, episodes)}

    def _replay(self, episodes: list[Episode]) -> list[Trace]:
        traces = []
        for episode in episodes:
            try:
                traces.append(self.policy.replay(episode))
            except VideoError as error:
                log.warning(f"Left out the demonstration of {episode.task.id}: {error}")
        return traces

    def _get_num_items_in_batch(self, batch_samples: list[dict[str, Any]], device: torch.device) -> torch.Tensor:
        """Ranks average their gradients, so with this mean every token of a step weighs the same."""
        count = sum(len(trace.targets) for batch in batch_samples for trace in _traces(batch))
        return self.accelerator.gather(torch.tensor([float(count)], device=device)).mean().clamp(min=1)

    def compute_loss(self, model: Any, inputs: dict[str, Any], num_items_in_batch: torch.Tensor) -> torch.Tensor:
        traces = _traces(inputs)
        vlm = self.policy.vlm
        if not traces:  # a rank still makes its pass, or the others would wait for it
            return 0 * score(vlm, model, [vlm.placeholder()]).logprobs.sum()
        return -score(vlm, model, traces).logprobs.sum() / num_items_in_batch


def _traces(batch: dict[str, Any]) -> list[Trace]:
    with stopwatch.stage("tools"):
        return batch["traces"].result() if isinstance(batch["traces"], Future) else batch["traces"]


def _usable(episodes: list[Episode], options: SFTOptions) -> list[Episode]:
    unreadable = set()
    for video in dict.fromkeys(episode.task.video for episode in episodes):
        try:
            Clip(video)
        except VideoError as error:
            unreadable.add(video)
            log.warning(error)
    readable = [episode for episode in episodes if episode.task.video not in unreadable]
    usable = [episode for episode in readable if any(step.error is None for step in episode.steps)]
    if not usable:
        raise InputError(f"{_named(options)}: no episode has both a readable video and a valid turn")
    if len(usable) < len(episodes):
        log.warning(
            f"Of {len(episodes)} demonstrations, left out {len(episodes) - len(readable)} for an unreadable video "
            f"and {len(readable) - len(usable)} for having no valid turn"
        )
    return usable


def _settings(given: Demonstrations, options: SFTOptions) -> EnvSettings:
    named = None if options.env is None else load_settings(options.env)
    episodes = [episode for each in given.episodes.values() for episode in each]
    if given.traces and (named or not episodes):
        return given.environment(named)
    if named:
        return named
    if given.traces or any(episode.environment != episodes[0].environment for episode in episodes):
        raise InputError(f"{_named(options)}: the episodes come from different environments; name one with --env")
    settings = validate(EnvSettings, episodes[0].environment, _named(options))
    check_trust(settings, _named(options), options.trust_remote_code)
    # That the teacher was shown video says nothing about this model.
    return settings.model_copy(update={"frames_as_video": None}) if settings.frames_as_video else settings


def _named(options: SFTOptions) -> str:
    return ", ".join(map(str, options.demonstrations))
