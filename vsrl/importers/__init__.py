"""`vsrl import`: benchmarks and published training data, as their publishers ship them."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from vsrl.importers import charades, egoschema, longvideobench, longvt, mlvu, mvbench, nextqa, v2p, videomme
from vsrl.importers.options import ImportOptions
from vsrl.importers.published import PublishedFiles
from vsrl.records import Task, write_episodes, write_tasks
from vsrl.support import InputError, unknown, write_json

MAX_NAMED = 5

IMPORTERS: dict[str, Callable[[PublishedFiles], Iterable[Task]]] = {
    "nextqa": nextqa.read_nextqa,
    "nextgqa": nextqa.read_nextgqa,
    "egoschema": egoschema.read,
    "videomme": videomme.read,
    "mvbench": mvbench.read,
    "longvideobench": longvideobench.read,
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
    if output.suffix.lower() != ".jsonl" or output.resolve() == options.annotations.resolve():
        raise InputError(f"{output}: the output must be a .jsonl file, other than the annotations")
    if output.exists() and not options.overwrite:
        raise InputError(f"{output} exists; choose another --output, or pass --overwrite")
    files = PublishedFiles(options)
    tasks = list(IMPORTERS[options.name](files))
    if not tasks:
        faults = "".join(f"; {kind}: {next(iter(items))}" for kind, items in files.notes.items())
        raise InputError(f"{options.annotations}: holds no usable row{faults}")

    notes = output.with_suffix(".notes.json")
    write_json(notes, {"tasks": len(tasks), "notes": {kind: list(items) for kind, items in files.notes.items()}})
    if files.demonstrations:
        write_episodes(demonstrations := output.with_suffix(".demonstrations.jsonl"), files.demonstrations)
        log.info(f"Wrote {len(files.demonstrations)} demonstrations to {demonstrations}")
    write_tasks(output, tasks)
    for kind, items in files.notes.items():
        more = f", and more in {notes}" if len(items) > MAX_NAMED else ""
        log.warning(f"{kind} ({len(items)}): {', '.join(list(items)[:MAX_NAMED])}{more}")
    log.info(f"Wrote {len(tasks)} tasks to {output}")
    return output
