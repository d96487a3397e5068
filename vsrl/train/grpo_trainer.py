"""The seam into TRL's GRPOTrainer. Rollouts and log-probabilities are ours; advantages, losses and logs are TRL's."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from torch.nn.functional import pad
from trl import GRPOTrainer
from trl.trainer.utils import split_tensor_dict

from vsrl.agent import Policy, Rollout, roll_out
from vsrl.files import read_json, write_json
from vsrl.models import CachedSampler, Sampler, Scores, Trace, score
from vsrl.records import Episode, Stop, Task
from vsrl.rewards.rubric import Rubric
from vsrl.train import health
from vsrl.train.base import PolicyTrainer
from vsrl.train.curriculum import Curriculum
from vsrl.train.monitor import save_samples
from vsrl.train.options import CurriculumOptions
from vsrl.train.vllm import VLLMSampler

CURRICULUM = "curriculum.json"

log = logging.getLogger(__name__)


class EpisodeTrainer(PolicyTrainer, GRPOTrainer):
    """To TRL, a completion is the policy's own tokens, all turns joined. The rest stays in the trace."""

    sampler_class: type[Sampler] = CachedSampler
    scorer: Callable[..., Scores] = staticmethod(score)
    skips_idle_rows = True

    def __init__(
        self,
        policy: Policy,
        tasks: list[Task],
        rubric: Rubric,
        args: Any,
        stages: CurriculumOptions | None = None,
        sample_steps: int = 0,
    ) -> None:
        os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
        self.policy, self._rubric, self._has_stages, self._sample_steps = policy, rubric, bool(stages), sample_steps
        self.curriculum = Curriculum(tasks, stages, args.seed, args.shuffle_dataset)
        self._alarms = health.Alarms(bool(policy.environment.tools))
        self._traces: list[Trace] = []  # of the rows that TRL is about to score
        self._idle: list[bool] = []
        self._has_signal: list[bool] = []
        # The data set only counts steps, and an epoch holds whole ones. The curriculum picks the tasks.
        generations_a_step = max(args.gradient_accumulation_steps // args.steps_per_generation, 1)
        groups = args.generation_batch_size // args.num_generations * generations_a_step
        super().__init__(
            model=policy.vlm.network,
            reward_funcs=[_looked_up(name) for name in rubric.weights],
            args=args,
            train_dataset=Dataset.from_dict({"prompt": [""] * max(len(tasks) // groups, 1) * groups}),
            processing_class=policy.vlm.family.processor,
            rollout_func=lambda prompts, _: self._as_completions(self._roll_out(len(prompts))),
        )
        self._vllm = VLLMSampler(self.vllm_generation, policy) if args.use_vllm else None

    def save_extras(self, checkpoint: Path) -> None:
        write_json(checkpoint / CURRICULUM, self.curriculum.state())

    def load_extras(self, checkpoint: Path) -> None:
        self.curriculum.restore(read_json(checkpoint / CURRICULUM))

    def can_save(self) -> bool:
        """Episodes that are still to be trained on are not saved, so a checkpoint waits until there are none."""
        return self._step % self._steps_a_generation == 0

    @property
    def _steps_a_generation(self) -> int:
        return self.args.steps_per_generation * self.num_iterations

    def _roll_out(self, count: int) -> list[Rollout]:
        self.curriculum.advance_if_due(self.state.global_step)
        dealt = self.curriculum.deal(self.args.generation_batch_size // self.num_generations)
        rows = range(self.accelerator.process_index * count, (self.accelerator.process_index + 1) * count)
        first = self._step // self._steps_a_generation * self.args.generation_batch_size
        tasks = [dealt[row // self.num_generations] for row in rows]
        seeds = [f"{self.args.seed} {first + row}" for row in rows]
        if vllm := self._vllm:
            rollouts = roll_out(self.policy, tasks, sampler_class=lambda *_: vllm)
            vllm.finish()
            return rollouts
        with self.playing() as network:
            return roll_out(self.policy, tasks, self.temperature, seeds, None, network, self.sampler_class)

    def _as_completions(self, rollouts: list[Rollout]) -> dict[str, Any]:
        episodes = [rollout.episode for rollout in rollouts]
        scores = self._rubric.score_played(episodes)
        self._take_stock(list(map(health.outcome_of, episodes, scores)))
        self._keep_samples([(self._rubric.total(x), each) for each, x in zip(episodes, scores, strict=True) if x])
        self._traces = [
            rollout.trace if rollout.trace.targets else self.policy.vlm.placeholder() for rollout in rollouts
        ]
        self._idle = [False] * len(rollouts)
        counted = {Stop.ANSWERED} if self.mask_truncated_completions else {Stop.ANSWERED, Stop.BUDGET}
        return {
            "prompt_ids": [self.policy.vlm.family.ids(trace.tokens[: trace.targets[0]]) for trace in self._traces],
            "completion_ids": [[trace.tokens[target] for target in trace.targets] for trace in self._traces],
            "logprobs": [trace.logprobs for trace in self._traces],
            "env_mask": [
                [int(episode.stop in counted and scored is not None)] * len(trace.targets)
                for episode, scored, trace in zip(episodes, scores, self._traces, strict=True)
            ],
            "scores": scores,
        }

    def _take_stock(self, own: list[health.Outcome]) -> None:
        """From the episodes of all ranks, so that each has the same figures and the same curriculum."""
        everyone, size, first = gather_object(own), self.num_generations, self.accelerator.process_index * len(own)
        groups = [everyone[start : start + size] for start in range(0, len(everyone), size)]
        self._has_signal = [health.has_signal(groups[(first + row) // size]) for row in range(len(own))]
        self.curriculum.record([(each.id, each.is_right) for each in everyone if each.scores is not None])
        figures = health.figures(groups, self.policy.environment.tools)
        for name, value in (figures | ({"stage": self.curriculum.stage + 1} if self._has_stages else {})).items():
            self._metrics["train"][name].append(value)
        for warning in self._alarms.check(figures) if self.accelerator.is_main_process else ():
            log.warning(warning)

    def _keep_samples(self, rewarded: list[tuple[float, Episode]]) -> None:
        step = self.state.global_step
        if rewarded and self._sample_steps and step % self._sample_steps == 0 and self.args.should_save:
            ranked = [episode for _, episode in sorted(rewarded, key=lambda pair: pair[0])]
            save_samples(self.args, step + 1, {"best": ranked[-1], "worst": ranked[0]})

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        """As TRL's, but with no shuffle, so that a group stays in one micro-batch and shares its prefix."""
        if self._buffered_inputs is None:
            self._step = self.state.global_step * self.args.gradient_accumulation_steps
        if self._buffered_inputs is None or self._step % self._steps_a_generation == 0:
            batch = self._generate_and_score_completions(generation_batch)
            # Rounding leaves equal rewards with advantages that are not quite zero.
            batch["advantages"] = batch["advantages"] * batch["advantages"].new_tensor(self._has_signal)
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
        logprobs = [torch.tensor(trace.logprobs, device=input_ids.device).nan_to_num() for trace in self._traces]
        entropies = [torch.tensor(trace.entropies, device=input_ids.device).nan_to_num() for trace in self._traces]
        link = torch.zeros((), device=input_ids.device)
        # An entropy that is only logged was already worked out in sampling.
        needs_entropy = compute_entropy and (self._entropy_bonus_enabled or self.top_entropy_quantile < 1)
        all_rows, size = range(len(self._traces)), batch_size or len(self._traces)
        for start in all_rows[::size]:
            rows = [row for row in all_rows[start : start + size] if not self._idle[row]]
            traces = [self._traces[row] for row in rows] or [self.policy.vlm.placeholder()]
            scores = self.scorer(self.policy.vlm, model, traces, self.temperature, needs_entropy)
            link = link + 0 * scores.logprobs[0]
            for values, scored in ((logprobs, scores.logprobs), (entropies, scores.entropies)):
                if scored is not None:
                    for row, part in zip(rows, scored.split([len(each.targets) for each in traces]), strict=False):
                        values[row] = part

        def padded(values: list[torch.Tensor]) -> torch.Tensor:
            return torch.stack([pad(value, (0, logits_to_keep - len(value))) for value in values])

        return padded(logprobs) + link, padded(entropies) if compute_entropy else None, None


def _looked_up(name: str) -> Callable[..., list[float | None]]:
    def reward(scores: list[dict[str, float | None] | None], **_: Any) -> list[float | None]:
        """None from every reward keeps an episode that the policy could not play out of its group's mean."""
        return [each[name] if each else None for each in scores]

    reward.__name__ = name
    return reward
