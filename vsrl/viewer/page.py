"""`vsrl view`: the page's data, and the file that holds it together with its script and style."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from zlib import crc32

from vsrl.eval.report import good_calls
from vsrl.jobs.output import Dependencies, output_file
from vsrl.records import Episode, Frame, Observation
from vsrl.support import InputError, replacing
from vsrl.viewer.options import ViewOptions
from vsrl.viewer.pictures import encode_frames, missed_evidence
from vsrl.viewer.results import result_rows
from vsrl.viewer.runs import EpisodeSet, RunFolder, read_run, source_of

PICTURES_IN_A_BLOCK = 200  # the page parses a block only when it shows a picture of it
SCRIPTS = ("dom.js", "address.js", "charts.js", "results.js", "episode.js", "browser.js")

log = logging.getLogger(__name__)


def view(options: ViewOptions) -> Path:
    paths = list(map(source_of, options.runs))
    first = paths[0]
    output = options.output or (first / "report.html" if first.is_dir() else first.with_suffix(".html"))
    if output.suffix.lower() != ".html":
        raise InputError(f"{output}: the name of the page must end in .html")
    is_released = output.is_file() and b'<script type="application/json" id="overview">' in output.read_bytes()
    held = output_file(output, Dependencies(files=options.runs), is_released)
    runs = [read_run(path, options.videos) for path in paths]
    pictures = encode_frames([each for run in runs for each in run.sets], options.max_frames)
    own = files(__package__)
    head, tail = own.joinpath("page.html").read_text("utf-8").split("<!-- data -->")
    with held, replacing(output) as staged, staged.open("w", encoding="utf-8") as page:
        page.write(head.replace("/* style */", own.joinpath("page.css").read_text("utf-8")))
        for id, value in _blocks(runs, pictures):
            text = json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")  # so that no text ends the script
            page.write(f'<script type="application/json" id="{id}">{text}</script>\n')
        page.write(tail.replace("/* script */", "\n".join(own.joinpath(name).read_text("utf-8") for name in SCRIPTS)))
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
    return output


def _blocks(runs: list[RunFolder], pictures: dict[Frame, str]) -> Iterator[tuple[str, Any]]:
    sets = [each for run in runs for each in run.sets]
    labels = [
        {"run": number, "name": each.name, "title": each.title, "isFinal": each.is_final}
        for number, run in enumerate(runs)
        for each in run.sets
    ]
    overview = [{"name": run.name, "curves": run.curves} for run in runs]
    tools = sorted({tool for each in sets for episode in each.episodes for tool in good_calls(episode)})
    content = {"runs": overview, "sets": labels, "results": result_rows(sets), "tools": tools}
    yield "overview", content | {"picturesInABlock": PICTURES_IN_A_BLOCK}
    numbers = {frame: number for number, frame in enumerate(pictures)}
    encoded = list(pictures.values())
    for number, each in enumerate(sets):
        yield f"episodes-{number}", list(_episodes(each, numbers))
    for number, start in enumerate(range(0, len(encoded), PICTURES_IN_A_BLOCK)):
        yield f"pictures-{number}", encoded[start : start + PICTURES_IN_A_BLOCK]


def _episodes(played: EpisodeSet, numbers: dict[Frame, int]) -> Iterator[dict[str, Any]]:
    """The address names an episode by its id, so later ones of the same task are numbered."""
    counts: Counter[str] = Counter()
    for episode, scores in zip(played.episodes, played.scores, strict=True):
        counts[id := episode.task.id] += 1
        yield {"id": id if counts[id] == 1 else f"{id} ({counts[id]})", **_episode(episode, scores, numbers)}


def _episode(episode: Episode, scores: dict[str, Any], numbers: dict[Frame, int]) -> dict[str, Any]:
    def framed(frames: Sequence[Frame]) -> list[dict[str, Any]]:
        return [
            {"time": x.time, "region": x.region, "size": x.size, "blank": x.blank, "picture": numbers.get(x)}
            for x in frames
        ]

    def shown(observation: Observation | None) -> dict[str, Any]:
        return {
            "text": observation.text if observation else "",
            "frames": framed(observation.frames if observation else ()),
        }

    def spans(result: dict[str, Any]) -> list[tuple[float, float]]:
        """The times that a call looked at or, if it has none, the spans that it read."""
        segments = (each for each in result.get("segments") or () if isinstance(each, dict))
        read = [(each["start"], each["end"]) for each in segments if {"start", "end"} <= each.keys()]
        return [(time, time) for time in result.get("times") or ()] or read

    task = episode.task
    return {
        **task.model_dump(mode="json", include={"family", "evidence"}),
        "question": task.question,
        "task": crc32(ascii((Path(task.video).name, task.start, task.question, task.choices)).encode()),
        "truth": " or ".join(task.answers) or None,
        "said": episode.answer,
        "missed": framed(missed_evidence(episode)),
        "answer": scores["answer"],
        "confidence": scores.get("confidence"),
        "isSeen": episode.is_seen,
        "isCutOff": episode.is_cut_off,
        "calls": good_calls(episode),
        "outcome": _outcome(episode, scores),
        "rewards": scores["rewards"],
        **episode.model_dump(mode="json", include={"duration", "failure", "stop"}),
        "opening": shown(episode.opening),
        "steps": [
            {
                "action": x.action,
                "tool": x.tool,
                "error": x.error,
                "spans": spans(x.result or {}),
                **shown(x.observation),
            }
            for x in episode.steps
        ],
    }


def _outcome(episode: Episode, scores: dict[str, Any]) -> str:
    if episode.failure or scores["right"] is None:
        return "failed" if episode.failure else "not scored"
    return "right" if scores["right"] else "no answer" if scores["answer"] is None else "wrong"
