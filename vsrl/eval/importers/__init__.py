"""`vsrl import`: benchmarks and published training data, as their publishers ship them."""

import logging
from collections.abc import Callable, Iterable

from vsrl.config import unknown
from vsrl.errors import InputError
from vsrl.eval.importers import charades, egoschema, longvideobench, longvt, nextqa, one_file_a_task, v2p, videomme
from vsrl.eval.importers.source import Source
from vsrl.eval.options import ImportOptions
from vsrl.files import write_json
from vsrl.records import Task, write_episodes, write_tasks

MAX_NAMED = 5

IMPORTERS: dict[str, Callable[[Source], Iterable[Task]]] = {
    "nextqa": nextqa.read_nextqa,
    "nextgqa": nextqa.read_nextgqa,
    "egoschema": egoschema.read,
    "videomme": videomme.read,
    "mvbench": one_file_a_task.read_mvbench,
    "longvideobench": longvideobench.read,
    "mlvu": one_file_a_task.read_mlvu,
    "charades-sta": charades.read,
    "v2p": v2p.read,
    "longvt": longvt.read,
}

log = logging.getLogger(__name__)


def import_tasks(options: ImportOptions) -> None:
    if options.name not in IMPORTERS:
        raise InputError(f"{unknown('format', options.name, IMPORTERS)} The formats are {', '.join(IMPORTERS)}")
    output = options.output
    if output.suffix.lower() != ".jsonl" or output.resolve() == options.annotations.resolve():
        raise InputError(f"{output}: the output must be a .jsonl file, other than the annotations")
    if output.exists() and not options.overwrite:
        raise InputError(f"{output} exists; choose another --output, or pass --overwrite")
    source = Source(options)
    tasks = list(IMPORTERS[options.name](source))
    if not tasks:
        faults = "".join(f"; {kind}: {next(iter(items))}" for kind, items in source.notes.items())
        raise InputError(f"{options.annotations}: holds no usable row{faults}")

    notes = output.with_suffix(".notes.json")
    write_json(notes, {"tasks": len(tasks), "notes": {kind: list(items) for kind, items in source.notes.items()}})
    if source.demonstrations:
        write_episodes(demonstrations := output.with_suffix(".demonstrations.jsonl"), source.demonstrations)
        log.info(f"Wrote {len(source.demonstrations)} demonstrations to {demonstrations}")
    write_tasks(output, tasks)
    for kind, items in source.notes.items():
        more = f", and more in {notes}" * (len(items) > MAX_NAMED)
        log.warning(f"{kind} ({len(items)}): {', '.join(list(items)[:MAX_NAMED])}{more}")
    log.info(f"Wrote {len(tasks)} tasks to {output}")
