"""`vsrl predict`: a table of questions, given back with the policy's answers and how sure it is of each."""

import functools
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vsrl.agent import Actor, load_actor, settings_for
from vsrl.agent.actor import describe_actor
from vsrl.agent.card import policy_in
from vsrl.agent.room import with_room_to_think
from vsrl.envs import EnvSetup
from vsrl.eval.batches import play_batches, saved_batches
from vsrl.eval.calibration import DIGITS, LEAST_ANSWERS, Calibration, calibration_from, stored_calibration
from vsrl.eval.options import PredictOptions
from vsrl.eval.questions import KEY, check_some_are_left, prepare, questions_in
from vsrl.eval.results import EPISODES, REPORT, SCORES, announce_failures, episodes_beside
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output
from vsrl.records import Episode, Stop, Task, read_episodes, write_episodes
from vsrl.records.task_files import Failures, expected_columns
from vsrl.rewards.outcome import final_answer
from vsrl.support import InputError, folder_of, read_json, read_jsonl, replacing, split_endpoint, table_digest
from vsrl.support.files import write_json, write_jsonl
from vsrl.support.progress import as_table, progress
from vsrl.support.tables import split_sheet
from vsrl.support.whole_table import Row, WholeTable, read_whole_table

COLUMNS = ("prediction", "confidence", "times")

_NO_EFFECT_ON_EPISODES = frozenset({"batch_size", "concurrency", "least_sure_first", "calibration"})

log = logging.getLogger(__name__)


def predict(options: PredictOptions) -> dict[str, Any]:
    """The report, with the table that was written as `rows`."""
    options = options.model_copy(update={"model": policy_in(options.model)})
    if options.least_sure_first and split_endpoint(options.model):
        raise InputError("least_sure_first: a model on a server gives no confidence to sort by")
    table = read_whole_table(options.tasks, expected_columns(options.columns))
    table.check_writable(options.output)
    _check_replaceable(options)
    tasks, failures = questions_in(table, options)
    settings = settings_for(options.model, options.env, options.trust_remote_code)
    setup = EnvSetup(with_room_to_think(settings, options.model))
    described = describe_actor(options.model, options.dtype)
    calibration = _calibration(options, setup, described["weights"])
    depends = dependencies(options, setup.settings, free=_NO_EFFECT_ON_EPISODES)
    depends.settings.update(described)
    folder = episodes_beside(options.output)
    output = Output(folder, "predict", [REPORT, EPISODES, SCORES], options.overwrite, depends, reuses=True)
    if not options.overwrite and (gone := _answered(output).keys() - {_key(task) for task in tasks.values()}):
        raise InputError(
            f"{options.output}: has the answers to {len(gone)} questions that are no longer in the table, or whose "
            "videos have changed; choose another --output, or pass --overwrite"
        )
    failures |= prepare(tasks, setup)
    tasks = {where: task for where, task in tasks.items() if where not in failures}
    check_some_are_left(len(tasks), failures, options.tasks)
    actor = functools.cache(lambda: load_actor(options.model, setup, options.dtype, options.concurrency))
    if options.overwrite:
        actor()  # nothing is deleted until the new work is known to be able to start

    with output:
        played = _play(list(tasks.values()), actor, options.batch_size, output)
        episodes = {where: played[_key(task)].with_task(task) for where, task in tasks.items()}
        failures |= {where: failure for where, episode in episodes.items() if (failure := _failure(episode))}
        check_some_are_left(len(table.rows) - len(failures), failures, options.tasks)
        answered = {where: episode for where, episode in episodes.items() if where not in failures}
        order = list(table.rows)
        if options.least_sure_first:
            order.sort(key=lambda where: _probability(answered[where]) or 0 if where in answered else math.inf)
        names = table.free_names(COLUMNS)
        added = {at: dict(zip(names, _cells(answered.get(at), calibration), strict=True)) for at in order}
        report = _report(table, list(answered.values()), failures, calibration)
        report |= {"output": str(options.output), "columns": names, "model": options.model, **described}
        _write_episodes(folder, [episodes[where] for where in order if where in episodes], calibration)
        _write_table(table, added, options)
        write_json(folder / REPORT, report)
        if not any(episode.failure for episode in episodes.values()):
            output.finish()
    _announce(report, options)
    return report | {"rows": list(table.records(added))}


