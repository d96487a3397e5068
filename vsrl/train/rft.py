"""`vsrl rft`: sample episodes, keep the good ones, fine-tune on them, and repeat."""

import functools
import gc
import logging
import random
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from trl import SFTConfig

from vsrl.agent import CARD, settings_for, write_card
from vsrl.agent.actor import sampler_of
from vsrl.agent.card import calls_at_once, footage_of
from vsrl.agent.room import with_room_to_answer
from vsrl.envs import EnvSetup
from vsrl.importers.demonstrations import Demonstrations
from vsrl.records import Episode, Run, Task, write_episodes
from vsrl.records.run import read_history
from vsrl.rewards.rubric import Rubric
from vsrl.support import InputError, read_json, write_json
from vsrl.support.files import copy_file
from vsrl.support.shared_disks import wait_for
from vsrl.train import run
from vsrl.train.mixture import mix_demonstrations, read_training_tasks, read_validation, unseen, without_held_out
from vsrl.train.monitoring.callback import CURVES
from vsrl.train.monitoring.dry_run import dry_run
from vsrl.train.options import RFTOptions, SFTOptions, TrainOptions
from vsrl.train.pass_rates import PASS_RATES, read_pass_rates, write_pass_rates
from vsrl.train.rejection import Selection, batch_files, sample, select_episodes
from vsrl.train.served import address_of
from vsrl.train.sft import DEFAULTS, sft
from vsrl.train.trl_config import dtype_of, trl_config

REPORT, KEPT = "report.json", "kept.jsonl"
FILES = [*run.ADAPTER_FILES, REPORT, PASS_RATES, "round-[0-9]*/samples/*.jsonl"]
FILES += [f"round-[0-9]*/{name}" for name in (REPORT, KEPT, PASS_RATES, *(f"adapter/{x}" for x in run.RUN_FILES))]
LEARNING_RATE = 2e-4

log = logging.getLogger(__name__)


class NothingKept(InputError):
    """A round has no episode to train on."""


def rft(options: RFTOptions) -> Run:
    tasks = read_training_tasks(options)
    rubric = Rubric(options.rewards, options.judge)
    settings = settings_for(options.model, options.env, options.trust_remote_code)
    setup = EnvSetup(with_room_to_answer(settings, options.model, tasks), is_training=True)
    setup.check_ready(tasks)
    unseen(read_validation(options, setup), options)  # its faults, like TRL's options, are reported before any sampling
    rows = {"tasks": tasks, "demonstrations": _demonstrations(options, setup)}
    args = trl_config(SFTConfig, options, DEFAULTS)
    output = run.output_of(options, args, setup, rows, FILES)
    if options.dry_run:
        dry_run(options, args, setup, tasks)
        return Run(options.output)
    rounds = [options.output / f"round-{number + 1}" for number in range(options.rounds)]
    model = options.model
    with address_of(options, args, setup) as url, run.holding(output, options, args):
        options = options.model_copy(update={"vllm": None, "vllm_url": url})  # each round's trainer uses it too
        for number, folder in enumerate(rounds):
            if not (folder / REPORT).exists():
                log.info(f"Round {number + 1} of {options.rounds}")
                _gather(model, _tasks_of_round(tasks, number, options, args.seed), folder, setup, rubric, options, args)
            if not (folder / "adapter" / CARD).exists():
                sft(_fine_tuning(model, folder, setup, options))
                _free_memory()
            model = str(folder / "adapter")
        if args.should_save:
            _publish(rounds, options.output)
            write_card(options.output, setup.settings, footage_of(model), at_once=calls_at_once(model))
            log.info(f"Saved the adapter to {options.output}")
    logs = enumerate((read_history(folder / "adapter") for folder in rounds), start=1)
    return Run(options.output, [{"round": number, **row} for number, rows in logs for row in rows])


def _demonstrations(options: RFTOptions, setup: EnvSetup) -> list[Episode]:
    given = Demonstrations(options.demonstrations, options.videos)
    given.replay(setup.settings)
    episodes = mix_demonstrations(given.episodes, options.demonstrations)
    return without_held_out(episodes, [*options.tasks, *options.demonstrations], options)


def _free_memory() -> None:
    """Sampling and fine-tuning each load the model, and both may not fit."""
    gc.collect()
    torch.cuda.empty_cache()


def _tasks_of_round(tasks: list[Task], number: int, options: RFTOptions, seed: int) -> list[Task]:
    count = min(options.tasks_per_round or len(tasks), len(tasks))
    order = random.Random(seed).sample(tasks, len(tasks))
    return [order[(number * count + index) % len(tasks)] for index in range(count)]


def _gather(
    model: str, tasks: list[Task], folder: Path, setup: EnvSetup, rubric: Rubric, options: RFTOptions, args: Any
) -> None:
    batches = batch_files(tasks, folder / "samples", options)
    own = dict(list(batches.items())[args.process_index :: args.world_size])
    load = functools.partial(sampler_of, model, setup, options.vllm_url, dtype_of(args), options.top_k)
    sample(load, own, f"{args.seed} {folder.name}", options)
    _free_memory()
    selections = dict(gather_object([(path, select_episodes(path, rubric, options)) for path in own]))
    if args.should_save:
        result = Selection.of_all([selections[path] for path in batches])
        report = {"k": options.samples, **result.report()}
        log.info(
            f"pass@1 {report['pass@1']:.1%}, pass@{options.samples} {report['pass@k']:.1%}. "
            f"Kept {report['kept']} of {report['episodes']} episodes ({report['yield']:.1%}). Dropped: "
            + ", ".join(f"{count} {why}" for why, count in result.dropped.most_common())
        )
        write_pass_rates(folder / PASS_RATES, result.rates)
        if result.kept:
            write_episodes(folder / KEPT, [*result.kept, *_demonstrations(options, setup)])
            write_json(folder / REPORT, report)
    has_kept, *_ = gather_object([args.should_save and (folder / REPORT).exists()])
    wait_for(folder / (REPORT if has_kept else PASS_RATES))
    if not has_kept:
        if options.skip_solved and any(rate.right == rate.samples > 1 for rate in read_pass_rates(folder / PASS_RATES)):
            raise NothingKept(f"{folder}: only tasks that are always solved have a good episode; drop --skip-solved")
        raise NothingKept(f"{folder}: no sampled episode is right and valid; start from SFT, or raise --samples")


def _fine_tuning(model: str, folder: Path, setup: EnvSetup, options: RFTOptions) -> SFTOptions:
    shared = {name: getattr(options, name) for name in TrainOptions.model_fields}
    own = {"model": model, "output": folder / "adapter", "demonstrations": folder / KEPT, "overwrite": False}
    env = setup.settings.model_dump(mode="json")
    trl = {"learning_rate": LEARNING_RATE, **(options.model_extra or {})}
    return SFTOptions.model_validate({**trl, **shared, **own, "env": env})


def _publish(rounds: list[Path], output: Path) -> None:
    """The last round's adapter and curves, each round's report, and each task's latest pass rate."""
    for file in [*(rounds[-1] / "adapter").glob("adapter_*"), rounds[-1] / "adapter" / CURVES]:
        copy_file(file, output / file.name)
    latest = {rate.id: rate for folder in rounds for rate in read_pass_rates(folder / PASS_RATES)}
    write_pass_rates(output / PASS_RATES, latest.values())
    write_json(output / REPORT, {"rounds": [read_json(folder / REPORT) for folder in rounds]})
