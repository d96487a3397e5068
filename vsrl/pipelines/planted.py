"""`learn` on planted questions, of which it is told no more than a user would know."""

import csv
import os
from pathlib import Path

from vsrl.data_gen import GenerateOptions, generate
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.pipelines.stages import Stages
from vsrl.records import read_tasks
from vsrl.support import replacing


def plant_questions(folder: Path, stages: Stages, plan: Section, learning: Section) -> LearnOptions:
    """The training table has a video, a question and an answer. Held-out tasks keep their family, for the report."""
    planted = folder / "planted"
    table = folder / "questions.csv"
    options = GenerateOptions(output=planted, env=learning["env"], overwrite=True, **plan)

    def work() -> None:
        generate(options)
        with replacing(table) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["video", "question", "answer"])
            for task in read_tasks(planted / "train.jsonl"):
                writer.writerow([os.path.relpath(task.video, folder.resolve()), task.question, task.answer])

    stages.run("Plant questions", table, work, options.model_dump(mode="json", exclude={"output"}))
    held_out = {split: planted / f"{split}.jsonl" for split in ("validation", "test")}
    return LearnOptions(tasks=table, output=folder, **held_out, **learning)
