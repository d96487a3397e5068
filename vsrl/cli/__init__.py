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

from vsrl import stopping
from vsrl.errors import InputError, Stopped
from vsrl.files import NO_ROOM, is_full
from vsrl.machine import cache_folder

TRY_AGAIN = 75  # the exit status EX_TEMPFAIL


class Command(NamedTuple):
    summary: str
    options: str
    function: str
    positional: tuple[str, ...] = ()


COMMANDS = {
    "learn": Command(
        "Train a policy from questions and answers alone, and say whether its tools help.",
        "vsrl.pipelines.learn.options:LearnOptions",
        "vsrl.pipelines.learn.run:learn",
    ),
    "quickstart": Command(
        "Plant questions in videos, and learn from them.",
        "vsrl.pipelines.quickstart_plan:QuickstartOptions",
        "vsrl.pipelines.quickstart:quickstart",
    ),
    "generate": Command(
        "Make questions that need tools, and demonstrations.", "vsrl.data_gen:GenerateOptions", "vsrl.data_gen:generate"
    ),
    "demonstrate": Command(
        "Play tasks yourself, or take over from a policy.",
        "vsrl.data_gen.person.options:DemonstrateOptions",
        "vsrl.data_gen.person.demonstrate:demonstrate",
    ),
    "import": Command(
        "Turn a benchmark's own files into tasks.",
        "vsrl.eval.options:ImportOptions",
        "vsrl.eval.importers:import_tasks",
        ("name", "annotations"),
    ),
    "index": Command(
        "Build the memory of each video.", "vsrl.cli.index:IndexOptions", "vsrl.cli.index:index", ("videos",)
    ),
    "sft": Command("Train an adapter on demonstrations.", "vsrl.train.options:SFTOptions", "vsrl.train.sft:sft"),
    "rft": Command("Train an adapter on its own best episodes.", "vsrl.train.options:RFTOptions", "vsrl.train.rft:rft"),
    "grpo": Command("Train an adapter on rewards.", "vsrl.train.options:GRPOOptions", "vsrl.train.grpo:grpo"),
    "eval": Command("Measure a model on tasks.", "vsrl.eval.options:EvalOptions", "vsrl.eval.evaluate:evaluate"),
    "score": Command(
        "Score saved episodes, or another system's responses.",
        "vsrl.eval.options:ScoreOptions",
        "vsrl.eval.score:score",
    ),
    "compare": Command(
        "Give the paired difference between two evaluations.",
        "vsrl.eval.options:CompareOptions",
        "vsrl.eval.compare:compare",
        ("before", "after"),
    ),
    "view": Command(
        "Write a page of curves, results and episodes.",
        "vsrl.viewer.options:ViewOptions",
        "vsrl.viewer.page:view",
        ("runs",),
    ),
    "export": Command(
        "Make a trained policy into a folder that works elsewhere.",
        "vsrl.export.options:ExportOptions",
        "vsrl.export.folder:export",
    ),
    "ask": Command(
        "Put a question about a video to a model.",
        "vsrl.eval.options:AskOptions",
        "vsrl.cli.ask:ask",
        ("video", "question"),
    ),
}
# Not a command of the installed package, because its plan is in recipes/.
REPRODUCE = Command(
    "Run the experiment of docs/results.md.",
    "vsrl.pipelines.reproduce.plan:Plan",
    "vsrl.pipelines.reproduce.experiment:reproduce",
)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser("vsrl", description="Train a vision-language model to investigate a video.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary, add_help=False)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    run(name, COMMANDS[name], arguments[1:])


def run(name: str, command: Command, arguments: list[str]) -> None:
    parse_options = resolve_name("vsrl.cli.flags:parse_options")
    if not sys.stderr.isatty():  # bars for loading weights would flood a log file
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("vsrl")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [logging.StreamHandler()], False
    stopping.listen()
    try:
        options = parse_options(name, command.summary, resolve_name(command.options), command.positional, arguments)
        with _explaining_a_full_disk(getattr(options, "output", None)):
            resolve_name(command.function)(options)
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
