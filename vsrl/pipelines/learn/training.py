"""The stages that train: rounds of search and imitation, GRPO, and the control."""

import logging
import math
import random
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from vsrl.agent import CARD
from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.envs import EnvSetup
from vsrl.envs.controls import with_even_frames
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.choices import batch_of
from vsrl.pipelines.learn.inputs import Inputs
from vsrl.pipelines.learn.journal import Journal
from vsrl.pipelines.learn.options import Section
from vsrl.pipelines.learn.plateau import StopOnPlateau
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.pipelines.learn.rounds import Round, epochs_for, round_sizes
from vsrl.pipelines.learn.stages import Stages, shares_of
from vsrl.pipelines.learn.state import State, row_key
from vsrl.pipelines.learn.uniform import answers_to_imitate
from vsrl.records import Episode, Task, read_tasks, write_episodes
from vsrl.records.paths import video_exists
from vsrl.records.run import Run, read_history
from vsrl.rewards.rubric import rewards_for
from vsrl.search.options import ENOUGH_QUESTIONS, LEAST_QUESTIONS
from vsrl.support import folder_of, validate
from vsrl.support.files import write_text
from vsrl.support.output import Output
from vsrl.train import grpo, sft
from vsrl.train.budget import DONE
from vsrl.train.monitoring.tracking import StageInWandb
from vsrl.train.options import GRPOOptions, SFTOptions

FIRST_ROUND = 128  # questions at most, under a clock, until it is known how fast they are imitated
SPARE = 1.25  # times as many demonstrations as there seems to be time to imitate

log = logging.getLogger(__name__)


