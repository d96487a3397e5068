"""Nudges, and that GRPO teaches a call with them."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import trainable

import vsrl
from vsrl.agent import Policy, roll_out
from vsrl.agent.card import calls_at_once
from vsrl.agent.rollout import Nudge
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.models import VLM, score
from vsrl.models.loading import load_unmerged
from vsrl.records import Task, write_episodes, write_tasks
from vsrl.search.proposals import likeliest_call
from vsrl.train.rl.advantages import examples_of
from vsrl.train.rl.collect import Group
from vsrl.train.rl.exploration import nudges_for

ENV = {"system_prompt": "", "tools": {"seek": {"size": 64}, "zoom": {"size": 64}}, "overview": {"frames": 0}}
ENV |= {"max_steps": 1, "max_turn_tokens": 32}
CALLS = {"seek": "Action: seek(3)", "zoom": 'Action: zoom("top left")'}


@given(st.integers(2, 32), st.floats(0, 0.99), st.integers(0, 3), st.sets(st.sampled_from(["seek", "scan", "zoom"])))
def test_nudges_are_spread_over_turns_and_tools_and_leave_one_episode_alone(size, share, turns, tools):
    setup = EnvSetup(load_settings({"tools": sorted(tools), "max_steps": turns}))
    nudges = nudges_for("group", size, share, setup, likeliest_call)
    assert nudges.keys() <= set(range(1, size)) and len({each.seed for each in nudges.values()}) == len(nudges)
    assert len({(each.turn, each.tool) for each in nudges.values()}) == min(len(nudges), turns * len(tools))
    assert len(nudges) == (min(round(share * size), size - 1) if turns and tools else 0)


@pytest.fixture
def nudged(smolvlm, task, request):
    """An episode whose first turn is nudged, and one whose nudge comes when it must answer."""
    env = ENV | {"dialect": getattr(request, "param", "compact"), "max_turn_tokens": 96}
    policy = Policy(trainable(smolvlm), EnvSetup(load_settings(env)))
    asked = task.model_copy(update={"question": "What is at the top left?"})
    return roll_out(policy, [asked] * 2, 1, [Nudge("a", turn, "zoom", likeliest_call) for turn in (0, 1)])


@pytest.mark.parametrize("nudged", ["compact", "json"], indirect=True)
def test_a_nudge_makes_a_good_call_from_the_question_unless_the_turn_must_answer(nudged):
    first, too_late = nudged
    call = first.episode.steps[0]
    assert (call.tool, call.arguments, call.error) == ("zoom", {"region": "top left"}, None)
    assert (first.nudged, too_late.nudged) == (0, None)
    assert [at for turn in first.turns for at in turn] == first.trace.targets
    assert len(first.trace.logprobs) == len(first.trace.targets)


@pytest.mark.parametrize(("advantage", "of_the_nudge"), [(1, 1), (-1, 0)])
def test_a_nudge_is_only_ever_made_likelier(nudged, advantage, of_the_nudge):
    first, other = examples_of(Group(nudged, [{}, {}]), [advantage] * 2)
    length = len(nudged[0].turns[0])
    assert set(first.advantages[:length]) == {of_the_nudge}
    assert set(first.advantages[length:] + other.advantages) == {advantage}


@pytest.fixture
def seldom_zooms(smolvlm, video, tmp_path):
    """A model that knows the format, and tasks whose evidence is too small to make out without a zoom."""
    evidence = [{"start": 0, "end": 16, "box": [0.1, 0.1, 0.35, 0.35]}]
    tasks = [Task(id=str(n), video=str(video), question="Top left?", answer="7", evidence=evidence) for n in range(4)]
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


@pytest.mark.parametrize("method", [{}, {"explore": 0.5}])
def test_grpo_teaches_a_call_that_was_seldom_made(seldom_zooms, tmp_path, method):
    """By the advantage of an episode, and by that of a turn."""
    sizes = {"num_generations": 16, "per_device_train_batch_size": 16, "max_steps": 24, "sample_steps": 0}
    options = seldom_zooms | sizes | {"rewards": ["evidence_seen"], "learning_rate": 1e-3} | method
    run = vsrl.grpo(output=tmp_path / "grpo", **options)
    zooms = [entry["calls/zoom"] for entry in run.history]
    assert zooms[0] < 0.3 and sum(zooms[-6:]) / 6 > 0.7, zooms
    assert run.history[-1]["episodes/trained"] == 384
    assert run.history[-1]["episodes/count"] == (8 if "explore" in method else 16)


@pytest.mark.parametrize(("thought", "unaided"), [("", 2), ("Thought: I will look.\n", 4)])
def test_by_default_only_a_policy_that_was_taught_to_call_at_once_is_nudged(smolvlm, task, tmp_path, thought, unaided):
    running = RunningEpisode(EnvSetup(load_settings(ENV)), task)
    for turn in (thought + CALLS["seek"], "Answer: 7"):
        running.step(turn)
    write_episodes(demonstrations := tmp_path / "demonstrations.jsonl", [running.episode()])
    write_tasks(tasks := tmp_path / "tasks.jsonl", [task])
    vsrl.sft(model=smolvlm, demonstrations=demonstrations, output=tmp_path / "sft", max_steps=1)
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "max_steps": 1, "sample_steps": 0}
    run = vsrl.grpo(model=tmp_path / "sft", tasks=tasks, output=tmp_path / "grpo", **sizes)
    assert run.history[0]["episodes/count"] == unaided and calls_at_once(str(run.output)) == (not thought)
