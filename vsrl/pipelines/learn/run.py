"""The stages of `vsrl learn` in a row, each of which is skipped once it is finished."""

import logging
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vsrl.agent import CARD
from vsrl.engines.vllm_launch import serving
from vsrl.eval.calibration import calibrate
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.eval.results import REPORT, accuracy_of
from vsrl.exporter.folder import export
from vsrl.exporter.options import ExportOptions
from vsrl.jobs.output import Output
from vsrl.models.loading import fingerprint, reusing_models
from vsrl.pipelines.learn.check.dry_run import dry_run
from vsrl.pipelines.learn.cold_start import start_cold
from vsrl.pipelines.learn.folder import FILES, Folder
from vsrl.pipelines.learn.inputs import Inputs
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.pipelines.learn.ranks import Ranks
from vsrl.pipelines.learn.reinforce import reinforce
from vsrl.pipelines.learn.stages import quiet
from vsrl.pipelines.learn.state import STATE, State, rows_of
from vsrl.pipelines.learn.summary import summarise, table, verdict
from vsrl.pipelines.learn.training import Training
from vsrl.pipelines.learn.uniform import train_control
from vsrl.records.run import Run, read_history
from vsrl.rewards.cost import after_calls
from vsrl.support import read_json, table_digest
from vsrl.train.monitoring.tracking import wandb_run

log = logging.getLogger(__name__)


def learn(options: LearnOptions) -> Run:
    if options.dry_run:
        return dry_run(Inputs(options))
    pipeline = Pipeline(options)
    run = pipeline.all_stages()
    if not pipeline.ranks.is_first:
        return run
    print(f"\n{table(run.summary)}\n\n{verdict(run.summary)}")
    if cut := pipeline.training.stages.cut_short():
        stages = ", ".join(f'"{title}" at {done:.0%}' for title, done in cut.items())
        enough = math.ceil((pipeline.state.allowed or 0) / min(cut.values()))
        print(f"\nThe clock cut some stages short: {stages}. About --minutes {enough} would let all finish.")
        print("The same command with more minutes goes on from here.")
    print(f"\nThe figures are in {run.output / 'summary.json'}, and the policy in {run.output / 'export'}.")
    return run


