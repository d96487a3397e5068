"""Which split each of the user's questions goes to."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import scipy  # which imports each of its slow parts at first use

from vsrl.data_gen.own.division import PRECEDENCE, Division, Row, value_of
from vsrl.data_gen.own.division import Splits as Splits
from vsrl.data_gen.own.stretches import Starts, cut, short_of_the_test, starts_for
from vsrl.data_gen.sources import split_groups
from vsrl.support import InputError, unknown
from vsrl.video.sharing import SharedFootage, Stretch

NEED = ("train", "test", "validation")  # where there is too little for all
ENOUGH_TEST_VIDEOS = 3
NO_STRETCH = "has no time within one split's stretch of its recording; give its `evidence`"


@dataclass(frozen=True)
class Past:
    """What the splits must keep to."""

    places: Mapping[tuple[str, str], str] = field(default_factory=dict)  # the split of each row, by its name
    starts: Mapping[str, Starts] = field(default_factory=dict)  # by the digest of each recording that is split by time
    trained_on: Sequence[Stretch] = ()


def split_tasks(
    tables: Splits,
    shares: Mapping[str, int],
    column: str | None = None,
    past: Past | None = None,
    enough: Mapping[str, int] = {},
) -> Division:
    """Shares out the table `train`. Any other table is for the split of its name.

    Every row is in one split or is left out with a reason, no footage or value of `column` is in two splits, and no
    row of the `past` moves. A split that has `enough` questions gets no more footage.
    """
    past = past or Past()
    rows = _rows_of(tables, column)
    # With only one split to go to, the videos of `train` need not be compared with each other.
    may_be_held_out = [row.task.video for row in rows if row.split or len(shares) > 1]
    footage = SharedFootage(may_be_held_out, [*(row.task.video for row in rows), *(x.video for x in past.trained_on)])
    order = {row.name: number for number, row in enumerate(rows)}

    def divide(starts: Mapping[str, Starts], by_window: bool) -> Division:
        division = Division(footage, column, past.trained_on, starts)
        free = _admit_bound(division, rows, shares, past.places)
        division.admit(_dealt(division, free, by_window, shares, enough))
        division.rows.sort(key=lambda row: order[row.name])
        return division

    # By whole recordings if there are enough, or else by windows that do not overlap, or else by time.
    tries = [divide(past.starts, by_window=False)]
    if not tries[-1].serves(shares):
        tries.append(divide(past.starts, by_window=True))
    if not (tries[-1].serves(shares) or column or past.places):
        files = defaultdict(list)
        for task in tables["train"]:
            files[footage.names[task.video]].append(task)
        if len(set(map(_recordings(footage).__getitem__, files))) < len(shares):
            by_time = divide({name: starts_for(tasks, shares, enough) for name, tasks in files.items()}, True)
            if 2 * sum(reason == NO_STRETCH for _, reason in by_time.left_out) <= len(tables["train"]):
                tries.append(by_time)
    return max(tries, key=lambda division: [division.serves([split]) for split in NEED])


def _rows_of(tables: Splits, column: str | None) -> list[Row]:
    validation = short_of_the_test(tables.get("validation", []), tables.get("test", []))
    rows = [Row("train", task.model_copy(update={"held_out_from": 0.0})) for task in tables["train"]]
    rows += [Row("validation", task, "validation") for task in validation]
    rows += [Row("test", task, "test") for task in tables.get("test", [])]
    for table, task, _ in rows:
        if column and value_of(task, column) is None:
            names = [name.lower() for name, _ in task]
            cause = "is empty" if column.lower() in names else unknown("column", column, names)
            where = "" if table == "train" else f"the {table} table, "
            raise InputError(f"split_by: {where}task {task.id}: {column}: {cause}")
    return rows


def _admit_bound(
    division: Division, rows: list[Row], shares: Mapping[str, int], places: Mapping[tuple[str, str], str]
) -> list[Row]:
    """Admits the rows whose past, table, time or footage allows them only one split, and gives the others."""
    placed = []
    for row in rows:
        row = row._replace(split=places.get(row.name, row.split))
        starts = row.table == "train" and division.starts.get(division.footage.names[row.task.video])
        if not starts:
            placed.append(row)
        elif (stretch := cut(row.task, starts)) and row.split in ("", stretch[0]):
            placed.append(row._replace(split=stretch[0], task=stretch[1]))
        else:
            division.left_out.append((row, NO_STRETCH))
    division.admit([row for row in placed if row.name in places])
    division.admit([row for row in placed if row.name not in places])
    free = [row for row in placed if not row.split]
    for split in PRECEDENCE:
        shared = list(zip(free, division.shared_with(split, free), strict=True))
        # A split with a table of its own takes no other rows, so training is offered them, and has to refuse.
        division.admit([row._replace(split=split if split in shares else "train") for row, what in shared if what])
        free = [row for row, what in shared if not what]
    return free


def _dealt(
    division: Division, free: list[Row], by_window: bool, shares: Mapping[str, int], enough: Mapping[str, int]
) -> list[Row]:
    """A group joins the split that has some of it, and any other goes where the hash of its name says."""
    rows = [*division.rows, *free]
    groups, trained = _groups(division, rows, by_window)
    splits = defaultdict(set, {group: {"train"} for group in trained})
    for row in division.rows:
        splits[groups[row.name]].add(row.split)
    bound = {group: min(its) if len(its) == 1 and its <= shares.keys() else "train" for group, its in splits.items()}
    sizes = Counter(groups[row.name] for row in rows if row.table == "train")
    hashed = split_groups(sizes, shares)
    dealt = {group: bound[group] for group in sizes if group in bound}
    unbound = sorted(sizes.keys() - bound.keys(), key=lambda name: random.Random(name).random())

    questions = Counter(row.split or dealt.get(groups[row.name]) for row in rows)
    videos = Counter(dealt.values())
    for group in unbound:
        split = hashed[group]
        if questions[split] >= enough.get(split, math.inf) and (split != "test" or videos[split] >= ENOUGH_TEST_VIDEOS):
            split = "train"
        dealt[group] = split
        questions[split] += sizes[group]
        videos[split] += 1
    for need, split in enumerate(NEED):  # one that has nothing borrows
        if split in shares and not (videos[split] or division.serves([split])):
            spare = [x for x in unbound if videos[dealt[x]] > 1 or NEED.index(dealt[x]) > need]
            if group := min(spare, key=sizes.__getitem__, default=""):
                videos.update({dealt[group]: -1, split: 1})
                dealt[group] = split
    return [row._replace(split=dealt[groups[row.name]]) for row in free]


def _groups(division: Division, rows: list[Row], by_window: bool) -> tuple[dict[tuple[str, str], str], set[str]]:
    """The name of each row's group, and of those that have been trained on. Files count by their content."""
    footage = division.footage
    places = {row.name: footage.names[row.task.video] for row in rows}
    together = scipy.cluster.hierarchy.DisjointSet() if by_window else _recordings(footage)
    if by_window:
        file, start, reach = "", 0.0, 0.0
        for row in sorted(rows, key=lambda row: (places[row.name], row.task.start)):
            if places[row.name] != file or row.task.start >= reach:
                file, start, reach = places[row.name], row.task.start, 0.0
            places[row.name], reach = f"{file} from {start:g}", max(reach, row.task.end or math.inf)
    names = {row.name: value_of(row.task, division.column) or places[row.name] for row in rows}
    for name, place in places.items():
        together.add(place)
        together.add(names[name])
        together.merge(place, names[name])
    firsts = {together[name]: name for name in reversed(names.values())}  # so that rows added later rename no group
    trained = [] if by_window else [together[footage.names[stretch.video]] for stretch in division.trained_on]
    return {row: firsts[together[name]] for row, name in names.items()}, {firsts[x] for x in trained if x in firsts}


def _recordings(footage: SharedFootage) -> "scipy.cluster.hierarchy.DisjointSet":
    recordings = scipy.cluster.hierarchy.DisjointSet(footage.names.values())
    for pair in footage.related:
        recordings.merge(*pair)
    return recordings