class Training:
    def __init__(self, inputs: Inputs, state: State, ranks: Ranks, vllm_url: str | None, output: Output) -> None:
        self.vllm_url, self._output = vllm_url, output
        self._inputs, self._options, self._state, self._ranks = inputs, inputs.options, state, ranks
        self._folder, self._data = inputs.options.output, inputs.options.output / "data"
        self._seed = self._options.seed + state.first_round - 1  # so that another pass takes another order
        # The splits name their videos relative to themselves, which holds until either is moved.
        are_in_place = any(video_exists(task.video) for task in read_tasks(self._data / "train.jsonl"))
        self._videos = None if are_in_place else str(self._options.videos or folder_of(self._options.tasks[0]))
        self._tasks = read_tasks(self._data / "train.jsonl", self._videos)
        self.shared: Section = {"env": inputs.setup.settings.model_dump(mode="json"), "videos": self._videos}

        sizes = round_sizes(len(self._tasks), self._options.rounds_in(state.first_round))
        numbers = range(state.first_round, state.first_round + len(sizes))
        names = [*(f"sft-{number}" for number in numbers[:-1]), "sft"]
        self._rounds = dict(zip(names, zip(numbers, sizes, strict=True), strict=True))
        self.stages = Stages(self._folder, ranks, state.allowed, shares_of(self._rounds))

    def start_cold(self, model: str) -> str:
        """Expert iteration: rounds of search and imitation. Returns the model that GRPO starts from."""
        for name, (number, size) in self._rounds.items():
            found = self._data / ("cold_start.jsonl" if name == "sft" else f"round-{number}.jsonl")
            self._search(name, number, size, model, found)
            if found.stat().st_size:
                values = {"model": model, "demonstrations": str(found), "num_train_epochs": self._epochs(name)}
                model = self._train(name, sft.sft, SFTOptions, values | self._inputs.sections["sft"])
        return model

    def reinforce(self, model: str, worth: float | None) -> str:
        """It goes on for as long as validation improves on `worth`, unless the user has set its steps."""
        section = dict(self._inputs.sections["grpo"])
        values: Section = {"model": model, "tasks": str(self._data / "train.jsonl")}
        values["rewards"] = rewards_for(self._tasks)
        needed, callbacks = None, []
        if "max_steps" not in self._options.grpo:
            needed = int(section["validation_steps"])
            section["max_steps"] = needed if worth is None else section["max_steps"]
            callbacks = [] if worth is None else [StopOnPlateau(worth)]
        # The last checkpoint is validated with the other candidates, so a short run need not do it too.
        if worth is not None and not 0 < int(section["max_steps"]) <= int(section["validation_steps"]):
            values |= {"validation": str(self._data / "validation.jsonl"), "keep_best": True}
        return self._train("grpo", grpo.grpo, GRPOOptions, values | section, callbacks, needed)

    def train_control(self, frames: int, policy_steps: int) -> str:
        """With no tools, but as many steps as the policy took, and as many frames, each as large as its largest."""
        earlier = self._state.earlier_uniform and str(self._folder / self._state.earlier_uniform)
        if (steps := policy_steps - self._state.earlier_steps["uniform"]) <= 0 and earlier:
            return earlier
        control = with_even_frames(self._inputs.setup, frames).settings
        demonstrations = self._data / "uniform.jsonl"
        values = {"model": earlier or self._options.model, "demonstrations": str(demonstrations)}
        section: Section = {"train_sampling_strategy": "sequential", "env": control.model_dump(mode="json")}
        section |= ({} if "num_train_epochs" in self._options.uniform else {"max_steps": steps}) | self._uniform
        most = int(section.get("max_steps", len(self._tasks))) * batch_of(section, self._ranks.size)

        def write() -> None:
            if not demonstrations.exists():
                write_episodes(demonstrations, answers_to_imitate(EnvSetup(control), self._tasks, most, self._seed))

        self._ranks.on_first(write)
        return self._train("uniform", sft.sft, SFTOptions, values | section)

    def steps_of(self, row: str) -> int:
        """All that went into the policy of this row. The untrained model is set against a control that is trained."""
        stages = {"earlier": [], "grpo": [*self._rounds, "grpo"], "uniform": ["uniform"]}.get(row, list(self._rounds))
        histories = (read_history(self._folder / x) for x in stages if (self._folder / x / CARD).exists())
        earlier = self._state.earlier_steps["uniform" if row == "uniform" else "policy"]
        return earlier + sum(max(entry["step"] for entry in history) for history in histories)

    def _epochs(self, name: str) -> float:
        return epochs_for(len(self._tasks), is_last=name == "sft")

    @property
    def _uniform(self) -> Section:
        return self._inputs.sections["uniform"]

    def _search(self, name: str, number: int, size: int, model: str, path: Path) -> None:
        title, is_last = f"Search: round {number}", name == "sft"

        def work() -> float:
            given = data.episodes_in(self._data / "given.jsonl", self._videos)
            known = self._found_earlier()
            demonstrated = known.keys() | {row_key(episode.task) for episode in given}
            wanted = [task for task in self._tasks[:size] if row_key(task) not in demonstrated]
            tasks = wanted[: self._time_to_imitate(name, model)]
            # A few new questions could confirm no plan by themselves.
            old = [episode.task for episode in known.values()][: max(LEAST_QUESTIONS - len(tasks), 0) if tasks else 0]
            search = Round(model, self._inputs.setup, self._tasks, self._inputs.search, self._ranks, self.vllm_url)
            search.journal = Journal(self._output.scratch / f"search-{number}")
            found, done = search.search(tasks + old, self.stages.minutes_for(title))
            found += given[: math.ceil(len(given) * size / len(self._tasks))]
            found += self._to_rehearse(known, found)
            if is_last and not found:
                log.warning("No look was seen to help, so the policy is only taught to answer at once.")
                found = [self._guess(task) for task in self._tasks[: min(done, ENOUGH_QUESTIONS)]]
            self._ranks.on_first(lambda: write_episodes(path, found))
            self._ranks.on_first(self._output.finish)  # deletes the journal
            return min(done / max(len(wanted if is_last else tasks), 1), 1.0) if wanted else 1.0

        self.stages.run(title, path, work)

    def _found_earlier(self) -> dict[str, Episode]:
        """By row, the demonstrations of the passes before this one that still hold."""
        tasks = {row_key(task): task for task in self._tasks}
        paths = [self._data / f"round-{x}.jsonl" for x in range(self._inputs.search.rounds, self._state.first_round)]
        found = {row_key(x.task): x for path in paths for x in data.episodes_in(path, self._videos) if x.max_steps}
        return {key: found[key].with_task(task) for key, task in tasks.items() if key in found}

    def _to_rehearse(self, known: dict[str, Episode], found: list[Episode]) -> list[Episode]:
        """New demonstrations alone would erode what the old ones taught."""
        new = {row_key(episode.task) for episode in found}
        old = [episode for key, episode in known.items() if key not in new]
        count = min(max(len(found), ENOUGH_QUESTIONS - len(found)), len(old))
        return random.Random(self._seed).sample(old, count)

    def _guess(self, task: Task) -> Episode:
        return answer_at_once(self._inputs.setup, task, str(task.answer))

    def _time_to_imitate(self, name: str, model: str) -> int | None:
        """For how many demonstrations, going by the steps that trained this model."""
        if (minutes := self.stages.minutes_for(f"Train: {name}")) is None:
            return None
        if model == self._options.model or not Path(model).name.startswith("sft"):
            return None if name == "sft" else FIRST_ROUND
        history = read_history(Path(model))
        seconds = fmean(sum(value for key, value in entry.items() if key.startswith("seconds/")) for entry in history)
        count = 60 * minutes / seconds * batch_of(self._inputs.sections["sft"], self._ranks.size) / self._epochs(name)
        return max(round(SPARE * count), LEAST_QUESTIONS)

    def _train(
        self,
        name: str,
        trainer: Callable[[Any], Run],
        kind: Any,
        values: Section,
        callbacks: list[Any] | None = None,
        needed: int | None = None,
    ) -> str:
        """Its options are kept as a recipe, less this run's minutes. With fewer than the `needed` steps, it was cut."""
        output, title = self._folder / name, f"Train: {name}"

        def work() -> float:
            recipe = {"seed": self._seed, **self.shared, **values, "output": str(output)}
            text = yaml.safe_dump(recipe, sort_keys=False)
            self._ranks.on_first(lambda: write_text(self._folder / "configs" / f"{name}.yaml", text))
            services = self._inputs.reports_to[name.partition("-")[0]]
            more: Section = {"report_to": [each for each in services if each != "wandb"] or "none"}
            more |= {"vllm_url": self.vllm_url} if self.vllm_url and name == "grpo" else {}
            more["callbacks"] = [*self._options.callbacks, *(callbacks or ())]
            more["callbacks"] += [StageInWandb(name)] if "wandb" in services else []
            history = trainer(validate(kind, {"minutes": self.stages.minutes_for(title)} | recipe | more, name)).history
            log.info(f"Took {history[-1]['step']} steps.")
            return float(min(history[-1]["step"] / needed, 1) if needed else history[-1].get(DONE, 1))

        self.stages.run(title, output / CARD, work)
        return str(output)
