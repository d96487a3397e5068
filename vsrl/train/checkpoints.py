"""Checkpoints that appear whole or not at all."""

import shutil
from pathlib import Path
from typing import Any

from vsrl.agent import CARD, Policy, write_card

_DRAFTS = ".saving"


def checkpoints_in(output: Path) -> list[Path]:
    """Oldest first."""
    found = [card.parent for card in output.glob(f"checkpoint-*/{CARD}") if card.parent.name[11:].isdigit()]
    return sorted(found, key=lambda path: int(path.name[11:]))


def discard(checkpoint: Path) -> None:
    """Moved away first, so that a kill leaves no part of it under its name."""
    doomed = checkpoint.parent / _DRAFTS / f"old-{checkpoint.name}"
    doomed.parent.mkdir(exist_ok=True)
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(checkpoint.rename(doomed))


class WholeCheckpoints:
    """A base for trainers. Transformers writes in place and deletes the old ones early, so it is given a draft."""

    accelerator: Any
    args: Any
    state: Any
    policy: Policy
    _is_drafting = False

    def save_extras(self, checkpoint: Path) -> None:
        """Write what a resume needs beyond the trainer's own state."""

    def load_extras(self, checkpoint: Path) -> None:
        """Read what `save_extras` wrote."""

    def _get_output_dir(self, trial: Any = None) -> str:
        return str(Path(self.args.output_dir, _DRAFTS if self._is_drafting else ""))

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        output, name = Path(self.args.output_dir), f"checkpoint-{self.state.global_step}"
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
            write_card(draft, self.policy.environment.settings)
            if (output / name).exists():
                discard(output / name)
            draft.rename(output / name)
            for old in checkpoints_in(output)[: -max(self.args.save_total_limit or 0, 0)]:
                discard(old)
            (output / _DRAFTS).rmdir()
        self.accelerator.wait_for_everyone()
