"""The quickstart's time, stage by stage, and its score: of this checkout, and of an earlier commit."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from vsrl.support import read_json, write_json
from vsrl.support.progress import as_table

ROOT = Path(__file__).parents[1]


def start(code: Path, output: Path) -> int:
    """With one thread and an empty cache. Returns its process id."""
    output.mkdir(parents=True)
    env = os.environ | {"OMP_NUM_THREADS": "1", "VSRL_CACHE": str(output / "cache"), "PYTHONPATH": str(code)}
    command = [sys.executable, "-m", "vsrl", "quickstart", "--output", str(output / "run")]
    with (output / "log.txt").open("w") as log:
        return subprocess.Popen(command, cwd=code, env=env, stdout=log, stderr=log).pid


def finish(process: int, output: Path) -> None:
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(f"the quickstart failed; see {output / 'log.txt'}")
    write_json(output / "time.json", {"minutes": (usage.ru_utime + usage.ru_stime) / 60})


def figures(output: Path) -> dict[str, float]:
    stages = read_json(output / "run" / "stages.json")
    reports = [each for each in read_json(output / "run" / "summary.json").values() if isinstance(each, dict)]
    return {
        **{title: stage["minutes"] for title, stage in stages.items() if isinstance(stage, dict)},
        "processor minutes, in all": read_json(output / "time.json")["minutes"],
        "right, %": 100 * next(report["accuracy"] for report in reports if report.get("exported")),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", default="8d66e61", help="the earlier commit")
    parser.add_argument("--output", type=Path, default=Path("runs/quickstart-benchmark"), help="a new folder")
    options = parser.parse_args()
    outputs = [options.output.resolve() / name for name in ("before", "now")]
    if not all((each / "time.json").exists() for each in outputs):
        if options.output.exists():
            parser.error(f"{options.output}: holds an unfinished benchmark; name a new folder with --output")
        with tempfile.TemporaryDirectory() as earlier:
            archive = subprocess.run(
                ["git", "archive", options.before, "vsrl"], cwd=ROOT, check=True, capture_output=True
            )
            subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
            # Side by side, so that a slow minute of the machine falls on both.
            for process, output in zip(list(map(start, (Path(earlier), ROOT), outputs)), outputs, strict=True):
                finish(process, output)
    before, now = map(figures, outputs)
    cells = [[x, *(f"{each[x]:.2f}" if x in each else "-" for each in (before, now))] for x in before | now]
    print(as_table([["minutes", options.before, "now"], *sorted(cells, key=lambda row: row[0].islower())]))
    print(f"It takes {now['processor minutes, in all'] / before['processor minutes, in all']:.2f} of the time.")
