"""The stages of `vsrl learn`, each of which is skipped once it is finished."""

import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from vsrl.agent import CARD, settings_for
from vsrl.agent.room import with_room_to_answer
from vsrl.data_gen.options import SPLITS
from vsrl.envs import EnvSetup
from vsrl.envs.controls import with_even_frames
from vsrl.envs.dependencies import dependencies
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT, accuracy_of
from vsrl.exporter.folder import export
from vsrl.exporter.options import ExportOptions
from vsrl.exporter.own_tools import carry_tools
from vsrl.models import find_file
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.environment import default_environment
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.pipelines.learn.rounds import round_sizes, search_round
from vsrl.pipelines.learn.summary import ROWS, summarise, table, verdict
from vsrl.pipelines.learn.uniform import answers_to_imitate
from vsrl.pipelines.stages import RECORD, cut_short, run_stage, stage_minutes, total_minutes
from vsrl.records import Task, read_episodes, read_tasks, write_episodes
from vsrl.records.paths import video_exists
from vsrl.records.run import Run, read_history
from vsrl.rewards.rubric import rewards_for
from vsrl.search.options import SearchOptions
from vsrl.support import InputError, folder_of, read_json, read_yaml, validate, write_json
from vsrl.support.files import write_text
from vsrl.support.output import Output
from vsrl.train import grpo, sft
from vsrl.train.budget import DONE
from vsrl.train.checkpoints import worth_of
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.run import RUN_FILES
from vsrl.train.trl_config import trl_config

RECIPE = read_yaml(Path(__file__).with_name("recipe.yaml"))
# Shares of --minutes. GRPO gets what the other stages leave, and at least its share.
SEARCH_SHARE, IMITATION_SHARE, UNIFORM_SHARE, LEAST_GRPO_SHARE = 0.3, 0.35, 0.15, 0.05
FILES = ["summary.json", RECORD, "configs/sft*.yaml", "configs/grpo.yaml", "configs/uniform.yaml"]
FILES += [f"export/{CARD}", "validation/*/*.json*"]
FILES += [f"data/{name}.jsonl" for name in (*SPLITS, "demonstrations", "given", "cold_start", "uniform")]
FILES += ["data/round-[0-9]*.jsonl", *(f"eval/{row}/*.json*" for row in ROWS)]
FILES += [f"{stage}/{name}" for stage in (*RECIPE, "sft-[0-9]*") for name in RUN_FILES]
# A small model needs about so many demonstrations to learn its calls, so those of a smaller table are repeated.
ENOUGH_QUESTIONS, MOST_EPOCHS = 480, 4


def learn(options: LearnOptions) -> Run:
    run = Pipeline(options).all_stages()
    print(f"\n{table(run.summary)}\n\n{verdict(run.summary)}")
    if cut := cut_short(run.output):
        stages = ", ".join(f'"{title}" at {done:.0%}' for title, done in cut.items())
        enough = math.ceil((options.minutes or 0) / min(cut.values()))
        print(f"\nThe clock cut some stages short: {stages}. About --minutes {enough} would let all finish.")
    print(f"\nThe figures are in {run.output / 'summary.json'}, and the policy in {run.output / 'export'}.")
    return run


