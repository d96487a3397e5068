"""The stage of GRPO, which ends once validation stops improving."""

from typing import Any

from transformers import TrainerCallback

from vsrl.pipelines.learn.options import Section
from vsrl.pipelines.learn.training import Training
from vsrl.rewards.rubric import rewards_for
from vsrl.train import grpo
from vsrl.train.checkpoints import validation_values
from vsrl.train.options import GRPOOptions

# Validations in a row with no new best. A hundred questions measure a step's gain to about two points, so with one,
# a run that gains a point each time would often stop at once.
PATIENCE = 3


def reinforce(training: Training, model: str, to_beat: float | None) -> str:
    """It goes on for as long as validation improves on `to_beat`, unless the user has set its steps."""
    section = dict(training.inputs.sections["grpo"])
    values: Section = {"model": model, "tasks": str(training.data / "train.jsonl")}
    values["rewards"] = rewards_for(training.tasks)
    needed, callbacks = None, []
    if "max_steps" not in training.options.grpo:
        needed = int(section["validation_steps"])
        section["max_steps"] = needed if to_beat is None else section["max_steps"]
        callbacks = [] if to_beat is None else [StopOnPlateau(to_beat)]
    # The last checkpoint is validated with the other candidates, so a short run need not do it too.
    if to_beat is not None and not 0 < int(section["max_steps"]) <= int(section["validation_steps"]):
        values |= {"validation": str(training.data / "validation.jsonl"), "keep_best": True}
    return training.train("grpo", grpo.grpo, GRPOOptions, values | section, callbacks, needed)


class StopOnPlateau(TrainerCallback):
    def __init__(self, value_at_start: float) -> None:
        self._at_start = value_at_start

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "validation/accuracy" in logs:
            values = [self._at_start, *validation_values(state.log_history).values()]
            control.should_training_stop |= len(values) - 1 - values.index(max(values)) >= PATIENCE
