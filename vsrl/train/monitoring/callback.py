"""What a run shows and leaves as it goes: progress, a log, its curves and sample episodes."""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from vsrl.eval.picture import draw_episode
from vsrl.records import Episode, write_episodes
from vsrl.records.run import LOG
from vsrl.support.files import write_text
from vsrl.support.progress import progress
from vsrl.support.stopwatch import stopwatch
from vsrl.train.budget import TimeBudget
from vsrl.train.monitoring.curves import plot_curves

CURVES = "curves.png"
STAGES = ("tools", "vision", "sampling", "loss")
_PRINTED = {
    "reward": "reward {:.2f}",
    "accuracy": "right {:.0%}",
    "episodes/tool_calls": "calls {:.1f}",
    "episodes/invalid_turns": "invalid {:.0%}",
    "episodes/truncated": "truncated {:.0%}",
    "groups/no_signal": "no signal {:.0%}",
    "entropy": "entropy {:.3f}",
    "kl": "KL {:.4f}",
    "stage": "stage {:.0f}",
    "validation/accuracy": "validation {:.1%}",
}

log = logging.getLogger(__name__)


class Monitor(TrainerCallback):
    def __init__(self, title: str, budget: TimeBudget) -> None:
        self._title, self._budget = title, budget
        self._bar: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.device.type == "cuda":
            stopwatch.wait_for_device = torch.cuda.synchronize
        stopwatch.take()
        if state.is_world_process_zero:
            total, unit = (100, None) if self._budget.minutes else (state.max_steps, "step")
            self._bar = progress(self._title, total, unit, initial=self._done(state))
            # After a resume, the steps since the checkpoint are about to be taken again.
            write_text(Path(args.output_dir) / LOG, "".join(json.dumps(entry) + "\n" for entry in state.log_history))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if state.is_world_process_zero:
            with (Path(args.output_dir) / LOG).open("a") as file:
                file.write(json.dumps({**logs, "step": state.global_step}) + "\n")
            if (shown := "reward" if "reward" in logs else "loss") in logs:
                self._bar.set_postfix({shown: logs[shown]}, refresh=False)
            cells = [form.format(logs[name]) for name, form in _PRINTED.items() if logs.get(name) is not None]
            if cells and (log.level <= logging.INFO or "validation/accuracy" in logs):  # `learn` raises that level
                self._bar.write(f"step {state.global_step}: {', '.join(cells)}", sys.stderr)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._bar.update(self._done(state) - self._bar.n)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            plot_curves(state.log_history, self._title, Path(args.output_dir) / CURVES)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.on_save(args, state, control)
        if state.is_world_process_zero:
            self._bar.close()

    def _done(self, state: Any) -> int:
        """In steps or, under a time budget, in percent."""
        if not self._budget.minutes:
            return state.global_step
        return min(int(100 * max(self._budget.share_spent, state.global_step / state.max_steps)), 100)


def save_samples(args: Any, step: int, episodes: dict[str, Episode]) -> None:
    """Keep episodes as rows and as pictures, which wandb is sent too."""
    folder = Path(args.output_dir) / "samples"
    write_episodes(folder / f"step-{step}.jsonl", episodes.values())
    pictures = {name: folder / f"step-{step}-{name}.png" for name in episodes}
    for name, episode in episodes.items():
        draw_episode(episode, pictures[name])
    if "wandb" in args.report_to:
        import wandb

        wandb.log({f"samples/{name}": wandb.Image(str(path)) for name, path in pictures.items()}, commit=False)