def _calibration(options: PredictOptions, setup: EnvSetup, weights: str | None) -> Calibration | None:
    """One holds only for the policy and the environment that it was measured with."""
    if not options.calibration:
        return None if options.env is not None or weights is None else stored_calibration(options.model)
    protocol = read_json(options.calibration / REPORT).get("protocol", {})
    environment = setup.settings.model_dump(mode="json", exclude={"max_turn_tokens"})  # which `eval` may raise
    is_control = any(protocol.get(name) for name in ("no_tools", "blank_frames", "no_video"))
    if (
        protocol.get("weights") != weights
        or is_control
        or not environment.items() <= protocol.get("environment", {}).items()
    ):
        raise InputError(f"calibration: {options.calibration} is not an evaluation of this model in this environment")
    if not (calibration := calibration_from(options.calibration)):
        raise InputError(
            f"calibration: {options.calibration} needs {LEAST_ANSWERS} greedy answers of a local model, about footage "
            "that it was not trained on"
        )
    return calibration


def _key(task: Task) -> str:
    return getattr(task, KEY)


def _answered(output: Output) -> dict[str, Episode]:
    """By key: the episodes of earlier runs that did not fail, whether or not those runs were finished."""
    found = list(saved_batches(output.scratch)[0].values())
    if (output.folder / SCORES).exists() and (output.folder / EPISODES).exists():
        logprobs = {row[KEY]: row["logprob"] for _, row in read_jsonl(output.folder / SCORES)}
        for episode in read_episodes(output.folder / EPISODES):
            if _key(episode.task) in logprobs:
                found.append(episode.model_copy(update={"answer_logprob": logprobs[_key(episode.task)]}))
    return {_key(episode.task): episode for episode in found if not episode.failure}


def _play(tasks: list[Task], actor: Callable[[], Actor], batch_size: int, output: Output) -> dict[str, Episode]:
    """By key. Questions about one video go together, since they share its overview."""
    asked = {_key(x): x for x in sorted(tasks, key=lambda task: (task.video, task.start))}
    done = _answered(output)
    if left := [task.model_copy(update={"id": key}) for key, task in asked.items() if key not in done]:
        batches = play_batches(actor(), left, output.scratch, batch_size)
        with progress("Answering", len(asked), "question", initial=len(asked) - len(left)) as bar:
            for count in batches:
                bar.update(count)
    return saved_batches(output.scratch)[0] | done


def _failure(episode: Episode) -> str | None:
    too_long = "the question and the overview do not fit in the model's context"
    return too_long if episode.stop is Stop.CONTEXT else episode.failure


def _cells(episode: Episode | None, calibration: Calibration | None) -> list[Any]:
    """Of a row that failed, all are blank."""
    return [_prediction(episode), _confidence(episode, calibration), _times(episode)] if episode else [None] * 3


def _prediction(episode: Episode) -> str | None:
    """The letter of the choice that it picked, or else its own words."""
    return (final_answer(episode.task, episode) if episode.task.choices else None) or episode.answer or None


def _probability(episode: Episode) -> float | None:
    if not episode.answer:
        return 0.0
    return None if episode.answer_logprob is None else math.exp(episode.answer_logprob)


def _confidence(episode: Episode, calibration: Calibration | None) -> float | None:
    if calibration and episode.answer and episode.answer_logprob is not None:
        return calibration.confidence(episode.answer_logprob)
    probability = _probability(episode)
    return probability and round(probability, DIGITS)


def _times(episode: Episode) -> list[float]:
    """Where its calls looked, in seconds from the start of the video's file."""
    times = (time for step in episode.steps for time in (step.result or {}).get("times") or ())
    return list(dict.fromkeys(round(episode.task.start + time, 2) for time in times))


