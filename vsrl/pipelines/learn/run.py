"""The stages of `vsrl learn`, each of which is skipped once it is finished."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from vsrl.agent import CARD, settings_for
from vsrl.data_gen.options import SPLITS
from vsrl.data_gen.teachers.script import answer_at_once
from vsrl.envs import EnvSetup, load_settings
from vsrl.envs.dependencies import dependencies
from vsrl.eval.controls import controlled_setup
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT
from vsrl.exporter.folder import export
from vsrl.exporter.options import ExportOptions
from vsrl.models import find_file
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.pipelines.learn.summary import ROWS, summarise, table, verdict
from vsrl.pipelines.stages import RECORD, run_stage, stage_minutes
from vsrl.records import read_episodes, read_tasks, write_episodes
from vsrl.records.paths import video_exists
from vsrl.records.run import Run, read_history
from vsrl.support import InputError, folder_of, read_json, read_yaml, validate, write_json
from vsrl.support.files import write_text
from vsrl.support.output import Output
from vsrl.train import grpo, sft
from vsrl.train.checkpoints import validation_worths, worth_of
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.run import RUN_FILES
from vsrl.train.trl_config import trl_config

RECIPE = read_yaml(Path(__file__).with_name("recipe.yaml"))
# Shares of --minutes. GRPO gets what the other stages leave, and at least its share.
COLD_START_SHARE, UNIFORM_SHARE, LEAST_GRPO_SHARE = 0.2, 0.12, 0.25
FILES = ["summary.json", RECORD, "configs/sft.yaml", "configs/grpo.yaml", "configs/uniform.yaml", "export/*"]
FILES += [f"data/{name}.jsonl" for name in (*SPLITS, "demonstrations", "cold_start", "uniform")]
FILES += [f"eval/{row}/*.json*" for row in ROWS] + [f"{x}/{name}" for x in RECIPE for name in RUN_FILES]
FILES += [f"data/{data.FOUND}", "validation/*.json*"]
MOST_EPOCHS = 10  # of GRPO
DECAY_SHARE = 1 / 3  # of GRPO, over which its learning rate falls to zero


def learn(options: LearnOptions) -> Run:
    pipeline = Pipeline(options)
    run = pipeline.all_stages()
    print(f"\n{table(run.summary)}\n\n{verdict(run.summary)}")
    print(f"\nThe figures are in {run.output / 'summary.json'}, and the policy in {run.output / 'export'}.")
    if pipeline.exports_cold_start:
        right = run.summary["sft"]["accuracy"]
        print(f"That is the cold start, which did better than GRPO on validation, and is right on {right:.0%}.")
    return run


class Pipeline:
    def __init__(self, options: LearnOptions) -> None:
        """Checks all that it can, so that a mistake is reported before any work."""
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError("runs in one process; launch its stages with the files that it writes to configs/")
        self.options = options
        self.folder = options.output
        self.data = options.output / "data"
        self.exports_cold_start = False
        self._given = data.read_given(options)
        find_file(options.model, "config.json")
        has_own = options.env is not None or find_file(options.model, CARD)
        settings = settings_for(options.model, options.env if has_own else RECIPE["env"], options.trust_remote_code)
        self.setup = EnvSetup(settings)
        self._env = settings.model_dump(mode="json")
        if not (self.setup.tools and settings.max_steps):
            raise InputError("env: allows no call to a tool, so there is no investigation to learn")
        self._check_sections()
        given = [episode for path in options.demonstrations for episode in read_episodes(path, options.videos)]
        tables = {"tasks" if split == "train" else f"{split} tasks": rows for split, rows in self._given.items()}
        depends = dependencies(options, settings, {**tables, "demonstrations": given})
        self.output = Output(self.folder, "learn", FILES, options.overwrite, depends, reuses=True, partial=RECORD)

    def all_stages(self) -> Run:
        with self.output:
            if self.options.overwrite:
                self.output.clear()
            return self._all_stages()

    def _all_stages(self) -> Run:
        self.prepare()
        self.test("base", self.options.model)
        start = self.start_cold()
        self.test("sft", start)
        trained = self.reinforce("grpo", start)
        self.test("grpo", trained)
        self.test("no_tools", trained, no_tools=True)
        self.test("blank_frames", trained, blank_frames=True)
        if not self.setup.settings.text_only:  # its model may be unable to see
            self.test_uniform()
        summary = summarise(self.folder, ROWS)
        # The start is validated only if the test leaves doubt, since that takes time.
        is_in_doubt = summary["grpo"]["gains"]["sft"]["ci95"][0] <= 0
        self.exports_cold_start = is_in_doubt and self._validates_better(start, trained)
        best = start if self.exports_cold_start else trained
        exported = ExportOptions(model=best, env=self._env, output=self.folder / "export")
        self.stage("Export", exported.output / CARD, lambda: export(exported))
        return Run(self.folder, read_history(Path(trained)), summary)

    def _validates_better(self, start: str, trained: str) -> bool:
        worths = validation_worths(read_history(Path(trained)))
        if start == self.options.model or not worths:
            return False
        paths = {"tasks": self.data / "validation.jsonl", "output": self.folder / "validation"}
        options = self._test_options("sft", start, **paths)
        self.stage("Validate: sft", options.output / REPORT, lambda: evaluate(options))
        report = read_json(options.output / REPORT)
        return worth_of(report["accuracy"], report["mean_tool_calls"]) > max(worths.values())

    def stage(self, title: str, last_file: Path, work: Callable[[], object]) -> None:
        run_stage(self.folder, title, last_file, work)

    def prepare(self) -> None:
        def work() -> None:
            data.split_tasks(self.options, self._given, self.setup, self.data)
            splits = data.read_splits(self.data)
            data.check_enough(splits)
            episodes = data.cold_start(self.options, splits, self.setup, self.data)
            write_episodes(self.data / "cold_start.jsonl", episodes)
            write_json(self.data / "splits.json", {split: len(tasks) for split, tasks in splits.items()})

        self.stage("Split the questions", self.data / "splits.json", work)

    def start_cold(self) -> str:
        """The model that GRPO starts from."""
        demonstrations = self.data / "cold_start.jsonl"
        if not demonstrations.stat().st_size:
            return self.options.model
        section = {"minutes": self._share(COLD_START_SHARE), **RECIPE["sft"], **self.options.sft}
        return self.imitate("sft", self.options.model, demonstrations, section)

    def imitate(self, name: str, model: str, demonstrations: Path, section: Section) -> str:
        values = {"model": model, "demonstrations": str(demonstrations), "env": self._env, **section}
        return self.train(name, sft.sft, SFTOptions, values)

    def reinforce(self, name: str, model: str, changes: Section | None = None) -> str:
        sizes = read_json(self.data / "splits.json")
        values: Section = {"model": model, "tasks": str(self.data / "train.jsonl"), "env": self._env}
        if sizes["validation"]:
            values |= {"validation": str(self.data / "validation.jsonl"), "keep_best": True}
        section = self._grpo_section(sizes["train"], changes or {})
        if (self.data / data.FOUND).exists() and float(section["imitation"]):
            values["demonstrations"] = str(self.data / data.FOUND)
        values |= {"minutes": self._minutes_left(), **section}
        return self.train(name, grpo.grpo, GRPOOptions, values)

    def train(self, name: str, trainer: Callable[[Any], Run], kind: Any, values: Section) -> str:
        """Its options are kept as a recipe, which `accelerate launch` can be given."""
        output = self.folder / name

        def work() -> None:
            recipe = {"seed": self.options.seed, **values, **self._moved_videos(), "output": str(output)}
            write_text(self.folder / "configs" / f"{name}.yaml", yaml.safe_dump(recipe, sort_keys=False))
            trainer(validate(kind, recipe | {"callbacks": self.options.callbacks}, name))

        self.stage(f"Train: {name}", output / CARD, work)
        return str(output)

    def test(self, row: str, model: str, **control: Any) -> None:
        options = self._test_options(row, model, **control)
        if (options.output / REPORT).exists() and read_json(options.output / REPORT)["failed"]:
            (options.output / REPORT).unlink()  # so that those tasks are tried again
        self.stage(f"Evaluate: {row}", options.output / REPORT, lambda: evaluate(options))

    def test_uniform(self, changes: Section | None = None, frames: int | None = None) -> None:
        """With no tools, but by default as many frames as the policy saw, each as large as its largest."""
        frames = frames or max(math.ceil(read_json(self.folder / "eval" / "grpo" / REPORT)["mean_frames"]), 1)
        control = self._test_options("uniform", self.options.model, uniform=frames)
        env = controlled_setup(self.setup.settings, control).settings.model_dump(mode="json")
        demonstrations = self.data / "uniform.jsonl"
        if not demonstrations.exists():
            setup = EnvSetup(load_settings(env))
            tasks = read_tasks(self.data / "train.jsonl", self._moved_videos().get("videos"))
            tasks = [task for task in tasks if task.answer is not None]
            write_episodes(demonstrations, (answer_at_once(setup, task, str(task.answer)) for task in tasks))
        section = {
            "minutes": self._share(UNIFORM_SHARE),
            **RECIPE["uniform"],
            **self.options.uniform,
            **(changes or {}),
        }
        self.test(
            "uniform", self.imitate("uniform", self.options.model, demonstrations, section | {"env": env}), env=env
        )

    def _test_options(self, row: str, model: str, **control: Any) -> EvalOptions:
        paths = {"tasks": self.data / "test.jsonl", "output": self.folder / "eval" / row}
        return EvalOptions(
            **{"model": model, "env": self._env, "overwrite": True, **paths, **self._moved_videos(), **control}
        )

    def _moved_videos(self) -> Section:
        """The splits name their videos relative to themselves, which holds until either is moved."""
        if any(video_exists(task.video) for task in read_tasks(self.data / "train.jsonl")):
            return {}
        return {"videos": str(self.options.videos or folder_of(self.options.tasks))}

    def _grpo_section(self, tasks: int, changes: Section) -> Section:
        section = RECIPE["grpo"] | self.options.grpo | changes
        try:
            episodes = int(section["per_device_train_batch_size"]) * int(section["gradient_accumulation_steps"])
            groups = episodes / int(section["num_generations"])
            steps = int(section.setdefault("max_steps", math.ceil(MOST_EPOCHS * tasks / groups)))
        except (ValueError, TypeError, ZeroDivisionError) as error:
            raise InputError(f"grpo: the sizes of a batch and max_steps must be whole numbers ({error})") from error
        if section["lr_scheduler_type"] == "warmup_stable_decay":
            decay = {"num_decay_steps": math.ceil(steps * DECAY_SHARE), "decay_type": "linear"}
            section.setdefault("lr_scheduler_kwargs", decay)
        return section

    def _check_sections(self) -> None:
        paths = {"output": self.folder, "validation": self.data}
        for name in ("sft", "uniform"):
            values = {**paths, "demonstrations": self.data, **RECIPE[name], **getattr(self.options, name)}
            trl_config(sft.SFTConfig, validate(SFTOptions, values, name), sft.DEFAULTS)
        values = {**paths, "tasks": self.data, **self._grpo_section(1, {})}
        trl_config(grpo.GRPOConfig, validate(GRPOOptions, values, "grpo"), grpo.DEFAULTS)

    def _share(self, share: float) -> float | None:
        return self.options.minutes and round(share * self.options.minutes, 2)

    def _minutes_left(self) -> float | None:
        """For GRPO. Four evaluations follow it, each taken to last as long as the cold start's."""
        if not (minutes := self.options.minutes):
            return None
        earlier = ("Split the questions", "Evaluate: base", "Train: sft", "Evaluate: sft")
        spent = {title: stage_minutes(self.folder, title) for title in earlier}
        left = minutes * (1 - UNIFORM_SHARE) - sum(spent.values()) - 4 * spent["Evaluate: sft"]
        return round(max(left, LEAST_GRPO_SHARE * minutes), 2)
