"""`learn` on planted questions, of which it is told no more than a user would know."""

import logging
import os
from pathlib import Path

from vsrl.data_gen import GenerateOptions, generate
from vsrl.envs import load_settings
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output
from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.records import read_tasks
from vsrl.support.files import write_csv
from vsrl.video.folder import find_videos

log = logging.getLogger(__name__)


def plant_questions(folder: Path, plan: Section, learning: Section) -> LearnOptions:
    """The training table has a video, a question and an answer. Held-out tasks keep their family, for the report."""
    planted = folder / "planted"
    table = folder / "questions.csv"
    options = GenerateOptions(output=planted, env=learning["env"], overwrite=True, **plan)
    footage = (
        [str(path) for path in find_videos(options.videos) if folder not in path.parents] if options.videos else []
    )
    depends = dependencies(options, load_settings(options.env), videos=footage)
    with Output(folder, "plant", [table.name], learning.get("overwrite", False), depends, reuses=True):
        log.info("\n== Plant questions" + (": already finished" if table.exists() else ""))
        if not table.exists():
            generate(options)
            tasks = read_tasks(planted / "train.jsonl")
            rows = [(os.path.relpath(task.video, folder.resolve()), task.question, task.answer) for task in tasks]
            write_csv(table, [("video", "question", "answer"), *rows])
    held_out = {split: planted / f"{split}.jsonl" for split in ("validation", "test")}
    return LearnOptions(tasks=[table], output=folder, **held_out, **learning)
