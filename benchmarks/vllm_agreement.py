"""Does a real vLLM sample the policy that vsrl trains? It plays tasks with both, and takes GRPO steps on vLLM."""

import argparse
import json
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import torch

import vsrl
from vsrl.agent import Policy, roll_out, settings_for
from vsrl.agent.rollout import play
from vsrl.engines.vllm_launch import serving
from vsrl.engines.vllm_server import Server, ServerEngine
from vsrl.envs import EnvSetup
from vsrl.models import load_for_inference, score
from vsrl.models.loading import base_of, fingerprint, is_adapter

TEMPERATURE = 1.5  # so that a policy which is sure of itself writes unlikely tokens too
LEAST_SAME = 0.95  # of greedy episodes
MOST_GAP = 0.05  # between the two log-probabilities of a token, on average


def compare(options: argparse.Namespace, url: str) -> dict:
    tasks = vsrl.read_tasks(options.tasks)[: options.limit]
    vlm = load_for_inference(options.model, options.dtype)
    policy = Policy(vlm, EnvSetup(settings_for(options.model, options.env)))
    server = Server(url, base_of(options.model), vlm.architecture, lambda: vlm)
    server.check_logprobs()
    if is_adapter(options.model):
        server.use_adapter(Path(options.model), fingerprint(options.model))
    greedy = play(policy, ServerEngine(server, 0, policy.turn_tokens), tasks)
    pairs = list(zip(greedy, roll_out(policy, tasks), strict=True))
    sampled = play(policy, ServerEngine(server, TEMPERATURE, policy.turn_tokens), tasks[: options.sampled])
    with torch.no_grad():
        ours = torch.cat([score(vlm, vlm.network, [each.trace], TEMPERATURE).logprobs.cpu() for each in sampled])
    gaps = (ours - torch.tensor([logprob for each in sampled for logprob in each.trace.logprobs])).abs()
    return {
        "tasks": len(tasks),
        "tool_calls": sum(each.episode.tool_calls for each in greedy),
        "same_greedy_episodes": sum(one.trace.tokens == other.trace.tokens for one, other in pairs),
        "same_answers": sum(one.episode.answer == other.episode.answer for one, other in pairs),
        "sampled_tokens": len(gaps),
        "mean_logprob_gap": gaps.mean().item(),
        "largest_logprob_gap": gaps.max().item(),
    }


def train(options: argparse.Namespace, url: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        sizes = {"num_generations": 4, "per_device_train_batch_size": 8, "max_steps": options.steps}
        learning = {"learning_rate": 1e-4, "temperature": TEMPERATURE, "sample_steps": 0, "allow_shared_footage": True}
        precision = {"bf16": False} if options.dtype == "float32" else {}
        given = {"model": options.model, "tasks": options.tasks, "env": options.env, **sizes, **precision}
        run = vsrl.grpo(**given, **learning, output=Path(folder, "run"), vllm_url=url)
    shown = ("step", "reward", "grad_norm", "sampling/sampling_logp_difference/mean")
    return [{name: row[name] for name in shown} for row in run.history if "loss" in row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder with an adapter, or any other local model")
    parser.add_argument("tasks")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--vllm", help="vLLM's environment")
    where.add_argument("--vllm-url")
    parser.add_argument("--env")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--limit", type=int, default=60)
    parser.add_argument("--sampled", type=int, default=16, help="tasks that are also sampled")
    parser.add_argument("--steps", type=int, default=2, help="of GRPO")
    options = parser.parse_args()
    began = time.perf_counter()
    started = serving(options.model, options.vllm, 16, options.dtype) if options.vllm else nullcontext(options.vllm_url)
    with started as url:
        result = {"seconds_to_start": round(time.perf_counter() - began), **compare(options, url)}
        print(json.dumps(result, indent=2), flush=True)
        if options.steps:
            print(json.dumps(train(options, url), indent=2))
    if result["same_greedy_episodes"] < LEAST_SAME * result["tasks"] or result["mean_logprob_gap"] > MOST_GAP:
        sys.exit("vLLM and vsrl disagree")


if __name__ == "__main__":
    main()
