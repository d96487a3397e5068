"""Training in a process of its own, which can kill itself at a chosen place."""

import os
import signal

from transformers import Trainer

REWARD = "def judged_answer(task, episode):\n    return len(set(episode.steps[0].action + task.id)) % 2\n"


def train(command, options, kill_in=None, at_step=None, send=signal.SIGKILL):
    def killing(self, *arguments):
        if self.state.global_step == at_step:
            os.kill(os.getpid(), send)
        return method(self, *arguments)

    if kill_in:
        method = getattr(Trainer, kill_in)
        setattr(Trainer, kill_in, killing)
    command(options)
