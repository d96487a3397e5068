"""One side of rollouts.py: sampler.py POLICY DTYPE. It answers each line of JSON, with the vsrl on its path."""

import json
import sys
import time
from pkgutil import resolve_name

import torch

import vsrl.envs
from vsrl.agent import Policy, roll_out, settings_for
from vsrl.models import Lora, best_device, choose_dtype, load_for_training
from vsrl.records import Task

is_release = hasattr(vsrl.envs, "Environment")
setup_class = resolve_name("vsrl.envs:Environment" if is_release else "vsrl.envs:EnvSetup")
stopwatch = resolve_name("vsrl.stopwatch:stopwatch" if is_release else "vsrl.support.stopwatch:stopwatch")

name, device = sys.argv[1], best_device()
dtype = choose_dtype(sys.argv[2], device)
policy = Policy(load_for_training(name, dtype, device, Lora()), setup_class(settings_for(name, None)))
stopwatch.wait_for_device = torch.cuda.synchronize if device.type == "cuda" else lambda: None
print("{}", flush=True)

for request in map(json.loads, sys.stdin):
    began = time.perf_counter()
    with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):  # as a trainer has it
        rollouts = roll_out(policy, [Task(**row) for row in request["tasks"]], request["temperature"], request["seeds"])
    step = {
        **stopwatch.take(),
        "whole": time.perf_counter() - began,
        "generated_tokens": sum(len(each.trace.targets) for each in rollouts),
        "episodes": [[step.action for step in each.episode.steps] for each in rollouts],
    }
    print(json.dumps(step), flush=True)
