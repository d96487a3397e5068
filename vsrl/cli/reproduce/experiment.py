"""SFT, rejection sampling and GRPO, beside the policies that they are compared with."""

import math
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from vsrl.agent import CARD
from vsrl.cli.reproduce.plan import Plan, Section
from vsrl.cli.reproduce.summary import summarise
from vsrl.cli.stages import Stages
from vsrl.data_gen import GenerateOptions, generate
from vsrl.data_gen.generate import DEMONSTRATIONS
from vsrl.data_gen.teacher import answer_at_once
from vsrl.envs import Environment, load_settings
from vsrl.eval.controls import PROMPT_WITHOUT_TOOLS
from vsrl.eval.curves import LOG
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT
from vsrl.files import read_json, read_jsonl
from vsrl.records import Task, read_tasks, write_episodes, write_tasks
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions, RFTOptions, SFTOptions
from vsrl.train.pass_rates import PASS_RATES
from vsrl.train.rft import rft
from vsrl.train.sft import sft


def reproduce(plan: Plan) -> None:
    experiment = Experiment(plan)
    experiment.generate()
    experiment.imitate()
    experiment.practise()
    if plan.test:
        for row in ("sft", "rft", "grpo"):
            experiment.test(row)
        experiment.train_uniform()
        experiment.test("uniform")
    if plan.controls:
        experiment.train_controls()
        for row in ["fresh_demonstrations", *plan.ablations] if plan.test else ():
            experiment.test(row)
    if plan.test:
        summarise(plan, experiment.stages)


class Experiment:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.folder, self.stages = plan, plan.output, Stages(plan.output)
        self.data, self.demonstrated = self.folder / "data", self.folder / "data" / "demonstrated"
        self.validation, self.answers_only = self.data / "validation.jsonl", self.data / "answers_only.jsonl"

    def generate(self) -> None:
        def work() -> None:
            self._generate(self.data, seed=0)
            self._generate(self.demonstrated, seed=1, validation=0, test=0, **self.plan.demonstrated)
            columns = {"id", "video", "question", "answer", "family"}
            tasks = read_tasks(self.data / "train.jsonl")
            write_tasks(self.answers_only, (Task(**task.model_dump(include=columns)) for task in tasks))

        self.stages.run("data", self.answers_only, work, [self.plan.env, self.plan.generate, self.plan.demonstrated])

    def imitate(self) -> None:
        """Each cycle goes on from the last. The start is the checkpoint that does best on the validation split."""
        model, start, accuracies = self.plan.model, self.folder / "sft", {}
        demonstrations = self.demonstrated / DEMONSTRATIONS
        for number, section in enumerate(self.plan.sft, start=1):
            cycle = self.folder / f"sft-cycle-{number}"
            work = partial(self._sft, model, demonstrations, cycle, section, validation=self.validation)
            self.stages.run(cycle.name, cycle / CARD, work, [self.plan.model, section])
            for _, entry in read_jsonl(cycle / LOG):
                if "validation/accuracy" in entry:
                    accuracies[cycle / f"checkpoint-{entry['step']}"] = entry["validation/accuracy"]
            model = str(cycle)
        best = max(accuracies, key=accuracies.__getitem__)

        def choose() -> None:
            start.mkdir(exist_ok=True)
            for file in [*best.glob("adapter_*"), best / CARD]:
                shutil.copyfile(file, start / file.name)

        self.stages.run("sft", start / CARD, choose, str(best.relative_to(self.folder)))

    def practise(self) -> None:
        options = RFTOptions(**self._practice("sft", "rft"), **self.plan.rft)
        self.stages.run("rft", options.output / CARD, lambda: rft(options), self.plan.rft)
        self._grpo("grpo", self.plan.grpo)

    def train_uniform(self) -> None:
        """No tools, but as many frames as the agent saw, rounded up, each as large as its largest."""
        frames = math.ceil(read_json(self.folder / "eval" / "grpo" / REPORT)["mean_frames"])
        size = max(tool["size"] for tool in self.plan.env["tools"].values())
        overview, prompt = {"frames": frames, "size": size}, PROMPT_WITHOUT_TOOLS
        env = {"tools": {}, "max_steps": 0, "max_turn_tokens": 8, "overview": overview, "system_prompt": prompt}

        def work() -> None:
            environment, episodes = Environment(load_settings(env)), self.data / "uniform.jsonl"
            tasks = [*read_tasks(self.demonstrated / "train.jsonl"), *read_tasks(self.answers_only)]
            write_episodes(episodes, (answer_at_once(environment, task, str(task.answer)) for task in tasks))
            self._sft(self.plan.model, episodes, self.folder / "uniform", self.plan.uniform)

        self.stages.run("uniform", self.folder / "uniform" / CARD, work, [env, self.plan.uniform])

    def train_controls(self) -> None:
        options, output = dict(self.plan.fresh), self.folder / "fresh_demonstrations"

        def work() -> None:
            if not (demonstrations := self.data / "fresh" / DEMONSTRATIONS).exists():
                self._generate(demonstrations.parent, seed=2, train=self.plan.fresh["count"], validation=0, test=0)
            options.pop("count")
            self._sft(str(self.folder / "sft"), demonstrations, output, options)

        self.stages.run(output.name, output / CARD, work, self.plan.fresh)
        for name, changes in self.plan.ablations.items():
            self._grpo(name, {**self.plan.grpo, "validation": None, **changes})

    def test(self, row: str) -> None:
        model, output = str(self.folder / row), self.folder / "eval" / row
        options = EvalOptions(model=model, tasks=self.data / "test.jsonl", output=output, batch_size=64, overwrite=True)
        self.stages.run(f"test {row}", output / REPORT, lambda: evaluate(options))

    def _generate(self, output: Path, **changes: Any) -> None:
        generate(GenerateOptions(output=output, env=self.plan.env, overwrite=True, **(self.plan.generate | changes)))

    def _sft(self, model: str, demonstrations: Path, output: Path, section: Section, **more: Any) -> None:
        sft(SFTOptions(model=model, demonstrations=demonstrations, output=output, **section, **more))

    def _grpo(self, name: str, section: Section) -> None:
        options = GRPOOptions(**(self._practice("rft", name) | section), pass_rates=self.folder / "rft" / PASS_RATES)
        self.stages.run(name, options.output / CARD, lambda: grpo(options), section)

    def _practice(self, start: str, name: str) -> dict[str, Any]:
        paths = {"model": str(self.folder / start), "output": self.folder / name}
        return {**paths, "tasks": self.answers_only, "validation": self.validation}
