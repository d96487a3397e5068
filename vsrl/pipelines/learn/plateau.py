"""Ends GRPO once validation stops improving."""

from typing import Any

from transformers import TrainerCallback

from vsrl.train.checkpoints import validation_worths


class StopOnPlateau(TrainerCallback):
    def __init__(self, worth_at_start: float) -> None:
        self._at_start = worth_at_start

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "validation/accuracy" in logs:
            *before, last = self._at_start, *validation_worths(state.log_history).values()
            control.should_training_stop |= last <= max(before)
