"""Where the folder of `vsrl learn` keeps what other commands need."""

from pathlib import Path

from vsrl.support import read_json

SUMMARY, EXPORT, TESTS = "summary.json", "export", "eval"


def is_run(folder: Path) -> bool:
    """Whether `learn` has worked there, even if it has not finished."""
    return (folder / ".vsrl" / "learn").is_dir() or exported_row(folder) is not None


def exported_row(run: Path) -> str | None:
    """The name of the policy that was exported, which is also that of its evaluation."""
    rows = read_json(run / SUMMARY) if (run / SUMMARY).is_file() else {}
    return next((row for row, report in rows.items() if isinstance(report, dict) and report.get("exported")), None)
