"""All that a run is given, read and checked before any work."""

from importlib.util import find_spec
from typing import Any

from huggingface_hub import is_offline_mode

from vsrl.agent import CARD, settings_for
from vsrl.agent.card import with_own_frames
from vsrl.agent.room import with_room_for_thoughts, with_room_to_answer
from vsrl.engines.vllm_launch import check_servable
from vsrl.envs import EnvSetup, load_settings
from vsrl.importers.demonstrations import Demonstrations
from vsrl.jobs.dependencies import dependencies
from vsrl.jobs.output import Dependencies
from vsrl.models import Lora, find_file
from vsrl.models.loading import load_outline
from vsrl.pipelines.learn import data
from vsrl.pipelines.learn.choices import Choices
from vsrl.pipelines.learn.environment import default_environment
from vsrl.pipelines.learn.options import LearnOptions
from vsrl.pipelines.learn.state import State
from vsrl.rewards.judges import DEFAULT_JUDGE, has_sentence_label
from vsrl.rewards.rubric import Rubric
from vsrl.support import InputError, validate
from vsrl.train import grpo, sft
from vsrl.train.hardware import Hardware
from vsrl.train.options import GRPOOptions, SFTOptions
from vsrl.train.run import lora_of

_FREE = frozenset({"minutes", "controls", "vllm", "dry_run", "dry_run_processes", "dry_run_gpu_gb"})  # may change


class Inputs:
    def __init__(self, options: LearnOptions) -> None:
        self.options = options
        self.search = options.searching
        self.given = data.read_tables(options)
        self.tables, self.unanswered = self.given.usable, [row.task for row in self.given.unanswered]
        given = Demonstrations(options.demonstrations, options.videos)
        find_file(options.model, "config.json")
        self.state = (None if options.overwrite else State.load(options.output)) or State()
        if is_default := options.env is None and not find_file(options.model, CARD):
            if not self.state.default_env:
                self.state.default_env = default_environment(options.model, self.tables["train"], options.thinking)
            self.given_settings = load_settings(self.state.default_env)
        else:
            self.given_settings = settings_for(options.model, options.env, options.trust_remote_code)
        if given.traces:  # the policy is to write its turns as they do
            self.given_settings = given.environment(None if is_default else self.given_settings)
            given.replay(self.given_settings)
        self.given_settings = with_own_frames(self.given_settings, options.model)
        self.demonstrations = [episode for episodes in given.episodes.values() for episode in episodes]
        tasks = [task for table in self.tables.values() for task in table]
        settings = with_room_for_thoughts(self.given_settings, options.model, self.demonstrations)
        self.setup = EnvSetup(with_room_to_answer(settings, options.model, tasks))
        if not (self.setup.tools and self.setup.settings.max_steps):
            raise InputError("env: allows no call to a tool, so there is no investigation to learn")
        self.choices = Choices(options, self.setup, Hardware.of(options.dry_run_processes, options.dry_run_gpu_gb))
        self.sections, self.processes = self.choices.sections, self.choices.hardware.processes
        self.reports_to = {name: self._check(name).report_to for name in self.sections}
        self.lora_rank = max(int(section.get("lora_r", Lora().rank)) for section in self.sections.values())
        if options.vllm and not options.is_for_other_machines:
            check_servable(options.model, options.vllm, self.lora_rank)
        may_need_judge = is_offline_mode() and not options.grpo.keys() & {"rewards", "judge"}
        if may_need_judge and any(map(has_sentence_label, self.tables["train"])):  # it loads only when GRPO starts
            find_file(DEFAULT_JUDGE, "config.json")

    @property
    def dependencies(self) -> Dependencies:
        """The tables are no part of them, since a run may go on with more rows."""
        depends = dependencies(self.options, self.given_settings, {"demonstrations": self.demonstrations}, free=_FREE)
        depends.settings["tables for"] = " and ".join(self.tables)
        return depends

    def _check(self, name: str) -> Any:
        """All that the stage would refuse of its options. Gives TRL's configuration."""
        needs_4_bits = self.sections[name].get("load_in_4bit") and not self.options.is_for_other_machines
        if needs_4_bits and not find_spec("bitsandbytes"):
            raise InputError("load_in_4bit: bitsandbytes is not installed; it comes with the extra `bitsandbytes`")
        values: dict[str, Any] = {"model": self.options.model, "output": self.options.output}
        values |= {"validation": self.options.tasks[0], "vllm": self.options.vllm, **self.sections[name]}
        if name == "grpo":
            rewarded = validate(GRPOOptions, {"tasks": self.options.tasks, **values}, name)
            if not self.options.is_for_other_machines:  # a judge would be loaded
                Rubric(rewarded.rewards, rewarded.judge)
            return grpo.checked_config(rewarded, self.setup.settings)
        values["demonstrations"] = self.options.tasks
        # vLLM plays the adapter that this stage leaves, on the unquantised model as any evaluation does.
        options = validate(SFTOptions, values | {"load_in_4bit": False}, name)
        if options.lora_target_modules:
            load_outline(options.model, lora_of(options))
        return sft.checked_config(validate(SFTOptions, values | {"vllm": None}, name))
