"""Nudges, and that GRPO teaches a call with them."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import trainable

import vsrl
from vsrl.agent import Policy, roll_out
from vsrl.agent.rollout import Nudge
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.models import VLM, score
from vsrl.models.loading import load_unmerged
from vsrl.records import Task, write_tasks
from vsrl.train.rl.exploration import FLOOR, nudges_for, with_floor

ENV = {"system_prompt": "", "tools": {"seek": {"size": 64}, "zoom": {"size": 64}}, "overview": {"frames": 0}}
ENV |= {"max_steps": 1, "max_turn_tokens": 16}
CALLS = {"seek": "Action: seek(3)", "zoom": "Action: zoom(top left)"}


@given(st.integers(2, 32), st.floats(0, 0.99), st.integers(0, 3), st.lists(st.sampled_from("abc"), unique=True))
def test_nudges_are_spread_over_turns_and_tools_and_leave_one_episode_alone(size, share, turns, tools):
    nudges = nudges_for("group", size, share, tools, turns)
    assert nudges.keys() <= set(range(1, size)) and len({each.seed for each in nudges.values()}) == len(nudges)
    assert len({(each.turn, each.tool) for each in nudges.values()}) == min(len(nudges), turns * len(tools))
    assert len(nudges) == (min(round(share * size), size - 1) if turns and tools else 0)


def test_only_an_unlikely_nudged_token_that_did_badly_is_spared():
    logprobs = torch.tensor([FLOOR / 10, FLOOR / 10, FLOOR / 10, 0.5]).log()
    floored = with_floor(torch.tensor([-1.0, 1, -1, -1]), logprobs, torch.tensor([True, True, False, True]))
    assert floored.tolist() == pytest.approx([-0.1, 1, -1, -1])


@pytest.mark.parametrize("dialect", ["compact", "json"])
def test_a_nudge_begins_its_turn_unless_that_must_answer(smolvlm, task, dialect):
    policy = Policy(trainable(smolvlm), EnvSetup(load_settings(ENV | {"dialect": dialect, "max_turn_tokens": 4})))
    nudged, too_late = roll_out(policy, [task] * 2, 1, [Nudge("a", 0, "zoom"), Nudge("b", 1, "zoom")])
    begun = policy.call_label("zoom")
    assert "zoom" in policy.read(begun) and nudged.episode.steps[0].action.startswith(policy.read(begun))
    assert [nudged.trace.tokens[nudged.trace.targets[each]] for each in nudged.nudged] == begun and not too_late.nudged
    assert [at for turn in nudged.turns for at in turn] == nudged.trace.targets
    assert len(nudged.trace.logprobs) == len(nudged.trace.targets)


@pytest.fixture
def seldom_zooms(smolvlm, video, tmp_path):
    """A model that knows the format, and tasks whose evidence is too small to make out without a zoom."""
    evidence = [{"start": 0, "end": 16, "box": [0.1, 0.1, 0.35, 0.35]}]
    tasks = [Task(id=str(n), video=str(video), question="What?", answer="7", evidence=evidence) for n in range(4)]
    write_tasks(tmp_path / "tasks.jsonl", tasks)
    network, architecture = load_unmerged(smolvlm)
    for name in architecture.vision_modules:
        network.model.get_submodule(name).requires_grad_(False)
    policy = Policy(VLM(network, architecture), EnvSetup(load_settings(ENV)))
    traces = []
    for call in CALLS.values():
        running = RunningEpisode(policy.setup, tasks[0])
        running.step(call)
        running.step("Answer: 7")
        traces.append(policy.replay(running.episode()))
    optimiser = torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad], 1e-2)
    for _ in range(120):
        seeks, zooms = score(policy.vlm, network, traces).logprobs.split([len(each.targets) for each in traces])
        (-0.9 * seeks.sum() - 0.1 * zooms.sum()).backward()
        optimiser.step()
        optimiser.zero_grad()
    network.save_pretrained(tmp_path / "model")
    architecture.processor.save_pretrained(tmp_path / "model")
    return {"model": tmp_path / "model", "tasks": tmp_path / "tasks.jsonl", "env": ENV}


@pytest.mark.parametrize("method", [{}, {"explore": 0.5}, {"rewards": ["no_repeats"], "likelihood": 1}])
def test_grpo_teaches_a_call_that_was_seldom_made(seldom_zooms, tmp_path, method):
    """By the advantage of an episode, of a turn, and of the process reward."""
    sizes = {"num_generations": 16, "per_device_train_batch_size": 16, "max_steps": 16, "sample_steps": 0}
    options = seldom_zooms | sizes | {"rewards": ["evidence_seen"], "learning_rate": 5e-3} | method
    run = vsrl.grpo(output=tmp_path / "grpo", **options)
    zooms = [entry["calls/zoom"] for entry in run.history]
    assert zooms[0] < 0.3 and sum(zooms[-3:]) / 3 > 0.7, zooms
    assert run.history[-1]["episodes/trained"] == 256
    assert run.history[-1]["episodes/count"] == (8 if "explore" in method else 16)