def _report(table: WholeTable, episodes: list[Episode], failures: Failures, calibration: Calibration | None) -> Row:
    confidences = [_confidence(episode, calibration) or 0 for episode in episodes]
    return {
        "total": len(table.rows),
        "answered": sum(bool(episode.answer) for episode in episodes),
        "cut_off": sum(episode.is_cut_off for episode in episodes),
        "failed": len(failures),
        "failures": {where.rpartition(", ")[2]: failures[where] for where in table.rows if where in failures},
        "calibrated": calibration is not None,
        "thresholds": [
            each.model_dump(mode="json") | {"rows": sum(confidence >= each.confidence for confidence in confidences)}
            for each in (calibration.thresholds if calibration else ())
        ],
    }


def _write_episodes(folder: Path, episodes: list[Episode], calibration: Calibration | None) -> None:
    def scores(x: Episode) -> Row:
        sureness = {"confidence": None if _failure(x) else _confidence(x, calibration), "logprob": x.answer_logprob}
        return {"id": x.task.id, KEY: _key(x.task), "answer": _prediction(x), "right": None, "rewards": {}, **sureness}

    write_episodes(folder / EPISODES, episodes)
    write_jsonl(folder / SCORES, map(scores, episodes))


def _record_of_table(output: Path) -> Path:
    """It has the digests of what was written there."""
    return episodes_beside(output) / ".vsrl" / "table.json"


def _check_replaceable(options: PredictOptions) -> None:
    """The table is there to be filled in, and once it has been, it is the user's."""
    path, record = options.output, _record_of_table(options.output)
    if path.resolve() == split_sheet(options.tasks)[0].resolve():
        raise InputError(f"{path}: is an input, and would be replaced; choose another --output")
    if path.exists() and not (
        path.is_file() and record.exists() and table_digest(path) in read_json(record)["digests"]
    ):
        why = "has been edited since it was written" if record.exists() else "was not written by this command"
        raise InputError(f"{path}: {why}, so it is not replaced; move it, or choose another --output")


def _write_table(table: WholeTable, added: dict[str, Row], options: PredictOptions) -> None:
    with replacing(options.output) as staged:
        table.write(staged, added)
        _check_replaceable(options)  # again, since the questions may have taken hours
        both = [table_digest(path) for path in (options.output, staged) if path.exists()]  # a kill may leave either
        write_json(_record_of_table(options.output), {"digests": both})


def _announce(report: Row, options: PredictOptions) -> None:
    announce_failures([f"{where}: {cause}" for where, cause in report["failures"].items()])
    if report["cut_off"]:
        log.warning(f"{report['cut_off']} replies were cut off. Raise max_turn_tokens to hear them out.")
    if report["calibrated"]:
        rows = [["confidence", "rows", "right on held-out tasks", "95% interval"]]
        for each in report["thresholds"]:
            right, interval = f"{each['right']:.0%} of {each['tasks']}", "{:.0%} to {:.0%}".format(*each["ci95"])
            rows.append([f"{each['confidence']:.2f} or more", str(each["rows"]), right, interval])
        log.info(as_table(rows))
    elif split_endpoint(options.model):
        log.warning("A model on a server gives no log-probabilities, so its answers have no confidence.")
    else:
        log.warning(
            "The confidence is not calibrated. It is the probability that the policy gave its answer, which ranks the "
            "rows but is not the share that is right. To calibrate it, give an evaluation as --calibration."
        )
    failed = f", and {report['failed']} failed" if report["failed"] else ""
    log.info(f"Answered {report['answered']} of {report['total']} rows{failed}.")
    log.info(f"Wrote {options.output}, with the new columns {', '.join(report['columns'])}.")
    videos = (options.videos or folder_of(options.tasks)).resolve()
    if videos != options.output.parent.resolve():
        log.info(f"To train on it, give --videos {videos}, which its paths are relative to.")
