"""Checkpoints that appear whole or not at all."""

import shutil
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from vsrl.agent import Policy, checkpoints_in, write_card
from vsrl.support import Stopped, stopping

_DRAFTS = ".saving"
CALL_COST = 0.03  # in accuracy, or one lucky task would decide for a policy that wastes calls


def discard(checkpoint: Path) -> None:
    """Moved away first, so that a kill leaves no part of it under its name."""
    doomed = checkpoint.parent / _DRAFTS / f"old-{checkpoint.name}"
    doomed.parent.mkdir(exist_ok=True)
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(checkpoint.rename(doomed))


def best_checkpoint(run: Path, history: list[dict[str, Any]]) -> Path | None:
    """Of those that were validated. Of equals, the latest."""
    worths = {
        f"checkpoint-{entry['step']}": entry["validation/accuracy"] - CALL_COST * entry["validation/tool_calls"]
        for entry in history
        if "validation/accuracy" in entry
    }
    validated = [path for path in checkpoints_in(run) if path.name in worths]
    return max(reversed(validated), key=lambda path: worths[path.name], default=None)


class WholeCheckpoints:
    """A base for trainers. Transformers writes in place and deletes the old ones early, so it is given a draft."""

    accelerator: Any
    args: Any
    control: Any
    state: Any
    policy: Policy
    keeps_best = False
    _is_drafting = _is_save_due = _must_stop = False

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

    def _get_output_dir(self, trial: Any = None) -> str:
        return str(Path(self.args.output_dir, _DRAFTS if self._is_drafting else ""))

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        output = Path(self.args.output_dir)
        name = f"checkpoint-{self.state.global_step}"
        if self.args.should_save:
            shutil.rmtree(output / _DRAFTS, ignore_errors=True)
        self.accelerator.wait_for_everyone()
        self._is_drafting = True
        super()._save_checkpoint(model, trial)  # type: ignore[misc]
        self._is_drafting = False
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            draft = output / _DRAFTS / name
            self.save_extras(draft)
            write_card(draft, self.policy.setup.settings)
            if (output / name).exists():
                discard(output / name)
            draft.rename(output / name)
            for old in checkpoints_in(output)[: -max(self.args.save_total_limit or 0, 0)]:
                if not (self.keeps_best and old == best_checkpoint(output, self.state.log_history)):
                    discard(old)
            (output / _DRAFTS).rmdir()
        self.accelerator.wait_for_everyone()
