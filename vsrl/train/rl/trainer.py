"""The seam into TRL's GRPOTrainer, which gives the loop, the clipped surrogate and the KL term."""

import copy
import dataclasses
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from trl import GRPOTrainer
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import split_tensor_dict, use_adapter

from vsrl.agent import Policy, Rollout, roll_out
from vsrl.agent.rollout import Seed, WriteCall
from vsrl.engines.plain import PlainEngine
from vsrl.models import TokenScores, score
from vsrl.records import Episode, Stop, Task
from vsrl.rewards.rubric import Rubric
from vsrl.support import InputError, import_function, read_json, write_json
from vsrl.train.base import PolicyTrainer
from vsrl.train.monitoring import health
from vsrl.train.monitoring.callback import save_samples
from vsrl.train.options import LearningOptions
from vsrl.train.rl.advantages import Example, episode_advantages, examples_of, turn_advantages, users_advantages
from vsrl.train.rl.batch import as_batch
from vsrl.train.rl.collect import Assignments, Group, collect
from vsrl.train.rl.curriculum import Curriculum
from vsrl.train.rl.exploration import nudges_for
from vsrl.train.rl.loss import batch_loss, users_loss
from vsrl.train.rl.micro_batches import joins_that_fit
from vsrl.train.rl.overlap import OverlappedAdapter
from vsrl.train.rl.prefetch import Prefetcher
from vsrl.train.served import ServedAdapter

CURRICULUM = "curriculum.json"
GAP = "sampling/sampling_logp_difference/mean"  # between vLLM's log-probability of a token and the trainer's
MOST_GAP = 0.25  # rounding in 16 bits gives under a tenth of this

log = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """Handed to TRL's loss in place of the model, since the pass has been made."""

    logprobs: torch.Tensor
    entropies: torch.Tensor


