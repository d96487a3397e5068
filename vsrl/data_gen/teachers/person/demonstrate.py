"""`vsrl demonstrate`: offer each task to a person, and save every episode as it ends."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vsrl.data_gen.teachers.person.console import Console, usage
from vsrl.data_gen.teachers.person.handover import Handover, handover
from vsrl.data_gen.teachers.person.options import DemonstrateOptions
from vsrl.envs import EnvSetup, load_settings
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Dependencies, Output
from vsrl.memory.build import try_indexing
from vsrl.records import Episode, Task, read_episodes, read_tasks, write_episodes
from vsrl.records.matching import is_positional
from vsrl.support import EPISODE_FAILURES, InputError


def demonstrate(options: DemonstrateOptions) -> Path:
    path = options.output
    names = [glob.escape(each.name) for each in (path, path.with_suffix(".png"))]
    released: dict[str, Any] | None = {} if path.exists() else None
    _saved(options)  # any other file is refused
    depends = Dependencies(files=dependencies(options).files)
    with Output(path.parent, path.name, names, False, depends, reuses=True, released=released):
        _offer_all(options)
    return path


def _saved(options: DemonstrateOptions) -> list[Episode]:
    path = options.output
    return read_episodes(path, options.videos) if path.exists() and path.stat().st_size else []


def _offer_all(options: DemonstrateOptions) -> None:
    tasks = read_tasks(options.tasks, options.videos, columns=options.columns)
    saved = _saved(options)
    setup = _setup(options)
    if saved and load_settings(saved[0].environment) != setup.settings:
        raise InputError(f"{options.output}: was played in another environment; give its --env, or another --output")
    done = {_identity(episode.task) for episode in saved}
    left = [task for task in tasks if _identity(task) not in done]
    picture = options.output.with_suffix(".png")
    print(f"{len(left)} of {len(tasks)} tasks are left. Keep {picture} open to see the frames.\n{usage(setup)}")
    for task, help_wanted in _offered(left, setup, options):
        print(f"\nTask {task.id}. The policy {help_wanted.why}." if options.model else f"\nTask {task.id}.")
        try:
            episode = Console(setup, task, picture).play(help_wanted.turns)
        except EPISODE_FAILURES as error:
            print(f"Skipped: {error}")
            continue
        except EOFError:
            break
        if episode:
            saved.append(episode)
            write_episodes(options.output, saved)
            print("Saved.")
    print(f"\n{options.output} has {len(saved)} demonstrations.")


def _setup(options: DemonstrateOptions) -> EnvSetup:
    if not options.model:
        return EnvSetup(load_settings(options.env))
    settings_for = resolve_name("vsrl.agent:settings_for")  # it imports torch, which a person does not need
    return EnvSetup(settings_for(options.model, options.env, options.trust_remote_code))


def _offered(tasks: Sequence[Task], setup: EnvSetup, options: DemonstrateOptions) -> Iterator[tuple[Task, Handover]]:
    """One at a time, so that nobody waits for tasks that they will not get to."""
    load_actor = resolve_name("vsrl.agent:load_actor") if options.model and tasks else None
    actor = load_actor and load_actor(options.model, setup, "auto", max(options.samples, 1))
    for task in tasks:
        if failures := try_indexing(setup.indexes, setup.videos_to_index([task]), is_cached=True):
            print(f"\nTask {task.id}. Skipped: {failures[0]}")
        elif not actor:
            yield task, Handover("", [])
        elif (episode := actor.rollout([task], 0, [task.id])[0]).failure:
            print(f"\nTask {task.id}. Skipped: {episode.failure}")
        else:
            seeds = [f"{task.id} {number}" for number in range(options.samples)]
            needed = handover(episode, ()) or (
                seeds and handover(episode, actor.rollout([task] * len(seeds), 1, seeds))
            )
            if needed:
                yield task, needed
            else:
                print(f"\nTask {task.id}. The policy needs no help.")


def _identity(task: Task) -> tuple[object, ...]:
    """More than its id, since one file may collect the tasks of several tables."""
    return None if is_positional(task.id) else task.id, task.video, task.start, task.end, task.all_marks, task.text