class Pipeline:
    state: State
    training: Training
    _vllm_url: str | None = None

    def __init__(self, options: LearnOptions) -> None:
        self.options, self.folder = options, options.output
        self.inputs = Inputs(options)
        self.ranks = Ranks()
        if not self.ranks.is_first:
            logging.getLogger("vsrl").setLevel(logging.ERROR)
        # The first process checks and clears the folder for all of them.
        shard = self.ranks.rank, self.ranks.size
        self.output = Output(self.folder, "learn", FILES[:1], False, reuses=True, shard=shard, released={})
        if self.ranks.is_first:
            depends = self.inputs.dependencies
            self.output = Output(self.folder, "learn", FILES, options.overwrite, depends, True, STATE, shard)
        self.inputs.state.check_nothing_is_gone(self.inputs.tables, self.inputs.given.unanswered, self.folder)

    def all_stages(self) -> Run:
        inputs = self.inputs
        log.info(inputs.choices.describe())
        folder = Folder(self.options, self.output, inputs.setup, inputs.given, inputs.demonstrations)
        with ExitStack() as stack:
            if self.options.overwrite:  # nothing is deleted until the new run is known to start
                self.ranks.on_first(folder.try_splitting)
            self.ranks.on_first(lambda: bool(stack.enter_context(self.output)))
            if not self.ranks.is_first:
                stack.enter_context(self.output)
            self.state = self.ranks.on_first(lambda: folder.prepare(inputs.state))
            uses_wandb = any("wandb" in services for services in inputs.reports_to.values())
            stack.enter_context(wandb_run(self.folder, uses_wandb and self.ranks.is_first))
            if self.options.vllm:
                model, rank, size = self.options.model, inputs.lora_rank, inputs.setup.largest_frame
                server = serving(model, self.options.vllm, rank, output=self.folder, frame_size=size)
                self._vllm_url = stack.enter_context(server)
            stack.enter_context(reusing_models())
            run = self._one_pass()
            if self.state.rows != rows_of(inputs.tables):  # they came while the last pass was unfinished
                self.state = self.ranks.on_first(lambda: folder.prepare(self.state))
                run = self._one_pass()
            return run

    def _one_pass(self) -> Run:
        training = self.training = Training(self.inputs, self.state, self.ranks, self._vllm_url, self.output)
        models = {"base": self.options.model}
        if self.state.earlier:
            models["earlier"] = str(self.folder / self.state.earlier)
        scores = {row: self._test_and_validate(row, model) for row, model in models.items()}
        models["sft"] = start_cold(training, models.get("earlier", models["base"]))
        scores["sft"] = self._test_and_validate("sft", models["sft"])
        models["grpo"] = reinforce(training, models["sft"], scores["sft"])
        scores["grpo"] = self._test_and_validate("grpo", models["grpo"])
        # The test has no say, and GRPO must do better than the cold start, unless there is no validation to tell.
        preferred = [row for row in ("sft", "grpo", "earlier", "base") if row in scores]
        best = "grpo" if scores["grpo"] is None else max(preferred, key=lambda row: scores[row] or 0)
        rows = [*models, *(self._test_controls(best, models[best]) if self.options.controls else ())]
        self.state, summary = self.ranks.on_first(lambda: self._finish(best, models[best], rows))
        return Run(self.folder, read_history(self.folder / "grpo"), summary)

    def _test_controls(self, best: str, model: str) -> list[str]:
        self._test("no_tools", model, no_tools=True)
        self._test("blank_frames", model, blank_frames=True)
        if self.inputs.setup.settings.text_only:  # its model may be unable to see
            return ["no_tools", "blank_frames"]
        frames = max(math.ceil(read_json(self.folder / "eval" / best / REPORT)["mean_frames"]), 1)
        self._test("uniform", train_control(self.training, frames, self.training.steps_of(best)), env=None)
        return ["no_tools", "blank_frames", "uniform"]

    def _finish(self, best: str, model: str, rows: list[str]) -> tuple[State, dict[str, Any]]:
        state, target = self.state, self.folder / "export"
        if state.exported != fingerprint(model) or not (target / CARD).exists():
            log.info("\n== Export")
            with quiet():
                export(ExportOptions(model=model, env=self.training.shared["env"], output=target, overwrite=True))
        calibrate(self.folder / "validation" / best, target)
        steps = {"policy": self.training.steps_of(best), "uniform": self.training.steps_of("uniform")}
        summary = summarise(self.folder, rows, best, steps)
        state = state.model_copy(update={"best": best, "exported": fingerprint(model), "steps": steps})
        state.save(self.folder)
        return state, summary

    def _test(self, row: str, model: str, **control: Any) -> None:
        self._evaluate(f"Evaluate: {row}", model, "test", self.folder / "eval" / row, **control)

    def _test_and_validate(self, row: str, model: str) -> float | None:
        self._test(row, model)
        if not (self.folder / "data" / "validation.jsonl").stat().st_size:
            return None
        report = self._evaluate(f"Validate: {row}", model, "validation", self.folder / "validation" / row)
        return after_calls(accuracy_of(report), report["mean_tool_calls"])

    def _evaluate(self, title: str, model: str, split: str, output: Path, **changes: Any) -> dict[str, Any]:
        tasks = self.folder / "data" / f"{split}.jsonl"
        values = self.training.shared | changes | {"vllm_url": self._vllm_url}
        options = EvalOptions(model=model, tasks=tasks, output=output, overwrite=True, **values)
        self.ranks.on_first(lambda: self._drop_if_stale(options))
        self.training.stages.run(title, output / REPORT, lambda: evaluate(options))
        report = read_json(output / REPORT)
        log.info(f"Right on {accuracy_of(report):.0%}, with {report['mean_tool_calls']:.1f} calls a question.")
        return report

    def _drop_if_stale(self, options: EvalOptions) -> None:
        """A run that goes on may have another policy in this row, or more tasks."""
        if (path := options.output / REPORT).exists():
            report = read_json(path)
            was = report["protocol"]["weights"], report["protocol"]["tasks_sha256"]
            if was != (fingerprint(options.model), table_digest(options.tasks)):
                self.output.clear(options.output)
            elif report["failed"]:
                path.unlink()  # so that those tasks are tried again
