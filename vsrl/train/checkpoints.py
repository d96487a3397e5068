"""Checkpoints that appear whole or not at all."""

from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from vsrl.agent import Policy, checkpoints_in, write_card
from vsrl.agent.card import Footage
from vsrl.jobs.output import Output
from vsrl.rewards.cost import after_calls
from vsrl.support import Stopped, stopping


def validation_values(history: list[dict[str, Any]]) -> dict[str, float]:
    return {
        f"checkpoint-{entry['step']}": after_calls(entry["validation/accuracy"], entry["validation/tool_calls"])
        for entry in history
        if "validation/accuracy" in entry
    }


def best_checkpoint(run: Path, history: list[dict[str, Any]]) -> Path | None:
    """Of those that were validated. Of equals, the earliest."""
    values = validation_values(history)
    validated = [path for path in checkpoints_in(run) if path.name in values]
    return max(validated, key=lambda path: values[path.name], default=None)


class WholeCheckpoints:
    """A base for trainers. Transformers writes in place and deletes the old ones early, so it writes aside."""

    accelerator: Any
    args: Any
    control: Any
    state: Any
    policy: Policy
    output: Output
    footage: Footage
    calls_at_once = False  # for the card
    keeps_best = False
    _is_staging = _is_save_due = _must_stop = False

    def can_save(self) -> bool:
        """A save that is due waits until this is true."""
        return True

    def save_extras(self, checkpoint: Path) -> None:
        """Write what a resume needs beyond the trainer's own state."""

    def load_extras(self, checkpoint: Path) -> None:
        """Read what `save_extras` wrote."""

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        is_last = self.state.global_step >= self.state.max_steps
        self._must_stop = not is_last and any(gather_object([self._must_stop or stopping.is_asked()]))
        self._is_save_due |= self.control.should_save or self._must_stop
        saves = self.control.should_save = self._is_save_due and self.can_save()
        self._is_save_due &= not saves
        super()._maybe_log_save_evaluate(*args, **kwargs)  # type: ignore[misc]
        if saves and self._must_stop:
            raise Stopped

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """TRL would write a README.md over the user's. An export has a model card of its own."""

    def _get_output_dir(self, trial: Any = None) -> str:
        return str(self.output.scratch if self._is_staging else self.args.output_dir)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        self.policy.vlm.drafter.forget()  # drafts shape the passes, and so their rounding. A resumed run has none
        folder = self.output.folder
        name = f"checkpoint-{self.state.global_step}"
        if self.args.should_save:
            self.output.finish()  # of a save that was killed
        self.accelerator.wait_for_everyone()
        self._is_staging = True
        super()._save_checkpoint(model, trial)  # type: ignore[misc]
        self._is_staging = False
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            staged = self.output.scratch / name
            self.save_extras(staged)
            write_card(staged, self.policy.setup.settings, self.footage, at_once=self.calls_at_once)
            self.output.clear(folder / name)
            self.output.publish(staged, folder / name)
            for old in checkpoints_in(folder)[: -max(self.args.save_total_limit or 0, 0)]:
                if not (self.keeps_best and old == best_checkpoint(folder, self.state.log_history)):
                    self.output.clear(old)
        self.accelerator.wait_for_everyone()
