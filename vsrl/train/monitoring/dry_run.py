"""`--dry-run`: check what a run is given, and say how large it is, without loading weights."""

import random
from collections.abc import Iterable
from itertools import takewhile
from statistics import fmean
from typing import Any

import numpy as np

from vsrl.agent import Prompter
from vsrl.agent.policy import Rendered
from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.models import Architecture, Trace
from vsrl.models.loading import load_outline
from vsrl.records import Episode, Frame, Task
from vsrl.support import InputError, VideoError
from vsrl.support.config import first_few
from vsrl.support.progress import progress
from vsrl.train import run
from vsrl.train.mixture import read_validation
from vsrl.train.monitoring.memory_estimate import Lengths, estimate_memory
from vsrl.train.options import GRPOOptions, RFTOptions, TrainOptions
from vsrl.train.trl_config import dtype_of, hardware_of
from vsrl.video import Clip, render_all

SAMPLE = 32
TOKENS_AROUND_A_FRAME = 12  # its time, and a share of the turn's marks


def dry_run(options: TrainOptions, args: Any, setup: EnvSetup, rows: list[Task] | list[Episode]) -> None:
    tasks = [row.task if isinstance(row, Episode) else row for row in rows]
    validation = list(read_validation(options, setup))
    _check_videos([*tasks, *validation])
    network, architecture = load_outline(options.model, run.lora_of(options))
    prompter = Prompter(architecture, setup)
    sample = random.Random(0).sample(rows, min(SAMPLE, len(rows)))
    _print_batches(options, args, len(rows))
    if episodes := [row for row in sample if isinstance(row, Episode)]:
        trained = _of_demonstrations(prompter, episodes)
        played = _of_rollouts(prompter, architecture, validation[:SAMPLE]) if validation else None
    else:
        trained = played = _of_rollouts(prompter, architecture, [row for row in sample if isinstance(row, Task)])
    hardware = hardware_of(options)
    estimate = estimate_memory(options, args, hardware, network, architecture, trained, played, len(validation))
    print(f"For {hardware}, in {dtype_of(args)}. --dry-run-gpu-gb names other GPUs.")
    print(f"Memory of one process, if all episodes are the longest: {estimate.peak / 1e9:.1f} GB at the peak.")
    for when, parts in estimate._asdict().items():
        print("".join(f"  {size / 1e9:6.2f} GB  {name}, {when}\n" for name, size in parts.items() if size), end="")
    print("ZeRO-3 divides the weights among the processes, except while sampling.")


def _check_videos(tasks: list[Task]) -> None:
    windows = dict.fromkeys((task.video, task.start) for task in tasks)
    problems = []
    for video, start in progress("Opening videos", len(windows), "video", windows):
        try:
            Clip(video, start)
        except VideoError as error:
            problems.append(str(error))
    if problems:
        raise InputError(f"{len(problems)} of the {len(windows)} videos cannot be read: {first_few(problems)}")
    print(f"Tasks: {len(tasks)}, with those of validation. All {len({task.video for task in tasks})} videos open.")


def _print_batches(options: TrainOptions, args: Any, rows: int) -> None:
    size = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    factors = (
        f"{args.per_device_train_batch_size} a pass x {args.gradient_accumulation_steps} passes "
        f"x {args.world_size} {'process' if args.world_size == 1 else 'processes'}"
    )
    if isinstance(options, RFTOptions):
        episodes = min(options.tasks_per_round or rows, rows) * options.samples
        print(f"A round samples {episodes} episodes. A step trains on {size} ({factors}).")
    elif isinstance(options, GRPOOptions):
        groups = size / args.num_generations / args.num_iterations
        print(f"A step has {size} episodes ({factors}), in groups of {args.num_generations}.", end=" ")
        print(f"Steps in an epoch: {max(int(rows / groups), 1)}.")
    else:
        print(f"A step has {size} demonstrations ({factors}). Steps in an epoch: {-(-rows // size)}.")


def _of_demonstrations(prompter: Prompter, episodes: list[Episode]) -> Lengths:
    traces = [prompter.replay(episode, _of_the_same_shapes(episode.frames)) for episode in episodes]
    tokens = [len(trace.tokens) for trace in traces]
    targets = [len(trace.targets) for trace in traces]
    print(
        f"Tokens, in a sample of {len(traces)}: {fmean(tokens):.0f} on average and {max(tokens)} at most, "
        f"of which {fmean(targets):.0f} on average carry loss. The context holds {prompter.context_tokens}."
    )
    columns = zip(*(trace.tokens for trace in traces), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    return Lengths(max(tokens), max(targets), shared, _largest_frame(prompter.setup))


def _of_rollouts(prompter: Prompter, architecture: Architecture, tasks: list[Task]) -> Lengths:
    settings = prompter.setup.settings
    openings = []
    for task in tasks:
        running = RunningEpisode(prompter.setup, task)
        if running.failure:
            raise InputError(running.failure)
        opening = running.observation
        openings.append(len(prompter.tokens_to_show(Trace(), opening, _of_the_same_shapes(opening.frames))))
    if max(openings) + prompter.turn_tokens > prompter.context_tokens:
        raise InputError(f"a prompt has {max(openings)} tokens, but the context holds {prompter.context_tokens}")
    size = 0 if settings.text_only else prompter.setup.largest_tool_frame
    frame = len(architecture.image_parts(np.zeros((size, size, 3), np.uint8))) + TOKENS_AROUND_A_FRAME if size else 0
    targets = (settings.max_steps + 1) * prompter.turn_tokens
    longest = min(max(openings) + targets + settings.max_frames * frame, prompter.context_tokens)
    print(
        f"Tokens of the prompt, in a sample of {len(tasks)}: {fmean(openings):.0f} on average and {max(openings)} at "
        f"most. An episode that spends all its budgets has about {longest}, besides the text of tools."
    )
    return Lengths(longest, min(targets, longest), max(openings), _largest_frame(prompter.setup))


def _of_the_same_shapes(frames: Iterable[Frame]) -> Rendered:
    """Tokens are counted from a frame's shape, so one is decoded for all that have its video, size and region."""
    firsts: dict[object, Frame] = {}
    like = {frame: firsts.setdefault((frame.path, frame.size, frame.region), frame) for frame in frames}
    rendered = render_all(firsts.values())
    return {frame: rendered[first] for frame, first in like.items()}


def _largest_frame(setup: EnvSetup) -> int:
    return 0 if setup.settings.text_only else max(setup.largest_tool_frame, setup.settings.overview.size)
