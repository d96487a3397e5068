"""The seam into TRL's GRPOTrainer. Rollouts and log-probabilities are ours; advantages, losses and logs are TRL's."""

import functools
import logging
import os
import random
from collections.abc import Callable
from typing import Any

import torch
from datasets import Dataset
from torch.nn.functional import pad
from trl import GRPOTrainer
from trl.models.utils import unwrap_model_for_generation
from trl.trainer.utils import split_tensor_dict

from vsrl.agent import Policy, Rollout, roll_out
from vsrl.models import CachedSampler, Sampler, Scores, Trace, score
from vsrl.records import Episode, Stop, Task
from vsrl.rewards import Reward
from vsrl.train.monitor import Timed

log = logging.getLogger(__name__)


class EpisodeTrainer(Timed, GRPOTrainer):
    """To TRL, a completion is the policy's own tokens, all turns joined. The rest stays in the trace."""

    sampler_class: type[Sampler] = CachedSampler
    scorer: Callable[..., Scores] = staticmethod(score)
    skips_idle_rows = True

    def __init__(self, policy: Policy, tasks: list[Task], rewards: list[Reward], args: Any) -> None:
        os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
        self.policy, self._tasks = policy, tasks
        self._traces: list[Trace] = []  # of the rows that TRL is about to score
        self._idle: list[bool] = []
        # The data set only counts steps. Tasks are picked from the step, so a resumed run gets the same ones.
        rows = max(len(tasks), args.generation_batch_size // args.num_generations)
        super().__init__(
            model=policy.vlm.network,
            reward_funcs=[_for_trl(reward) for reward in rewards],
            args=args,
            train_dataset=Dataset.from_dict({"prompt": [""] * rows}),
            processing_class=policy.vlm.family.processor,
            rollout_func=lambda prompts, _: self._as_completions(self._roll_out(len(prompts))),
        )

    def _roll_out(self, count: int) -> list[Rollout]:
        generation = self._step // (self.args.steps_per_generation * self.num_iterations)
        first = generation * self.args.generation_batch_size + self.accelerator.process_index * count
        slots = range(first, first + count)
        tasks = [self._task_of(slot // self.num_generations) for slot in slots]
        # Once around all turns: under ZeRO-3 this gathers the weights, after which ranks need not keep in step.
        with unwrap_model_for_generation(
            self.model_wrapped,
            self.accelerator,
            gradient_checkpointing_kwargs=self.args.activation_checkpointing_kwargs,
        ) as network:
            seeds = [f"{self.args.seed} {slot}" for slot in slots]
            return roll_out(self.policy, tasks, self.temperature, seeds, None, network, self.sampler_class)

    def _task_of(self, group: int) -> Task:
        epoch, place = divmod(group, len(self._tasks))
        return self._tasks[_shuffled(len(self._tasks), self.args.seed, epoch)[place] if self.shuffle_dataset else place]

    def _as_completions(self, rollouts: list[Rollout]) -> dict[str, Any]:
        episodes = [rollout.episode for rollout in rollouts]
        for failure in dict.fromkeys(filter(None, (episode.failure for episode in episodes))):
            log.warning(f"Not trained on: {failure}")
        for episode in episodes:
            self._log_metric("episodes/failed", episode.stop is Stop.FAILED)
            self._log_metric("episodes/answered", episode.stop is Stop.ANSWERED)
            self._log_metric("episodes/tool_calls", episode.tool_calls)
        self._traces = [rollout.trace if rollout.trace.targets else self._placeholder() for rollout in rollouts]
        self._idle = [False] * len(rollouts)
        counted = {Stop.ANSWERED} if self.mask_truncated_completions else {Stop.ANSWERED, Stop.BUDGET}
        return {
            "prompt_ids": [self.policy.vlm.family.ids(trace.tokens[: trace.targets[0]]) for trace in self._traces],
            "completion_ids": [[trace.tokens[target] for target in trace.targets] for trace in self._traces],
            "logprobs": [trace.logprobs for trace in self._traces],
            "env_mask": [
                [int(episode.stop in counted)] * len(trace.targets)
                for episode, trace in zip(episodes, self._traces, strict=True)
            ],
            "episodes": episodes,
        }

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        """As TRL's, but with no shuffle, so that a group stays in one micro-batch and shares its prefix."""
        if self._buffered_inputs is None:
            self._step = self.state.global_step * self.args.gradient_accumulation_steps
        if self._buffered_inputs is None or self._step % (self.args.steps_per_generation * self.num_iterations) == 0:
            batch = self._generate_and_score_completions(generation_batch)
            batches = split_tensor_dict({**batch, "traces": self._traces}, self.args.steps_per_generation)
            self._buffered_inputs: list[dict[str, Any]] | None = batches
        assert self._buffered_inputs
        return self._buffered_inputs[self._step % self.args.steps_per_generation]

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
        self._traces = inputs["traces"]
        only_advantages_matter = self.skips_idle_rows and self.beta == 0 and not self._entropy_bonus_enabled
        self._idle = [only_advantages_matter and advantage == 0 for advantage in inputs["advantages"].tolist()]
        return super()._compute_loss(model, inputs)

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        batch_size: int | None = None,
        compute_entropy: bool = False,
        **_: Any,
    ) -> tuple[torch.Tensor, torch.Tensor | None, None]:
        """Serves the policy, old and reference passes. A row that cannot change the update keeps its sampled values."""
        logprobs = [torch.tensor(trace.logprobs, device=input_ids.device) for trace in self._traces]
        entropies = [torch.tensor(trace.entropies, device=input_ids.device) for trace in self._traces]
        link = torch.zeros((), device=input_ids.device)
        # An entropy that is only logged was already worked out in sampling.
        needs_entropy = compute_entropy and (self._entropy_bonus_enabled or self.top_entropy_quantile < 1)
        all_rows, size = range(len(self._traces)), batch_size or len(self._traces)
        for start in all_rows[::size]:
            rows = [row for row in all_rows[start : start + size] if not self._idle[row]]
            # With nothing to learn from, a rank still makes a pass, forward and back, or the others would wait for it.
            traces = [self._traces[row] for row in rows] or [self._placeholder()]
            scores = self.scorer(self.policy.vlm, model, traces, self.temperature, needs_entropy)
            link = link + 0 * scores.logprobs[0]
            for values, scored in ((logprobs, scores.logprobs), (entropies, scores.entropies)):
                if scored is not None:
                    for row, part in zip(rows, scored.split([len(each.targets) for each in traces]), strict=False):
                        values[row] = part

        def padded(values: list[torch.Tensor]) -> torch.Tensor:
            return torch.stack([pad(value, (0, logits_to_keep - len(value))) for value in values])

        return padded(logprobs) + link, padded(entropies) if compute_entropy else None, None

    def _placeholder(self) -> Trace:
        return Trace([self.policy.vlm.end_of_turn] * 2, targets=[1], logprobs=[0.0], entropies=[0.0])


def _for_trl(reward: Reward) -> Callable[..., list[float | None]]:
    def score_all(episodes: list[Episode], **_: Any) -> list[float | None]:
        """None keeps an episode that the policy could not play out of its group's mean."""
        return [None if each.stop in (Stop.FAILED, Stop.CONTEXT) else reward(each.task, each) for each in episodes]

    score_all.__name__ = getattr(reward, "__name__", "reward")
    return score_all


@functools.lru_cache(2)
def _shuffled(count: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(count), count)
