"""What the stages that train have in common, in one pass through them."""

import logging
from collections.abc import Callable
from typing import Any

import yaml

from vsrl.agent import CARD
from vsrl.jobs.output import Output
from vsrl.pipelines.learn.inputs import Inputs
from vsrl.pipelines.learn.options import Section
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.pipelines.learn.rounds import round_sizes
from vsrl.pipelines.learn.stages import Stages, shares_of
from vsrl.pipelines.learn.state import State
from vsrl.records import read_tasks
from vsrl.records.paths import video_exists
from vsrl.records.run import Run, read_history
from vsrl.support import folder_of, validate
from vsrl.support.files import write_text
from vsrl.train.budget import DONE
from vsrl.train.monitoring.tracking import StageInWandb

log = logging.getLogger(__name__)


class Training:
    def __init__(self, inputs: Inputs, state: State, ranks: Ranks, vllm_url: str | None, output: Output) -> None:
        self.vllm_url, self.output = vllm_url, output
        self.inputs, self.options, self.state, self.ranks = inputs, inputs.options, state, ranks
        self.folder, self.data = inputs.options.output, inputs.options.output / "data"
        self.seed = self.options.seed + state.first_round - 1  # so that another pass takes another order
        # The splits name their videos relative to themselves, which holds until either is moved.
        are_in_place = any(video_exists(task.video) for task in read_tasks(self.data / "train.jsonl"))
        self.videos = None if are_in_place else str(self.options.videos or folder_of(self.options.tasks[0]))
        self.tasks = read_tasks(self.data / "train.jsonl", self.videos)
        self.shared: Section = {"env": inputs.setup.settings.model_dump(mode="json"), "videos": self.videos}

        sizes = round_sizes(len(self.tasks), self.options.rounds_in(state.first_round))
        numbers = range(state.first_round, state.first_round + len(sizes))
        names = [*(f"sft-{number}" for number in numbers[:-1]), "sft"]
        self.rounds = dict(zip(names, zip(numbers, sizes, strict=True), strict=True))
        self.stages = Stages(self.folder, ranks, state.allowed, shares_of(self.rounds))

    def train(
        self,
        name: str,
        trainer: Callable[[Any], Run],
        kind: Any,
        values: Section,
        callbacks: list[Any] | None = None,
        needed: int | None = None,
    ) -> str:
        """Its options are kept as a recipe, less this run's minutes. With fewer than the `needed` steps, it was cut."""
        output, title = self.folder / name, f"Train: {name}"

        def work() -> float:
            recipe = {"seed": self.seed, **self.shared, **values, "output": str(output)}
            text = yaml.safe_dump(recipe, sort_keys=False)
            self.ranks.on_first(lambda: write_text(self.folder / "configs" / f"{name}.yaml", text))
            services = self.inputs.reports_to[name.partition("-")[0]]
            more: Section = {"report_to": [each for each in services if each != "wandb"] or "none"}
            more |= {"vllm_url": self.vllm_url} if self.vllm_url and name == "grpo" else {}
            more["callbacks"] = [*self.options.callbacks, *(callbacks or ())]
            more["callbacks"] += [StageInWandb(name)] if "wandb" in services else []
            history = trainer(validate(kind, {"minutes": self.stages.minutes_for(title)} | recipe | more, name)).history
            log.info(f"Took {history[-1]['step']} steps.")
            return float(min(history[-1]["step"] / needed, 1) if needed else history[-1].get(DONE, 1))

        self.stages.run(title, output / CARD, work)
        return str(output)

    def steps_of(self, row: str) -> int:
        """All that went into the policy of this row. The untrained model is set against a control that is trained."""
        stages = {"earlier": [], "grpo": [*self.rounds, "grpo"], "uniform": ["uniform"]}.get(row, list(self.rounds))
        histories = (read_history(self.folder / x) for x in stages if (self.folder / x / CARD).exists())
        earlier = self.state.earlier_steps["uniform" if row == "uniform" else "policy"]
        return earlier + sum(max(entry["step"] for entry in history) for history in histories)
