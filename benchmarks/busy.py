"""Seconds for a step of grpo_step.py's workload, alone and beside one process that keeps a core busy."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from threading import Semaphore

from grpo_step import Clock, measure, parse_options


def seconds_a_step(case: str, options: argparse.Namespace) -> float:
    turn = Semaphore()
    return measure("vsrl", case, options, Clock(turn, turn))["seconds"]


def in_a_new_process(case: str, options: argparse.Namespace) -> float:
    """Its caches are empty, and torch starts with the settings that importing vsrl has made."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(seconds_a_step, case, options).result()


if __name__ == "__main__":
    options = parse_options(__doc__)
    figures = {}
    for case in options.cases:
        alone = in_a_new_process(case, options)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = in_a_new_process(case, options)
            finally:
                busy.kill()
        figures[case] = {"alone": alone, "beside": beside, "slowdown": beside / alone}
        print(f"{case}: {alone:.1f} s alone, {beside:.1f} s beside a busy process, {beside / alone:.2f} times as long")
    if options.json:
        options.json.write_text(json.dumps({"cases": figures}, indent=2) + "\n")
