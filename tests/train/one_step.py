"""One GRPO step on scripted episodes, alone or under torchrun: one_step.py OPTIONS_AS_JSON fast|plain"""

import json
import sys

from support import SCRIPTS, scripted

from vsrl.models import CachedSampler, Sampler, score_plainly
from vsrl.train import run
from vsrl.train.grpo import build_trainer
from vsrl.train.grpo_trainer import EpisodeTrainer
from vsrl.train.options import GRPOOptions

# Groups of two. In the first, the advantages are zero, so a rank begins with nothing to learn from.
ROWS = [SCRIPTS[index] for index in (1, 4, 0, 1, 2, 3, 1, 2)]


def one_step(options, path):
    class Trainer(EpisodeTrainer):
        if path == "plain":
            scorer, skips_idle_rows = staticmethod(score_plainly), False

    options = GRPOOptions(**options)
    trainer = build_trainer(options, Trainer)
    rows = ROWS[trainer.accelerator.process_index * len(ROWS) // trainer.accelerator.num_processes :]
    trainer.sampler_class = scripted(rows.__getitem__, Sampler if path == "plain" else CachedSampler)
    run.train(trainer, options, "GRPO")
    (options.output / f"curriculum-{trainer.args.process_index}.json").write_text(
        json.dumps(trainer.curriculum.state())
    )


if __name__ == "__main__":
    one_step(json.loads(sys.argv[1]), sys.argv[2])
