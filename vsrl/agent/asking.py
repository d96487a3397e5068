"""Putting questions to a trained policy, from Python."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from vsrl.agent.actor import load_actor
from vsrl.agent.card import settings_for
from vsrl.envs import EnvSetup, EnvSource
from vsrl.memory import build_indexes
from vsrl.records import Episode, Step, Stop, Task
from vsrl.support import InputError, Settings, validate
from vsrl.support.functions import naming_functions
from vsrl.support.machine import Dtype, base_model_at
from vsrl.support.tables import plain


class _Loading(Settings):
    model: str
    base_model: str | None
    env: EnvSource | None
    dtype: Dtype
    trust_remote_code: bool


class Agent:
    """A hub model, an adapter, an export or NAME@URL, in the environment that it was trained in."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        env: EnvSource | None = None,
        dtype: Dtype = "auto",
        trust_remote_code: bool = False,
        base_model: str | os.PathLike[str] | None = None,
    ) -> None:
        given = {"model": model, "env": env, "dtype": dtype, "trust_remote_code": trust_remote_code}
        with naming_functions(given | {"base_model": base_model}) as named:
            options = validate(_Loading, named, "vsrl.Agent")
            self._setup = EnvSetup(settings_for(options.model, options.env, options.trust_remote_code))
        with base_model_at(options.base_model):
            self._actor = load_actor(options.model, self._setup, options.dtype)

    def ask(
        self,
        video: str | os.PathLike[str],
        question: str,
        *,
        choices: Sequence[str] = (),
        temperature: float = 0,
        seed: int = 0,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> Episode:
        """The episode's `answer` is None if the policy gave none."""
        if not (isinstance(temperature, int | float) and temperature >= 0):
            raise InputError(f"temperature: must be a number, 0 or more, and not {temperature!r}")
        row = {"id": "ask", "video": plain(video), "question": question, "choices": choices}
        task = validate(Task, row, "arguments").with_paths(lambda path: str(Path(path).absolute()))
        build_indexes(self._setup.indexes, self._setup.videos_to_index([task]))
        [episode] = self._actor.rollout([task], temperature, [str(seed)], on_step=on_step)
        if episode.failure:
            raise InputError(episode.failure)
        if episode.stop is Stop.CONTEXT:
            raise InputError("the question and the overview do not fit in the model's context")
        return episode