class EpisodeTrainer(PolicyTrainer, GRPOTrainer):
    """To TRL, a completion is the policy's own tokens, all turns joined. The rest stays in the trace."""

    engine_class: type[PlainEngine] | None = None  # the model's own
    scorer: Callable[..., TokenScores] = staticmethod(score)
    write_call: WriteCall | None = None  # for the nudges of `explore`
    plays_episodes = True
    skips_idle_rows = True
    skips_zero_rate = True
    _joined = 1  # micro-batches of this generation that make one pass

    def __init__(
        self, policy: Policy, tasks: list[Task], rubric: Rubric, args: Any, options: LearningOptions | None = None
    ) -> None:
        self.policy = policy
        self._rubric = rubric
        self._options = options or LearningOptions(sample_steps=0)
        self.curriculum = Curriculum(tasks, self._options.curriculum, args.seed, args.shuffle_dataset)
        self._alarms = health.Alarms(bool(policy.setup.tools))
        self._prefetcher = Prefetcher(policy.setup)
        # The data set only counts steps, and an epoch holds whole ones. The curriculum picks the tasks.
        generations_a_step = max(args.gradient_accumulation_steps // args.steps_per_generation, 1)
        groups = args.generation_batch_size // args.num_generations * generations_a_step
        super().__init__(
            model=policy.vlm.network,
            reward_funcs=rubric.score,  # TRL wants one, but is never asked to score
            args=args,
            train_dataset=Dataset.from_dict({"prompt": [""] * max(len(tasks) // groups, 1) * groups}),
            processing_class=policy.vlm.architecture.processor,
        )
        self.aux_loss_enabled = False  # it balances the routers of a mixture of experts, which stay frozen here
        backward = self.accelerator.backward  # DeepSpeed's fails on a micro-batch that has made no pass
        self.accelerator.backward = lambda loss, **how: None if self._waits_for_the_next else backward(loss, **how)

    def sample_on(self, served: ServedAdapter) -> None:
        """TRL's loss then corrects for vLLM's other rounding, as it does with its own."""
        served.server.check_logprobs()
        self.served = OverlappedAdapter(served.server, self) if self._options.overlap else served
        self.use_vllm = True

    def save_extras(self, checkpoint: Path) -> None:
        write_json(checkpoint / CURRICULUM, self.curriculum.state())
        if self.served:
            self.served.save(checkpoint)

    def load_extras(self, checkpoint: Path) -> None:
        self.curriculum.restore(read_json(checkpoint / CURRICULUM))
        if self.served:
            self.served.load(checkpoint)

    def can_save(self) -> bool:
        """Episodes that are still to be trained on are not saved, so a checkpoint waits until there are none."""
        return self._step % self._steps_a_generation == 0

    @property
    def _steps_a_generation(self) -> int:
        return self.args.steps_per_generation * self.num_iterations

    @property
    def _waits_for_the_next(self) -> bool:
        """Of micro-batches that are joined, the last makes the pass, since ranks add up their gradients in it."""
        return (self._step + 1) % self._joined > 0

    @property
    def _first_row(self) -> int:
        """Of this batch, among all of the run's. Seeds are made from it."""
        return self._step // self._steps_a_generation * self.args.generation_batch_size

    def _generate_and_score_completions(self, inputs: list[Any]) -> dict[str, Any]:
        """The loop's first half: play this rank's groups, weigh their tokens, and lay them out for the loss."""
        self._prefetcher.wait()
        if self.served:
            self.served.sync_weights()
        groups, outcomes = self._collect_own()
        self._keep_samples(list(groups.values()))
        examples = self._examples_of(groups, outcomes, len(inputs))
        self._joined = self._micro_batches_to_join(examples)
        batch = as_batch(examples, self.accelerator.device)
        batch["num_items_in_batch"] = self.accelerator.gather(batch["completion_mask"].sum()).sum()
        self._metrics["train"]["completions/mean_length"] += gather_object([len(x.advantages) for x in examples])
        if self.args.gradient_accumulation_steps % self._steps_a_generation:  # the policy moves while they are in use
            batch["old_per_token_logps"] = self._logprobs_of(examples)
        if self.beta:
            network = self.accelerator.unwrap_model(self.model)
            with use_adapter(network, "ref" if "ref" in network.peft_config else None):
                batch["ref_per_token_logps"] = self._logprobs_of(examples)
        return batch

    def _examples_of(self, groups: dict[int, Group], outcomes: list[list[health.Outcome]], rows: int) -> list[Example]:
        advantages = self._episode_advantages(groups, outcomes)
        examples = []
        for number, own in self._own_rows(rows).items():
            group = self._without_masked(groups[number])
            of_episodes = [advantages[number][row % self.num_generations] for row in own]
            if self._options.explore and not self._options.advantages:
                pairs = zip(advantages[number], outcomes[number], strict=True)
                unaided = [x for x, y in pairs if y.scores is not None and self._counts(y.stop) and not y.is_nudged]
                of_episodes = turn_advantages(group, [each - fmean(unaided or [0]) for each in of_episodes])
            examples += examples_of(group, of_episodes)
        return [x if x.trace.targets else Example(self.policy.vlm.placeholder(), [0.0], counts=False) for x in examples]

    def _micro_batches_to_join(self, examples: list[Example]) -> int:
        """The same on every rank, since their passes must keep in step."""
        if not (tokens := self._options.micro_batch_tokens):
            return 1
        most = math.gcd(self.args.steps_per_generation, self.args.gradient_accumulation_steps)
        own = joins_that_fit(self.policy.vlm, examples, self.args.per_device_train_batch_size, most, tokens)
        return max(own.intersection(*gather_object([own])))

    def _episode_advantages(self, groups: dict[int, Group], outcomes: list[list[health.Outcome]]) -> list[Any]:
        """By group and episode, for the whole batch."""
        counted = [[each.scores if self._counts(each.stop) else None for each in group] for group in outcomes]
        if not self._options.advantages:
            normalise_each = self.multi_objective_aggregation == "normalize_then_sum"
            return episode_advantages(counted, self._rubric.weights, self.scale_rewards, normalise_each)
        episodes: list[list[Episode]] = [[] for _ in outcomes]
        for number, episode in gather_object([(n, each.episode) for n in groups for each in groups[n].rollouts]):
            episodes[number].append(episode)
        function = import_function(self._options.advantages)
        rewards = [[None if scores is None else self._rubric.total(scores) for scores in group] for group in counted]
        return [users_advantages(function, *group) for group in zip(rewards, episodes, strict=True)]

    def _own_rows(self, rows: int) -> dict[int, list[int]]:
        """By group, the rows of the whole batch that this rank plays."""
        own = defaultdict(list)
        first = self.accelerator.process_index * rows
        for row in range(first, first + rows):
            own[row // self.num_generations].append(row)
        return own

    def _collect_own(self) -> tuple[dict[int, Group], list[list[health.Outcome]]]:
        """This rank's groups, and the outcomes of all ranks', from which each makes the same choices."""
        self.curriculum.advance_if_due(self.state.global_step)
        groups: dict[int, Group] = {}
        outcomes: dict[int, list[health.Outcome]] = {}
        played: list[list[health.Outcome]] = []  # with those that are replaced, or the figures would be of hard tasks
        idle = list(range(self.args.generation_batch_size // self.num_generations))
        for attempt in range(self._options.resample + 1):
            own = self._assign(self.curriculum, self._first_row, idle, attempt)
            groups |= self._collect(own)
            gathered = gather_object([(number, each) for number in own for each in self._outcomes(groups[number])])
            outcomes |= {number: [each for owner, each in gathered if owner == number] for number in idle}
            played += [outcomes[number] for number in idle]
            if not (idle := [number for number in idle if not health.has_signal(outcomes[number])]):
                break
        unaided = [x for group in played for x in group if x.scores is not None and not x.is_nudged]
        self.curriculum.record([(x.id, x.is_right) for x in unaided])
        self._log_health(played, list(outcomes.values()))
        return groups, list(outcomes.values())

    def _assign(self, curriculum: Curriculum, first_row: int, numbers: Sequence[int], attempt: int) -> Assignments:
        """Draw a task for each of these groups, and give this rank's part of them."""
        own_rows = self._own_rows(self.args.generation_batch_size // self.accelerator.num_processes)
        tasks = dict(zip(numbers, curriculum.sample(len(numbers)), strict=True))
        draw = f"{self.args.seed} {first_row} {attempt}"  # the same on all ranks, which may share a group
        tasks = {n: self.policy.setup.with_drawn_overview(task, f"{draw} {n}") for n, task in tasks.items()}
        return {
            n: (tasks[n], [self._seed(first_row, row, attempt) for row in rows])
            for n, rows in own_rows.items()
            if n in tasks
        }

    def _assignments_from(self, first_step: int) -> Iterator[Assignments]:
        """Of the batches from this micro-step on, with no draw from the curriculum. Only the first is certain."""
        curriculum, args = copy.copy(self.curriculum), self.args
        curriculum.restore(self.curriculum.state())
        steps, size = args.gradient_accumulation_steps, args.generation_batch_size
        for step in range(first_step, self.state.max_steps * steps, self._steps_a_generation):
            curriculum.advance_if_due(step // steps)
            yield self._assign(
                curriculum, step // self._steps_a_generation * size, range(size // self.num_generations), 0
            )

    def _work_ahead(self, first_step: int) -> None:
        """Begin to sample the batch of this micro-step, under `overlap`, and decode the first that is not begun."""
        coming = self._assignments_from(first_step)
        if isinstance(self.served, OverlappedAdapter) and (assignments := next(coming, None)):
            self.served.start(assignments, self.temperature)
        if assignments := next(coming, None):
            self._prefetcher.start(assignments)

    def _seed(self, first_row: int, row: int, attempt: int) -> Seed:
        again = f" again {attempt}" if attempt else ""
        size, place = self.num_generations, row % self.num_generations
        group = f"{self.args.seed} {first_row + row - place}{again}"
        write, share = self.write_call, self._options.explore
        nudges = nudges_for(group, size, share, self.policy.setup, write) if write and share else {}
        return nudges.get(place, f"{self.args.seed} {first_row + row}{again}")

    def _collect(self, assignments: Assignments) -> dict[int, Group]:
        if served := self.served:
            return collect(lambda x, seeds: served.roll_out(x, self.temperature, seeds), self._rubric, assignments)
        with self.generating() as network:

            def rollout(tasks: list[Task], seeds: list[Seed]) -> list[Rollout]:
                return roll_out(self.policy, tasks, self.temperature, seeds, None, network, self.engine_class)

            return collect(rollout, self._rubric, assignments)

    def _counts(self, stop: Stop) -> bool:
        return not (self.mask_truncated_completions and stop is Stop.BUDGET)

    def _without_masked(self, group: Group) -> Group:
        """A masked episode has no scores, so that it moves no baseline."""
        pairs = zip(group.rollouts, group.scores, strict=True)
        scores = [each if self._counts(rollout.episode.stop) else None for rollout, each in pairs]
        return dataclasses.replace(group, scores=scores)

    def _outcomes(self, group: Group) -> list[health.Outcome]:
        pairs = zip(group.rollouts, group.scores, strict=True)
        return [health.outcome_of(rollout.episode, scores, rollout.nudged is not None) for rollout, scores in pairs]

    def _log_health(self, groups: list[list[health.Outcome]], kept: list[list[health.Outcome]]) -> None:
        figures = health.figures(groups, self.policy.setup.tools) | health.mean_rewards(kept, self._rubric)
        stage = {"stage": self.curriculum.stage + 1} if self._options.curriculum else {}
        metrics = self._metrics["train"]  # a row of the log has the mean of each list
        metrics["episodes/count"] = [sum(metrics["episodes/count"]) + figures.pop("episodes/count")]
        metrics["episodes/trained"] = [self._first_row + self.args.generation_batch_size]
        for name, value in (figures | stage).items():
            metrics[name].append(value)
        if self.accelerator.is_main_process:
            for warning in self._alarms.check(figures) + self._alarms.check_rewards(groups):
                log.warning(warning)

    def _keep_samples(self, groups: list[Group]) -> None:
        step, every = self.state.global_step, self._options.sample_steps
        pairs = [pair for group in groups for pair in zip(group.rollouts, group.scores, strict=True)]
        rewarded = [(self._rubric.total(scores), rollout.episode) for rollout, scores in pairs if scores]
        if rewarded and every and step % every == 0 and self.args.should_save:
            ranked = [episode for _, episode in sorted(rewarded, key=lambda pair: pair[0])]
            save_samples(self.args, step + 1, {"best": ranked[-1], "worst": ranked[0]})

    def _prepare_inputs(self, generation_batch: Any) -> dict[str, Any]:
        """As TRL's, but with no shuffle, so that a group stays in one micro-batch and shares its prefix."""
        steps = self.args.gradient_accumulation_steps
        if self._buffered_inputs is None:
            self._step = self.state.global_step * steps
            self._work_ahead(self._step)
        if self._buffered_inputs is None or self._step % self._steps_a_generation == 0:
            batch = self._generate_and_score_completions(generation_batch)
            passes = self.args.steps_per_generation // self._joined
            batches = split_tensor_dict(batch, passes)
            self._buffered_inputs: list[dict[str, Any]] | None = batches
        coming = (self._step // self._steps_a_generation + 1) * self._steps_a_generation
        if self._step == max(coming - self._steps_a_generation, (coming // steps - 1) * steps):  # one update before it
            self._work_ahead(coming)
        assert self._buffered_inputs
        return self._buffered_inputs[self._step % self.args.steps_per_generation // self._joined]

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
        vlm = self.policy.vlm
        if self._waits_for_the_next:
            return torch.zeros((), device=vlm.device)
        needs_entropy = self._entropy_bonus_enabled or self.top_entropy_quantile < 1
        loss_of = self._users_loss if self._options.loss else super()._compute_loss

        def surrogate(logprobs: torch.Tensor, entropies: torch.Tensor) -> torch.Tensor:
            scored = _Scored(*(_as_wide_as(each, inputs["advantages"].shape[1]) for each in (logprobs, entropies)))
            # Some of TRL's losses take only one advantage a row.
            advantages = inputs["advantages"] if self._options.credits_turns else inputs["advantages"][:, 0]
            return loss_of(scored, inputs | {"advantages": advantages})

        loss = batch_loss(
            inputs["examples"],
            score=lambda traces: self.scorer(
                vlm, model, traces or [vlm.placeholder()], self.temperature, needs_entropy
            ),
            surrogate=surrogate,
            skip_idle=self.skips_idle_rows and not (self.beta or self._entropy_bonus_enabled or self._options.loss),
        )
        is_behind = self._options.overlap and self.state.global_step  # so that the gap includes an update
        if not is_behind and (gap := self._metrics["train"].get(GAP, [0])[-1]) > MOST_GAP:
            raise InputError(f"vLLM samples another policy than is trained: log-probabilities are off by {gap:.2g}")
        return loss

    def _users_loss(self, scored: _Scored, inputs: dict[str, Any]) -> torch.Tensor:
        """Every token of a step weighs the same, as in TRL's `dapo`."""
        mask, logprobs = inputs["completion_mask"], scored.logprobs
        old = inputs.get("old_per_token_logps", logprobs.detach())
        losses = users_loss(import_function(self._options.loss or ""), logprobs, old, inputs["advantages"])
        share = self.current_gradient_accumulation_steps / self.args.steps_per_generation
        tokens = share * inputs["num_items_in_batch"].clamp(min=1) / self.accelerator.num_processes
        return losses[mask.bool()].sum() / tokens

    def _get_per_token_logps_and_entropies(self, scored: _Scored, *_: Any, **__: Any) -> tuple[Any, Any, None]:
        return scored.logprobs, scored.entropies, None

    @torch.no_grad()
    def _logprobs_of(self, examples: list[Example]) -> torch.Tensor:
        traces = [example.trace for example in examples]
        rows = []
        size = self.args.per_device_train_batch_size * self._joined
        with disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs):
            for batch in (traces[start : start + size] for start in range(0, len(traces), size)):
                logprobs = self.scorer(self.policy.vlm, self.model, batch, self.temperature).logprobs
                rows += logprobs.split([len(trace.targets) for trace in batch])
        return pad_sequence(rows, batch_first=True)


def _as_wide_as(rows: torch.Tensor, width: int) -> torch.Tensor:
    return pad(rows, (0, width - rows.shape[1]))
