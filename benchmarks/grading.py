"""How often the grader agrees with people, on answers that they judged.

python benchmarks/grading.py [ANSWERS] [--judge MODEL] [--no-judge] [--json FILE]

ANSWERS is a JSONL file, or a folder of them, with `question`, the list `answer`, `response` and `right` in each row.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from vsrl import Episode, Task
from vsrl.records import Observation, Stop
from vsrl.rewards import accuracy, judged_answer
from vsrl.rewards.judges import DEFAULT_JUDGE, is_right_when_judged
from vsrl.rewards.outcome import fair_accuracy
from vsrl.support.progress import as_table, progress


def as_episode(row: dict) -> Episode:
    task = Task(id="judged", video="none", question=row["question"], answer=row["answer"])
    ending = {"stop": Stop.ANSWERED, "answer": row["response"]}
    return Episode(task=task, environment={}, max_steps=0, opening=Observation(), steps=(), **ending)


def agreement(verdicts: list[bool], by_people: list[bool]) -> dict[str, float]:
    pairs = list(zip(verdicts, by_people, strict=True))
    return {
        "agrees": fmean(verdict == right for verdict, right in pairs),
        "right ones accepted": fmean(verdict for verdict, right in pairs if right),
        "wrong ones accepted": fmean(verdict for verdict, right in pairs if not right),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("answers", type=Path, nargs="?", default=Path(__file__).parents[2] / "shared" / "answers")
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--no-judge", action="store_true")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()
    files = sorted(options.answers.glob("*.jsonl")) if options.answers.is_dir() else [options.answers]
    rows = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines() if line.strip()]

    graders = {"rule, as reported": fair_accuracy, "rule, as rewarded": accuracy}
    if not options.no_judge:
        graders["judge, as reported"] = lambda task, episode: is_right_when_judged(task, episode.answer, options.judge)
        graders["judge, as rewarded"] = lambda task, episode: judged_answer(task, episode, options.judge)
    episodes = list(map(as_episode, rows))
    figures = {}
    for name, grader in graders.items():
        verdicts = [
            bool(grader(episode.task, episode)) for episode in progress(name, len(episodes), "answer", episodes)
        ]
        figures[name] = agreement(verdicts, [row["right"] for row in rows])
    cells = [[name, *(f"{share:.1%}" for share in shares.values())] for name, shares in figures.items()]
    print(as_table([[f"{len(rows)} answers", "agrees", "right ones accepted", "wrong ones accepted"], *cells]))
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
