"""The `vsrl` command. A command's code is imported only to run it, so that help is quick."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from vsrl.support import InputError, Stopped, stopping
from vsrl.support.files import NO_ROOM, is_full
from vsrl.support.machine import cache_folder

TRY_AGAIN = 75  # the exit status EX_TEMPFAIL


class Command(NamedTuple):
    options: str  # this and the function are named within vsrl
    function: str
    positional: tuple[str, ...] = ()


SUMMARIES = {
    "learn": "Train a policy from questions and answers alone, and say whether its tools help.",
    "quickstart": "Plant questions in videos, and learn from them.",
    "generate": "Make questions that need tools, and demonstrations.",
    "demonstrate": "Play tasks yourself, or take over from a policy.",
    "import": "Turn a benchmark's own files into tasks.",
    "index": "Build the memory of each video.",
    "sft": "Train an adapter on demonstrations.",
    "rft": "Train an adapter on its own best episodes.",
    "grpo": "Train an adapter on rewards.",
    "eval": "Measure a model on tasks.",
    "score": "Score saved episodes, or another system's responses.",
    "compare": "Give the paired difference between two evaluations.",
    "view": "Write a page of curves, results and episodes.",
    "export": "Make a trained policy into a folder that works elsewhere.",
    "ask": "Put a question about a video to a model.",
}
_PERSON = "data_gen.teachers.person"
COMMANDS = {
    "learn": Command("pipelines.learn.options:LearnOptions", "pipelines.learn.run:learn"),
    "quickstart": Command("pipelines.quickstart.options:QuickstartOptions", "pipelines.quickstart.run:quickstart"),
    "generate": Command("data_gen:GenerateOptions", "data_gen:generate"),
    "demonstrate": Command(f"{_PERSON}.options:DemonstrateOptions", f"{_PERSON}.demonstrate:demonstrate"),
    "import": Command("importers.options:ImportOptions", "importers:import_tasks", ("name", "annotations")),
    "index": Command("data_gen.index:IndexOptions", "data_gen.index:index", ("videos",)),
    "sft": Command("train.options:SFTOptions", "train.sft:sft"),
    "rft": Command("train.options:RFTOptions", "train.rft:rft"),
    "grpo": Command("train.options:GRPOOptions", "train.grpo:grpo"),
    "eval": Command("eval.options:EvalOptions", "eval.evaluate:evaluate"),
    "score": Command("eval.options:ScoreOptions", "eval.score:score"),
    "compare": Command("eval.options:CompareOptions", "eval.compare:compare", ("before", "after")),
    "view": Command("viewer.options:ViewOptions", "viewer.page:view", ("runs",)),
    "export": Command("exporter.options:ExportOptions", "exporter.folder:export"),
    "ask": Command("eval.options:AskOptions", "cli.ask:ask", ("video", "question")),
}
# Not a command of the installed package, because its plan is in recipes/.
REPRODUCE = Command("pipelines.reproduce.plan:Plan", "pipelines.reproduce.experiment:reproduce")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser("vsrl", description="Train a vision-language model to investigate a video.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary, add_help=False)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    run(name, COMMANDS[name], arguments[1:])


def run(name: str, command: Command, arguments: list[str]) -> None:
    parse_options = resolve_name("vsrl.cli.flags:parse_options")
    if not sys.stderr.isatty():  # bars for loading weights would flood a log file
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("vsrl")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    stopping.listen()
    try:
        kind = resolve_name(f"vsrl.{command.options}")
        options = parse_options(name, SUMMARIES.get(name, ""), kind, command.positional, arguments)
        with _explaining_a_full_disk(getattr(options, "output", None)):
            resolve_name(f"vsrl.{command.function}")(options)
    except InputError as error:
        sys.exit(f"vsrl {name}: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"vsrl {name}: {error.filename}: {error.strerror}")
    except Stopped:
        log.info("Stopped as asked. The same command goes on from here.")
        sys.exit(TRY_AGAIN)
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def _explaining_a_full_disk(output: Path | None) -> Iterator[None]:
    try:
        yield
    except (InputError, Stopped):
        raise
    except Exception as error:  # each library that writes has its own kind of error for this, and any other goes on
        full = [folder for folder in (output, cache_folder()) if folder and is_full(folder)]
        if not full and getattr(error, "errno", None) not in NO_ROOM:
            raise
        where = next(filter(None, [*full, getattr(error, "filename", None), output]), "a file cannot be written")
        cause = " ".join(f"{type(error).__name__}: {error}".split())  # kept, in case the disk is not to blame
        raise InputError(
            f"{where}: the disk is full ({cause}). What was saved is whole; make room, and run the same command again"
        ) from error
