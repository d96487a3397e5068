"""Lists the commands. The code of one is imported only to run it, so that help is quick."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from vsrl.support import InputError, Settings, read_yaml
from vsrl.support.functions import anchor_all
from vsrl.support.machine import base_model_at


class Command(NamedTuple):
    options: str  # this and the function are named within vsrl
    function: str
    positional: tuple[str, ...] = ()
    may_be_missing: tuple[str, ...] = ()  # paths that it only writes down

    @property
    def options_class(self) -> type[Settings]:
        return resolve_name(f"vsrl.{self.options}")

    def run(self, options: Settings) -> Any:
        resolve_name("vsrl.api.inputs:check_inputs")(options, self.may_be_missing)  # which imports the records
        with base_model_at(getattr(options, "base_model", None)):
            return resolve_name(f"vsrl.{self.function}")(options)


def read_config(path: Any) -> dict[str, Any]:
    """A YAML file of a command's options, whose functions are named relative to it."""
    if path is not None and not isinstance(path, str | os.PathLike):
        raise InputError(f"config: expected the path of a YAML file, not a {type(path).__name__}")
    return anchor_all(read_yaml(Path(path)), Path(path).parent) if path else {}


SUMMARIES = {
    "learn": "Train a policy from questions and answers alone, and say whether its tools help.",
    "predict": "Answer a table of questions, and say how sure each answer is.",
    "quickstart": "Plant questions in videos, and learn from them.",
    "generate": "Make questions that need tools, and demonstrations.",
    "demonstrate": "Play tasks yourself, or take over from a policy.",
    "import": "Turn a benchmark's own files into tasks.",
    "index": "Build the memory of each video.",
    "download": "Fetch every model that a run may load, for machines with no network.",
    "sft": "Train an adapter on demonstrations.",
    "rft": "Train an adapter on its own best episodes.",
    "grpo": "Train an adapter on rewards.",
    "eval": "Measure a model on tasks.",
    "score": "Score saved episodes, or another system's responses.",
    "compare": "Give the paired difference between two evaluations, or the mean and spread of several.",
    "view": "Write a page of curves, results and episodes.",
    "export": "Make a trained policy into a folder that works elsewhere.",
    "ask": "Put a question about a video to a model.",
}
_PERSON = "data_gen.teachers.person"
COMMANDS = {
    "learn": Command("pipelines.learn.options:LearnOptions", "pipelines.learn.run:learn"),
    "predict": Command("eval.options:PredictOptions", "eval.predict:predict"),
    "quickstart": Command("pipelines.quickstart.options:QuickstartOptions", "pipelines.quickstart.run:quickstart"),
    "generate": Command("data_gen:GenerateOptions", "data_gen:generate"),
    "demonstrate": Command(f"{_PERSON}.options:DemonstrateOptions", f"{_PERSON}.demonstrate:demonstrate"),
    "import": Command(
        "importers.options:ImportOptions", "importers:import_tasks", ("name", "annotations"), ("videos",)
    ),
    "index": Command("data_gen.index:IndexOptions", "data_gen.index:index", ("videos",)),
    "download": Command("pipelines.download:DownloadOptions", "pipelines.download:download", ("models",)),
    "sft": Command("train.options:SFTOptions", "train.sft:sft"),
    "rft": Command("train.options:RFTOptions", "train.rft:rft"),
    "grpo": Command("train.options:GRPOOptions", "train.grpo:grpo"),
    "eval": Command("eval.options:EvalOptions", "eval.evaluate:evaluate"),
    "score": Command("eval.options:ScoreOptions", "eval.score:score", may_be_missing=("videos",)),
    "compare": Command("eval.options:CompareOptions", "eval.compare:compare", ("before", "after", "more")),
    "view": Command("viewer.options:ViewOptions", "viewer.page:view", ("runs",)),
    "export": Command("exporter.options:ExportOptions", "exporter.folder:export"),
    "ask": Command("eval.options:AskOptions", "cli.ask:ask", ("video", "question")),
}
