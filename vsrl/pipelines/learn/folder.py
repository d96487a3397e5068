"""A run's folder: what it holds, and how it is made ready for a first pass through the stages, or for another."""

import logging
import math

from vsrl.agent import CARD
from vsrl.data_gen.contact_sheet import draw_contact_sheet
from vsrl.data_gen.options import SPLITS
from vsrl.data_gen.own.division import Division, announce
from vsrl.envs import EnvSetup
from vsrl.eval.results import EPISODES, REPORT, SCORES
from vsrl.jobs.output import Output
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.pipelines.learn.stages import RECORD, quiet, timed
from vsrl.pipelines.learn.state import STATE, State, rows_of
from vsrl.pipelines.learn.summary import ROWS
from vsrl.records import Episode, read_episodes, read_tasks, write_episodes, write_tasks
from vsrl.support.files import write_text
from vsrl.train.monitoring.tracking import WANDB
from vsrl.train.run import RUN_FILES

TRAINED = ("sft", "grpo", "uniform")
FILES = ["summary.json", RECORD, STATE, WANDB, "configs/sft*.yaml", "configs/grpo.yaml", "configs/uniform.yaml"]
FILES += [f"export/{CARD}", "validation/*/*.json*", "data/round-[0-9]*.jsonl", "data/contact-sheet.png"]
FILES += [f"data/{name}.jsonl" for name in (*SPLITS, "left_out", "given", "cold_start", "uniform")]
FILES += [f"eval/{row}/*.json*" for row in ROWS]
FILES += [f"{stage}{number}/{name}" for stage in TRAINED for number in ("", "-[0-9]*") for name in RUN_FILES]
INDEXING_SHARE = 0.2  # of the minutes, at most, for the videos of training
NO_INDEX = "its video has no index yet"

log = logging.getLogger(__name__)


class Folder:
    """For the first process alone."""

    def __init__(
        self, options: LearnOptions, output: Output, setup: EnvSetup, tables: data.Tables, demonstrations: list[Episode]
    ) -> None:
        self._options, self._output, self._setup = options, output, setup
        self._tables, self._demonstrations = tables, demonstrations
        self._path, self._data = options.output, options.output / "data"

    def prepare(self, state: State) -> State:
        """An unfinished pass is finished first. A finished one is followed by another if there is more to go on."""
        minutes = self._options.minutes
        added = state.added_minutes(minutes)
        has_new_rows = state.rows != rows_of(self._tables.usable)
        if not state.rows:
            return self._begin(state.model_copy(update={"allowed": minutes}))
        if state.best is None:
            allowed = minutes if math.isinf(added) else (state.allowed or 0) + added or None
            state = state.model_copy(update={"minutes": minutes, "allowed": allowed})
            state.save(self._path)
        elif has_new_rows or added > 0:
            log.info(f"\nGoing on from the run that is there, with more {'rows' if has_new_rows else 'minutes'}.")
            following = _following(state, self._options.rounds_in(state.first_round))
            following.allowed = minutes if has_new_rows or minutes is None else added
            return self._begin(following, finished=state)
        return state

    def try_splitting(self) -> None:
        """Raises what the split would."""
        with quiet(("pipelines.learn.data", "data_gen"), logging.ERROR):
            self._split(State(allowed=self._options.minutes), None)

    def _begin(self, state: State, finished: State | None = None) -> State:
        log.info("\n== Split the questions")
        if finished:
            self._output.clear(self._path / RECORD)
        elif self._options.overwrite:
            self._output.clear()
        with timed(self._path, "Split the questions"):
            division = self._split(state, finished)
            splits = data.in_training_order(division.splits, self._options.seed)
            if finished:  # only now that the new work is known to start
                self._set_aside(finished, state.first_round - 1)
            for split, tasks in splits.items():
                write_tasks(self._data / f"{split}.jsonl", tasks)
            left_out = [x.task.model_copy(update={"table": x.table, "left_out": why}) for x, why in division.left_out]
            write_tasks(self._data / "left_out.jsonl", left_out)
            given = data.not_held_out(self._demonstrations, splits, self._options.split_by)
            write_episodes(self._data / "given.jsonl", given)
            draw_contact_sheet(splits["train"], self._data / "contact-sheet.png", 0)
            state.rows, state.minutes = rows_of(self._tables.usable), self._options.minutes
            state.save(self._path)
        return state

    def _split(self, state: State, finished: State | None) -> Division:
        options = self._options
        if finished and state.starts is None:
            files = {split: self._data / f"{split}.jsonl" for split in ("validation", "test")}
            state.recover({split: read_tasks(x, options.videos) for split, x in files.items() if x.stat().st_size})
        policy = str(self._path / "export") if finished else options.model
        division = data.divide(self._tables, options.split_by, policy, state)
        splits = data.in_training_order(division.splits, options.seed)
        limits = {"train": state.allowed and INDEXING_SHARE * state.allowed}
        ready = {id(x) for split in splits for x in data.indexed(splits[split], self._setup, limits.get(split))}
        division.left_out += [(row, NO_INDEX) for row in division.rows if id(row.task) not in ready]
        division.rows = [row for row in division.rows if id(row.task) in ready]
        announce(each for each in division.left_out if each[1] != data.NO_ANSWER)  # those were counted when read
        data.check_enough(division.splits)
        return division

    def _set_aside(self, finished: State, last_round: int) -> None:
        """The adapters of the last pass are numbered by its last round, and its policy becomes the row `earlier`."""
        for tests in (self._path / "eval", self._path / "validation"):
            if finished.best in TRAINED and (source := tests / str(finished.best) / REPORT).exists():
                write_episodes(tests / "earlier" / EPISODES, read_episodes(source.with_name(EPISODES)))
                for name in (SCORES, REPORT):
                    write_text(tests / "earlier" / name, source.with_name(name).read_text("utf-8"))
        for stage in TRAINED:
            self._output.move(self._path / stage, self._path / f"{stage}-{last_round}")
        self._output.move(self._data / "cold_start.jsonl", self._data / f"round-{last_round}.jsonl")
        self._output.clear(self._data / "uniform.jsonl")
        self._output.clear(self._path / "summary.json")


def _following(state: State, rounds: int) -> State:
    last = state.first_round + rounds - 1
    earlier = {"sft": f"sft-{last}", "grpo": f"grpo-{last}", "earlier": state.earlier}.get(str(state.best))
    has_trained_control = state.steps["uniform"] > state.earlier_steps["uniform"]
    changes = {
        "first_round": last + 1,
        "earlier": earlier,
        "earlier_uniform": f"uniform-{last}" if has_trained_control else state.earlier_uniform,
        "earlier_steps": state.steps | ({} if earlier else {"policy": 0}),
    }
    return state.model_copy(update=changes | {"best": None})