class Pipeline:
    def __init__(self, options: LearnOptions) -> None:
        """Checks all that it can, so that a mistake is reported before any work."""
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError("runs in one process; launch its stages with the files that it writes to configs/")
        self.options = options
        self.folder = options.output
        self.data = options.output / "data"
        self._given = data.read_given(options)
        find_file(options.model, "config.json")
        has_own = options.env is not None or find_file(options.model, CARD)
        env = options.env if has_own else default_environment(options.model, self._given["train"])
        settings = settings_for(options.model, env, options.trust_remote_code)
        settings = with_room_to_answer(settings, options.model, [x for rows in self._given.values() for x in rows])
        self.setup = EnvSetup(settings)
        self._env = settings.model_dump(mode="json")
        if not (self.setup.tools and settings.max_steps):
            raise InputError("env: allows no call to a tool, so there is no investigation to learn")
        self._search = validate(SearchOptions, options.search, "search")
        self._check_sections()
        carry_tools(self.setup, ExportOptions(model=options.model, output=self.folder))  # in case it would be refused
        given = [episode for path in options.demonstrations for episode in read_episodes(path, options.videos)]
        tables = {"tasks" if split == "train" else f"{split} tasks": rows for split, rows in self._given.items()}
        depends = dependencies(options, settings, {**tables, "demonstrations": given})
        self.output = Output(self.folder, "learn", FILES, options.overwrite, depends, reuses=True, partial=RECORD)

    def all_stages(self) -> Run:
        if self.options.overwrite and (self.folder / RECORD).exists():
            with tempfile.TemporaryDirectory() as trial:  # nothing is deleted until the new run is known to start
                self._split(Path(trial))
        with self.output:
            if self.options.overwrite:
                self.output.clear()
            return self._all_stages()

    def _all_stages(self) -> Run:
        self.prepare()
        models = {"base": self.options.model}
        self.test("base", models["base"])
        models["sft"] = self.start_cold()
        self.test("sft", models["sft"])
        models["grpo"] = self.reinforce(models["sft"])
        self.test("grpo", models["grpo"])
        best = self._best_on_validation(models)
        self.test("no_tools", models[best], no_tools=True)
        self.test("blank_frames", models[best], blank_frames=True)
        if not self.setup.settings.text_only:  # its model may be unable to see
            self.test_uniform(best)
        exported = ExportOptions(model=models[best], env=self._env, output=self.folder / "export")
        summary = summarise(self.folder, best, {"policy": self._policy_steps(), "uniform": self._steps_of("uniform")})
        self.stage("Export", exported.output / CARD, lambda: export(exported))
        return Run(self.folder, read_history(self.folder / "grpo"), summary)

    def _best_on_validation(self, models: dict[str, str]) -> str:
        """The test has no say. Of equals, the one that was trained longest."""
        if not read_json(self.data / "splits.json")["validation"]:
            return "grpo"
        worths = {}
        for row in ["grpo", "base"] if models["sft"] == models["base"] else ["grpo", "sft", "base"]:
            paths = {"tasks": self.data / "validation.jsonl", "output": self.folder / "validation" / row}
            report = self._evaluate(f"Validate: {row}", models[row], **paths)
            worths[row] = worth_of(accuracy_of(report), report["mean_tool_calls"])
        return max(worths, key=worths.__getitem__)

    def stage(self, title: str, last_file: Path, work: Callable[[], object]) -> None:
        run_stage(self.folder, title, last_file, work)

    def prepare(self) -> None:
        def work() -> None:
            splits = self._split(self.data)
            write_episodes(self.data / "given.jsonl", data.given_demonstrations(self.options, splits, self.data))
            write_json(self.data / "splits.json", {split: len(tasks) for split, tasks in splits.items()})

        self.stage("Split the questions", self.data / "splits.json", work)

    def _split(self, folder: Path) -> dict[str, list[Task]]:
        splits = data.split_tasks(self.options, self._given, self.setup, folder)
        data.check_enough(splits)
        return splits

    def start_cold(self) -> str:
        """Expert iteration: rounds of search and imitation. Returns the model that GRPO starts from."""
        if (self.folder / "sft" / CARD).exists():
            return str(self.folder / "sft")
        model = self.options.model
        questions = read_json(self.data / "splits.json")["train"]
        sizes = round_sizes(questions, self._search.rounds)
        epochs = round(min(max(ENOUGH_QUESTIONS / questions, 1), MOST_EPOCHS), 2)
        for number, size in enumerate(sizes, start=1):
            is_last = number == len(sizes)
            found = self.data / ("cold_start.jsonl" if is_last else f"round-{number}.jsonl")
            self._search_round(number, size, model, found)
            if found.stat().st_size:
                minutes = self._share(IMITATION_SHARE * size / sum(sizes))
                if is_last and minutes:  # it also gets what the search has left
                    spent = total_minutes(self.folder) - stage_minutes(self.folder, "Train: sft")
                    minutes = max(minutes, (self._share(SEARCH_SHARE + IMITATION_SHARE) or 0) - spent)
                section = {"minutes": minutes, "num_train_epochs": epochs}
                section |= RECIPE["sft"] | self.options.sft
                model = self.imitate("sft" if is_last else f"sft-{number}", model, found, section)
        return model

    def _search_round(self, number: int, size: int, model: str, found: Path) -> None:
        def work() -> float:
            given = data.episodes_in(self.data / "given.jsonl", self._moved_videos().get("videos"))
            spent = sum(stage_minutes(self.folder, f"Search: round {each}") for each in range(1, number))
            minutes = self._share(SEARCH_SHARE)
            minutes = minutes and max(minutes - spent, 0) / (self._search.rounds - number + 1)
            episodes, done = search_round(model, self.setup, self._tasks(), size, given, self._search, minutes)
            write_episodes(found, episodes)
            return done

        self.stage(f"Search: round {number}", found, work)

    def imitate(self, name: str, model: str, demonstrations: Path, section: Section) -> str:
        values = {"model": model, "demonstrations": str(demonstrations), "env": self._env, **section}
        return self.train(name, sft.sft, SFTOptions, values)

    def reinforce(self, model: str) -> str:
        sizes = read_json(self.data / "splits.json")
        values: Section = {"model": model, "tasks": str(self.data / "train.jsonl"), "env": self._env}
        values["rewards"] = rewards_for(self._tasks())
        section = RECIPE["grpo"] | self.options.grpo
        # The last checkpoint is validated with the other candidates, so a short run need not do it too.
        if sizes["validation"] and not 0 < int(section["max_steps"]) <= int(section["validation_steps"]):
            values |= {"validation": str(self.data / "validation.jsonl"), "keep_best": True}
        values |= {"minutes": self._minutes_left(), **section}
        return self.train("grpo", grpo.grpo, GRPOOptions, values)

    def train(self, name: str, trainer: Callable[[Any], Run], kind: Any, values: Section) -> str:
        """Its options are kept as a recipe, which `accelerate launch` can be given."""
        output = self.folder / name

        def work() -> float:
            recipe = {"seed": self.options.seed, **values, **self._moved_videos(), "output": str(output)}
            write_text(self.folder / "configs" / f"{name}.yaml", yaml.safe_dump(recipe, sort_keys=False))
            run = trainer(validate(kind, recipe | {"callbacks": self.options.callbacks}, name))
            return float(run.history[-1].get(DONE, 1)) if run.history else 1.0

        self.stage(f"Train: {name}", output / CARD, work)
        return str(output)

    def test(self, row: str, model: str, **control: Any) -> None:
        paths = {"tasks": self.data / "test.jsonl", "output": self.folder / "eval" / row}
        self._evaluate(f"Evaluate: {row}", model, **paths, **control)

    def test_uniform(self, policy: str) -> None:
        """With no tools, but as many steps as the policy took, and as many frames, each as large as its largest."""
        frames = max(math.ceil(read_json(self.folder / "eval" / policy / REPORT)["mean_frames"]), 1)
        control = with_even_frames(self.setup, frames).settings
        demonstrations = self.data / "uniform.jsonl"
        if not demonstrations.exists():
            write_episodes(demonstrations, answers_to_imitate(EnvSetup(control), self._tasks(), self.options.seed))
        env = control.model_dump(mode="json")
        section = {"minutes": self._share(UNIFORM_SHARE), "train_sampling_strategy": "sequential", "env": env}
        if "num_train_epochs" not in self.options.uniform:
            section["max_steps"] = self._policy_steps()
        section |= RECIPE["uniform"] | self.options.uniform
        self.test("uniform", self.imitate("uniform", self.options.model, demonstrations, section), env=env)

    def _evaluate(self, title: str, model: str, **changes: Any) -> dict[str, Any]:
        values = {"model": model, "env": self._env, "overwrite": True, **self._moved_videos(), **changes}
        options = EvalOptions(**values)
        if (options.output / REPORT).exists() and read_json(options.output / REPORT)["failed"]:
            (options.output / REPORT).unlink()  # so that those tasks are tried again
        self.stage(title, options.output / REPORT, lambda: evaluate(options))
        return read_json(options.output / REPORT)

    def _tasks(self) -> list[Task]:
        return read_tasks(self.data / "train.jsonl", self._moved_videos().get("videos"))

    def _policy_steps(self) -> int:
        return sum(map(self._steps_of, ["sft", "grpo", *(f"sft-{each}" for each in range(1, self._search.rounds))]))

    def _steps_of(self, stage: str) -> int:
        history = read_history(self.folder / stage) if (self.folder / stage / CARD).exists() else []
        return max((row["step"] for row in history), default=0)

    def _moved_videos(self) -> Section:
        """The splits name their videos relative to themselves, which holds until either is moved."""
        if any(video_exists(task.video) for task in read_tasks(self.data / "train.jsonl")):
            return {}
        return {"videos": str(self.options.videos or folder_of(self.options.tasks))}

    def _check_sections(self) -> None:
        paths = {"output": self.folder, "validation": self.data}
        for name in ("sft", "uniform"):
            values = {**paths, "demonstrations": self.data, **RECIPE[name], **getattr(self.options, name)}
            trl_config(sft.SFTConfig, validate(SFTOptions, values, name), sft.DEFAULTS)
        values = {**paths, "tasks": self.data, **RECIPE["grpo"], **self.options.grpo}
        trl_config(grpo.GRPOConfig, validate(GRPOOptions, values, "grpo"), grpo.DEFAULTS)

    def _share(self, share: float) -> float | None:
        return self.options.minutes and share * self.options.minutes

    def _minutes_left(self) -> float | None:
        """For GRPO. About six evaluations follow it, each taken to last as long as the cold start's."""
        if not (minutes := self.options.minutes):
            return None
        spent = total_minutes(self.folder) - stage_minutes(self.folder, "Train: grpo")
        left = minutes * (1 - UNIFORM_SHARE) - spent - 6 * stage_minutes(self.folder, "Evaluate: sft")
        return max(left, LEAST_GRPO_SHARE * minutes)
