"""One GRPO step on scripted episodes, by the fast path or the plain one."""

import json

from support import SCRIPTS, scripted

from vsrl.engines.local import engine_of
from vsrl.engines.plain import PlainEngine
from vsrl.models import score_plainly
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions
from vsrl.train.rl.trainer import EpisodeTrainer

# Groups of two. In the first, the advantages are zero, so a rank begins with nothing to learn from.
ROWS = [SCRIPTS[index] for index in (1, 4, 0, 1, 2, 3, 1, 2)]
# Plain gradient descent, so that the update is the gradient.
ONE_STEP = {
    **{"use_cpu": True, "bf16": False, "max_steps": 1, "rewards": {"accuracy": 1}, "shuffle_dataset": False},
    **{"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "activation_checkpointing": True},
    **{"num_generations": 2, "per_device_train_batch_size": 2, "gradient_accumulation_steps": 4},
    "env": {"system_prompt": "Look.", "max_turn_tokens": 30, "max_steps": 3, "overview": {"frames": 1}},
}


def one_step(options, path):
    class Trainer(EpisodeTrainer):
        if path == "plain":
            scorer, skips_idle_rows = staticmethod(score_plainly), False

        def __init__(self, *arguments):
            super().__init__(*arguments)
            rows = ROWS[self.accelerator.process_index * len(ROWS) // self.accelerator.num_processes :]
            self.engine_class = scripted(
                rows.__getitem__, PlainEngine if path == "plain" else engine_of(self.policy.vlm)
            )
            made.append(self)

    options, made = GRPOOptions(**options), []
    grpo(options, Trainer)
    [trainer] = made
    (options.output / f"curriculum-{trainer.args.process_index}.json").write_text(
        json.dumps(trainer.curriculum.state())
    )
    return trainer
