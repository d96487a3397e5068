"""Ending a run by the clock."""

import time
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback

MINUTES = "minutes"  # in the log, from which a resumed run knows what it has spent
DONE = "share_done"  # of the steps that were planned


class TimeBudget(TrainerCallback):
    """With no minutes, it does nothing. Every rank goes by the slowest one's clock, so all stop at the same step."""

    def __init__(self, minutes: float | None) -> None:
        self.minutes = minutes
        self.spent = self.share_done = 0.0
        self._began = 0.0
        self._warmup = 0  # steps, which are always finished

    @property
    def share_spent(self) -> float:
        return self.spent / self.minutes if self.minutes else 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._warmup = args.get_warmup_steps(state.max_steps)
        self.spent = max((entry.get(MINUTES, 0) for entry in state.log_history), default=0)
        self._began = time.monotonic() - 60 * self.spent

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.minutes:
            self.share_done = state.global_step / state.max_steps
            self.spent = max(gather_object([time.monotonic() - self._began])) / 60
            if self.spent >= self.minutes and state.global_step > self._warmup:
                state.max_steps = state.global_step  # so that this step is validated and saved as the last
                control.should_training_stop = control.should_log = control.should_save = True
