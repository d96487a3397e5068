"""Run each experiment of experiments.yaml that has no file here yet, and write that file: `make results`."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PROGRAMS = {"vsrl": [sys.executable, "-m", "vsrl"], "python": [sys.executable]}
OF_A_REPORT = ("accuracy", "ci95", "total", "calls", "mean_frames", "looks_again", "exported", "episodes_trained")

Json = dict[str, Any]


def run(name: str, experiment: Json, root: Path = ROOT) -> Json:
    """Its commands go on where they stopped, so what they have cost is kept beside the runs."""
    tally = root / "runs" / "results" / f"{name}.json"
    tally.parent.mkdir(parents=True, exist_ok=True)
    cost = json.loads(tally.read_text()) if tally.exists() else {"done": 0, "minutes": 0, "peak_gb": 0}
    for command in experiment["commands"][cost["done"] :]:
        print(f"\n{name}: {command}", flush=True)
        program, *words = shlex.split(command)
        began = time.monotonic()
        try:
            _, status, usage = os.wait4(subprocess.Popen([*PROGRAMS[program], *words], cwd=root).pid, 0)
            cost["peak_gb"] = max(cost["peak_gb"], round(usage.ru_maxrss * 1024 / 1e9, 1))
            cost["done"] += not status
        finally:
            cost["minutes"] += (time.monotonic() - began) / 60
            tally.write_text(json.dumps(cost))
        if status:
            raise SystemExit(f"{name} stopped; the same command goes on with it")
    return {
        "commands": experiment["commands"],
        "commit": commit(),
        "processor": processor(),
        "minutes": round(cost["minutes"], 1),
        "peak_gb": cost["peak_gb"],
        "figures": figures_of(experiment, root),
    }


def figures_of(experiment: Json, root: Path) -> Json:
    figures = {key: json.loads((root / path).read_text()) for key, path in experiment.get("files", {}).items()}
    if "report" in experiment:
        figures["sft"] = _of_report(json.loads((root / experiment["report"]).read_text()), "family")
    if "summary" in experiment:
        reports = json.loads((root / experiment["summary"]).read_text())
        rows = experiment.get("rows") or [row for row, report in reports.items() if isinstance(report, dict)]
        figures |= {row: _of_report(reports[row], experiment.get("by", "family")) for row in rows}
        for report in (reports[row] for row in rows if reports[row].get("exported")):
            figures["commonest"] = {"accuracy": report["accuracy"] - report["gains"]["commonest"]["gain"]}
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))


def _of_report(report: Json, column: str) -> Json:
    families = report["breakdowns"].get(column, {})
    kept = {key: report[key] for key in OF_A_REPORT if report.get(key) is not None}
    return kept | {"families": {name: each["accuracy"] for name, each in families.items()}}


def commit() -> str:
    """A result is made again by deleting its file, which changes no code."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True).stdout.strip()

    changed = git("diff", "--name-only", "HEAD", "--", ":!results/*.json")
    return git("describe", "--always") + ("-dirty" if changed else "")


def processor() -> str:
    """Whether it has bf16 instructions changes both the speed and the precision."""
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    threads = os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0))
    return f"{name[1] if name else platform.machine()}, {'with' if 'bf16' in about else 'no'} bf16, threads: {threads}"


if __name__ == "__main__":
    experiments = yaml.safe_load((HERE / "experiments.yaml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all: {', '.join(experiments)}")
    names = parser.parse_args().names or list(experiments)
    if unknown := set(names) - experiments.keys():
        parser.error(f"no such experiment: {', '.join(sorted(unknown))}")
    for name in names:
        if not (path := HERE / f"{name}.json").exists():
            path.write_text(json.dumps(run(name, experiments[name]), indent=1) + "\n")
