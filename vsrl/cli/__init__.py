"""The `vsrl` command: it reads flags, runs a function of `vsrl.api`, and prints any error as one line."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vsrl.api.commands import COMMANDS, SUMMARIES, Command
from vsrl.cli.flags import parse_options
from vsrl.support import InputError, Stopped, stopping
from vsrl.support.files import NO_ROOM, is_full
from vsrl.support.machine import cache_folder
from vsrl.support.release import VERSION

TRY_AGAIN = 75  # the exit status EX_TEMPFAIL


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser("vsrl", description="Train a vision-language model to investigate a video.")
    parser.add_argument("--version", action="version", version=f"vsrl {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary, add_help=False)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    run(name, COMMANDS[name], arguments[1:])


def run(name: str, command: Command, arguments: list[str]) -> None:
    if not sys.stderr.isatty():  # bars for loading weights would flood a log file
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("vsrl")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    stopping.listen()
    try:
        options = parse_options(name, SUMMARIES.get(name, ""), command.options_class, command.positional, arguments)
        with _explaining_a_full_disk(getattr(options, "output", None)):
            command.run(options)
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
