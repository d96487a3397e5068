"""`vsrl import`: benchmarks and published training data, as their publishers ship them."""

import glob
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from vsrl.importers import charades, egoschema, longvideobench, longvt, lvbench, mlvu, mvbench, nextqa, v2p, videomme
from vsrl.importers.options import ImportOptions
from vsrl.importers.published import PublishedFiles
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Output, released_json
from vsrl.records import Task, write_episodes, write_tasks
from vsrl.support import InputError, unknown, write_json
from vsrl.support.files import write_text

MAX_NAMED = 5

IMPORTERS: dict[str, Callable[[PublishedFiles], Iterable[Task | None]]] = {
    "nextqa": nextqa.read_nextqa,
    "nextgqa": nextqa.read_nextgqa,
    "egoschema": egoschema.read,
    "videomme": videomme.read,
    "mvbench": mvbench.read,
    "longvideobench": longvideobench.read,
    "lvbench": lvbench.read,
    "mlvu": mlvu.read,
    "charades-sta": charades.read,
    "v2p": v2p.read,
    "longvt": longvt.read,
}

log = logging.getLogger(__name__)


def import_tasks(options: ImportOptions) -> Path:
    if options.name not in IMPORTERS:
        raise InputError(f"{unknown('format', options.name, IMPORTERS)} The formats are {', '.join(IMPORTERS)}")
    output = options.output
    if output.suffix.lower() != ".jsonl":
        raise InputError(f"{output}: the output must be a .jsonl file")
    notes = output.with_suffix(".notes.json")
    stem = glob.escape(output.stem)
    names = [glob.escape(output.name), f"{stem}.notes.json", f"{stem}.demonstrations.jsonl", f"{stem}.subtitles/*.srt"]
    released = released_json(notes, "notes") and {}
    held = Output(output.parent, output.name, names, options.overwrite, dependencies(options), released=released)
    files = PublishedFiles(options)
    tasks = list(filter(None, IMPORTERS[options.name](files)))
    if not tasks:
        faults = "".join(f"; {kind}: {next(iter(items))}" for kind, items in files.notes.items())
        raise InputError(f"{options.annotations}: holds no usable row{faults}")

    with held:
        write_json(notes, {"tasks": len(tasks), "notes": {kind: list(items) for kind, items in files.notes.items()}})
        for path, text in files.subtitles.items():
            write_text(path, text)
        if files.demonstrations:
            write_episodes(demonstrations := output.with_suffix(".demonstrations.jsonl"), files.demonstrations)
            log.info(f"Wrote {len(files.demonstrations)} demonstrations to {demonstrations}")
        write_tasks(output, tasks)
    for kind, items in files.notes.items():
        more = f", and more in {notes}" if len(items) > MAX_NAMED else ""
        log.warning(f"{kind} ({len(items)}): {', '.join(list(items)[:MAX_NAMED])}{more}")
    log.info(f"Wrote {len(tasks)} tasks to {output}")
    return output
