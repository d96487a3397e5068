"""`vsrl generate`: make batches of tasks, check and demonstrate each, and put them together."""

import logging
import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from vsrl.data_gen.batches import Batch, FilterCounts, TaskMaker
from vsrl.data_gen.filters.balance import lopsided
from vsrl.data_gen.filters.shortcuts import NO_VIDEO, OVERVIEW, known_answers, try_shortcuts
from vsrl.data_gen.finished import FinishedTask, batch_file, is_saved, load_rows, save_rows
from vsrl.data_gen.footage.asking import DUPLICATE, LOPSIDED
from vsrl.data_gen.footage.maker import PROPOSED, Footage
from vsrl.data_gen.options import SPLITS, GenerateOptions
from vsrl.data_gen.own.maker import OwnTasks
from vsrl.data_gen.planted.maker import Planted
from vsrl.data_gen.report import CONTACT_SHEET, REPORT, write_report
from vsrl.data_gen.teachers.script import FAILED, guess
from vsrl.data_gen.teachers.teacher import Teacher
from vsrl.envs import EnvSetup, load_settings
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output, released_json
from vsrl.records import Episode, write_episodes, write_tasks
from vsrl.support import InputError
from vsrl.support.progress import progress
from vsrl.support.stopping import stop_if_asked

DEMONSTRATIONS = "demonstrations.jsonl"

log = logging.getLogger(__name__)


def generate(options: GenerateOptions) -> Path:
    setup = EnvSetup(load_settings(options.env))
    maker: TaskMaker = (OwnTasks if options.tasks else Planted if options.is_planted else Footage)(options, setup)
    if options.dry_run:
        maker.dry_run()
        return options.output
    teacher = Teacher(options, setup)
    with _output_of(options, setup, maker) as output:
        batches = maker.batches()
        _finish_all(options.own(batches), output.scratch, teacher, setup, options, tries_again=True)
        (output.scratch / f"shard-{options.shard}-of-{options.shards}").touch()
        with output.alone:
            if len(list(output.scratch.glob(f"shard-*-of-{options.shards}"))) < options.shards:
                log.info(f"Shard {options.shard} is done. The last one to finish writes the tasks.")
                return options.output
            _finish_all(batches, output.scratch, teacher, setup, options)  # in case the shards saw different indexes
            videos = None if options.is_planted else options.videos
            rows = [row for batch in batches for row in load_rows(batch_file(output.scratch, batch), videos)]
            has_failures = any(row.demonstration == FAILED for row in rows)
            _write(_filter(rows, maker.filtered, options), teacher, setup, options, maker.filtered)
            if not has_failures:
                output.finish()
    return options.output


def _output_of(options: GenerateOptions, setup: EnvSetup, maker: TaskMaker) -> Output:
    names = [DEMONSTRATIONS, *(f"{split}.jsonl" for split in SPLITS), f"{REPORT}.json", f"{REPORT}.txt", CONTACT_SHEET]
    if options.is_planted:
        names += [f"videos/{split}-[0-9][0-9][0-9][0-9][0-9]*.mp4" for split in SPLITS]
    depends = dependencies(options, setup.settings, {"tasks": maker.given_tasks}, maker.videos, frozenset({"dry_run"}))
    depends.settings["sources"] = maker.recipe
    released = released_json(options.output / f"{REPORT}.json") and {}
    shard = options.shard, options.shards
    return Output(options.output, "generate", names, options.overwrite, depends, False, "", shard, released)


def _finish_all(
    batches: Sequence[Batch],
    folder: Path,
    teacher: Teacher,
    setup: EnvSetup,
    options: GenerateOptions,
    tries_again: bool = False,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (left := [batch for batch in batches if not is_saved(batch_file(folder, batch), tries_again)]):
        return
    for batch in progress("Generating", len(batches), "batch", left, len(batches) - len(left)):
        stop_if_asked()
        save_rows(batch_file(folder, batch), _finish(batch, teacher, setup, options))


def _finish(batch: Batch, teacher: Teacher, setup: EnvSetup, options: GenerateOptions) -> list[FinishedTask]:
    exercises = batch.make()
    rows = [FinishedTask(exercise.split, exercise.task, {}, None) for exercise in exercises]
    if options.checker:
        for row, replies in zip(rows, try_shortcuts(options.checker, setup, [x.task for x in rows]), strict=True):
            row.replies = replies
    demonstrations = iter(teacher.teach([exercise for exercise in exercises if exercise.split == "train"]))
    for row in rows:
        row.demonstration = next(demonstrations) if row.split == "train" else None
    return rows


def _filter(rows: list[FinishedTask], filtered: FilterCounts, options: GenerateOptions) -> list[FinishedTask]:
    """Those filters that need all the rows."""

    def without(ids: Collection[str], name: str) -> list[FinishedTask]:
        filtered.questions[name] += len(ids)
        return [row for row in rows if row.task.id not in ids]

    if options.proposals:
        filtered.questions["unusable proposals"] = options.proposals - sum(x.task.family == PROPOSED for x in rows)
    if options.is_tracked:
        firsts = {(x.task.video, x.task.start, x.task.mark, x.task.question.casefold()): x.task.id for x in rows[::-1]}
        rows = without({row.task.id for row in rows} - set(firsts.values()), DUPLICATE)
    if options.checker:
        for name in (NO_VIDEO, OVERVIEW):
            rows = without(known_answers([(x.task, x.replies[name]) for x in rows if name in x.replies]), name)
    return without(lopsided([(row.split, row.task) for row in rows]), LOPSIDED) if options.is_tracked else rows


def _write(
    rows: list[FinishedTask], teacher: Teacher, setup: EnvSetup, options: GenerateOptions, filtered: FilterCounts
) -> None:
    training = [row for row in rows if row.split == "train"]
    answers = defaultdict(list)
    for row in training:
        answers[row.task.family].append(str(row.task.answer))
    for row in training:
        rng, is_guess = teacher.rng(row.task)
        if is_guess and not options.teacher:  # drawn from all its family's answers, so it tells nothing of this one
            row.demonstration = guess(setup, row.task, rng.choice(answers[row.task.family]))
    write_report(options, rows, filtered)
    if not rows:
        raise InputError("the filters leave no task; see the report, and try more footage or other `kinds`")
    demonstrations = [row.demonstration for row in training if isinstance(row.demonstration, Episode)]
    if options.teacher and demonstrations and not any(episode.tool_calls for episode in demonstrations):
        log.warning(
            f"None of the {len(demonstrations)} demonstrations calls a tool, so they would teach a policy not to. "
            "Use a stronger --teacher, or --random-calls in its place."
        )
    random.Random(options.seed).shuffle(demonstrations)  # so that any first rows are a fair sample
    for split in SPLITS:
        tasks = [row.task for row in rows if row.split == split]
        random.Random(options.seed).shuffle(tasks)
        write_tasks(options.output / f"{split}.jsonl", tasks)
    write_episodes(options.output / DEMONSTRATIONS, demonstrations)
    log.info(f"Wrote {len(rows)} tasks and {len(demonstrations)} demonstrations to {options.output}")
