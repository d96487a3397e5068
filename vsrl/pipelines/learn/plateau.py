"""Ends GRPO once validation stops improving."""

from typing import Any

from transformers import TrainerCallback

from vsrl.train.checkpoints import validation_worths

# Validations in a row with no new best. A hundred questions measure a step's gain to about two points, so with one,
# a run that gains a point each time would often stop at once.
PATIENCE = 3


class StopOnPlateau(TrainerCallback):
    def __init__(self, worth_at_start: float) -> None:
        self._at_start = worth_at_start

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "validation/accuracy" in logs:
            worths = [self._at_start, *validation_worths(state.log_history).values()]
            control.should_training_stop |= len(worths) - 1 - worths.index(max(worths)) >= PATIENCE
