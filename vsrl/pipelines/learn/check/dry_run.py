"""Says in a few minutes whether a run is worth its time."""

import math
import time

from vsrl.data_gen.contact_sheet import draw_contact_sheet
from vsrl.data_gen.own.division import Splits, announce
from vsrl.envs import EnvSetup
from vsrl.jobs.output import Dependencies, output_file
from vsrl.models import Lora, best_device, load_for_training
from vsrl.models.loading import precision_for
from vsrl.models.vision import FEATURE_CACHE_BYTES
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.check.forecast import Forecast
from vsrl.pipelines.learn.check.labels import faults_of_labels
from vsrl.pipelines.learn.check.looks import Sample
from vsrl.pipelines.learn.inputs import Inputs
from vsrl.pipelines.learn.stages import quiet
from vsrl.pipelines.learn.state import State
from vsrl.records import Run
from vsrl.search.reader import Reader
from vsrl.support.machine import peak_memory_bytes
from vsrl.support.progress import as_table, in_words
from vsrl.video import Clip

MOST_QUESTIONS, SEARCH_MINUTES, INDEX_MINUTES = 64, 3.5, 1


def dry_run(inputs: Inputs) -> Run:
    options = inputs.options
    division = data.divide(inputs.given, options.split_by, options.model, State())
    announce(division.left_out)
    splits = data.in_training_order(division.splits, options.seed)
    data.check_enough(splits)
    sheet = options.output / "contact-sheet.png"
    with output_file(sheet, Dependencies()):
        draw_contact_sheet(splits["train"], sheet, 0)
    print("\n== Labels", *(list(faults_of_labels(inputs)) or ["No fault was found."]), sep="\n")
    print(f"See in {sheet} whether the answers fit their frames.")
    print("\n== Choices", inputs.choices.describe(), sep="\n", flush=True)
    if not options.is_for_other_machines:
        _try_out(inputs, splits)
    return Run(options.output)


def _try_out(inputs: Inputs, splits: Splits) -> None:
    options = inputs.options
    with quiet():
        unindexed, began = _unindexed_seconds(inputs.setup, splits), time.monotonic()
        ready = data.indexed(splits["train"], inputs.setup, INDEX_MINUTES)
        left = _unindexed_seconds(inputs.setup, splits)
        indexing = left * (time.monotonic() - began) / (unindexed - left) if left < unindexed else 0
        reader = Reader(options.model)
        sample = Sample(inputs.setup, splits["train"], reader, inputs.search)
        sample.search(ready[:MOST_QUESTIONS], SEARCH_MINUTES)
        print("\n== Can tools help?", *sample.findings(), sep="\n", flush=True)

        reader.unload()
        began, precision = time.monotonic(), precision_for(options.model, "auto")
        in_4_bits = bool(inputs.sections["sft"].get("load_in_4bit"))
        vlm = load_for_training(options.model, precision, best_device(), Lora(), in_4_bits=in_4_bits)
        seconds = Forecast(inputs, splits, sample, vlm).seconds(to_load=time.monotonic() - began)
    seconds = {"indexing": indexing, **seconds}
    total = sum(seconds.values())
    print("\n== Time and memory on this machine")
    print(as_table([[f"  {stage}", in_words(each)] for stage, each in seconds.items() if each]))
    memory = (peak_memory_bytes() + FEATURE_CACHE_BYTES) / 1e9
    print(f"The run needs about {math.ceil(total / 60)} minutes, and {memory:.1f} GB of memory.")
    if options.minutes and 60 * options.minutes < total:
        print(f"With --minutes {options.minutes:g}, its stages will be cut short. It can go on later with more.")


def _unindexed_seconds(setup: EnvSetup, splits: Splits) -> float:
    videos = setup.videos_to_index(task for tasks in splits.values() for task in tasks)
    return sum(Clip(str(video)).duration for video in videos if setup.indexes.problem(video))
