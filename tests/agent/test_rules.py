"""The rules that make the training right, as docs/design.md numbers them."""

import dataclasses
import shutil

import gymnasium
import pytest
import torch
from support import SCRIPTS, scripted

from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.envs.running import ANSWER_NOW, NO_ROOM
from vsrl.models import load_for_inference, score
from vsrl.models.tokens import Patch, images_in
from vsrl.models.vlm import banned_tokens
from vsrl.records import Stop, read_tasks
from vsrl.video import render


@pytest.fixture(scope="module")
def vlm(model):
    return load_for_inference(model, "float32")


def roll_out_one(vlm, tasks, scripts, **settings):
    policy = Policy(vlm, EnvSetup(EnvSettings(**{"system_prompt": "Look.", "max_turn_tokens": 30, **settings})))
    return policy, roll_out(policy, tasks, engine_class=scripted(scripts.__getitem__))


@pytest.mark.parametrize("dialect", ["compact", "json"])
def test_1_a_demonstration_has_the_tokens_of_a_rollout(vlm, task, dialect):
    policy, rollouts = roll_out_one(vlm, [task] * 5, SCRIPTS, dialect=dialect)
    for rollout in rollouts:
        assert policy.replay(rollout.episode).tokens == rollout.trace.tokens
    assert ('"name": "zoom"' in policy.chat.read(vlm.architecture.ids(rollouts[0].trace.tokens))) == (dialect == "json")


def test_1_gymnasium_shows_what_a_rollout_sees(vlm, tasks_file):
    _, [rollout] = roll_out_one(vlm, read_tasks(tasks_file)[:1], [SCRIPTS[2]])
    env = gymnasium.make("vsrl/VideoQA-v0", tasks=tasks_file)
    shown = [env.reset(options={"task_id": "q1"})[0], *(env.step(turn)[0] for turn in SCRIPTS[2])]
    seen = [picture.pixels.tobytes() for picture in images_in(rollout.trace.tokens)]
    assert seen == [image.tobytes() for observation in shown for image in observation["images"]]


def test_2_only_the_policys_own_ids_carry_loss(vlm, task):
    policy, [rollout] = roll_out_one(vlm, [task], [SCRIPTS[3]])
    turns = [policy.chat.reply(turn) for turn in SCRIPTS[3]]
    assert [rollout.trace.tokens[at] for at in rollout.trace.targets] == [id for turn in turns for id in turn]
    demonstration = policy.replay(rollout.episode)  # whose first call is a bad one
    assert [demonstration.tokens[at] for at in demonstration.targets] == turns[1] + turns[2]


def test_2_ids_that_text_would_lose_are_kept(vlm, task):
    policy = Policy(vlm, EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=1)))
    [rollout] = roll_out(policy, [task], temperature=1)
    assert policy.replay(rollout.episode).tokens != rollout.trace.tokens  # random bytes are not valid UTF-8
    torch.testing.assert_close(score(vlm, vlm.network, [rollout.trace]).logprobs, torch.tensor(rollout.trace.logprobs))


def test_2_every_frame_reaches_the_loss(vlm, task):
    policy, [rollout] = roll_out_one(vlm, [task], [SCRIPTS[2]])
    before = score(vlm, vlm.network, [rollout.trace]).logprobs
    for frame in rollout.episode.frames:
        changed = rollout.episode.with_frames(lambda each, it=frame: dataclasses.replace(each, blank=each is it))
        assert (score(vlm, vlm.network, [policy.replay(changed)]).logprobs - before)[-5:].abs().max() > 1e-4


def test_3_the_answer_is_asked_for_before_the_context_ends(vlm, task):
    outcomes = set()
    for limit in range(100, 700, 23):
        script = [["Action: scan(1, 9, 6)"] * 9]
        _, [rollout] = roll_out_one(vlm, [task], script, max_context_tokens=limit, max_steps=8, max_frames=99)
        episode, tokens = rollout.episode, rollout.trace.tokens
        assert len(tokens) <= limit
        if episode.stop is Stop.CONTEXT:
            outcomes.add("no room to begin")
            continue
        assert episode.stop is Stop.BUDGET and episode.observations[-1].text.endswith(ANSWER_NOW)
        outcomes.add("withheld" if NO_ROOM in episode.observations[-1].text else "shown")
        whole = [token for frame in episode.frames for token in vlm.architecture.image_parts(render(frame))]
        assert [each for each in tokens if isinstance(each, Patch)] == [
            each for each in whole if isinstance(each, Patch)
        ]
    assert outcomes == {"no room to begin", "withheld", "shown"}


def test_3_an_unreadable_video_fails_only_its_own_episode(vlm, task, tmp_path):
    policy, _ = roll_out_one(vlm, [task], SCRIPTS)
    vanishing = shutil.copy(task.video, tmp_path / "vanishing.mp4")
    tasks = [task.model_copy(update={"video": str(path)}) for path in (vanishing, task.video, tmp_path / "missing.mp4")]
    rollouts = roll_out(
        policy, tasks, engine_class=scripted(lambda _: SCRIPTS[1]), on_step=lambda _: vanishing.unlink(missing_ok=True)
    )
    first, second, third = (rollout.episode for rollout in rollouts)
    assert (first.stop, second.stop, third.stop) == (Stop.FAILED, Stop.ANSWERED, Stop.FAILED)
    assert "vanishing.mp4" in first.failure and "missing.mp4" in third.failure


def test_8_text_yields_no_special_token(vlm, task):
    special = [id for id in banned_tokens(vlm.architecture) if id < len(vlm.architecture.tokenizer)] + [vlm.end_of_turn]
    marks = "".join(vlm.architecture.tokenizer.convert_ids_to_tokens(special))
    policy, rollouts = roll_out_one(vlm, [task, task.model_copy(update={"question": marks})], [SCRIPTS[0]] * 2)
    clean, odd = (vlm.architecture.ids(rollout.trace.tokens) for rollout in rollouts)
    assert all(clean.count(id) == odd.count(id) for id in special)
    assert marks in policy.chat.read(odd)


def test_top_k_samples_among_the_likeliest_tokens(vlm, task):
    policy = Policy(vlm, EnvSetup(EnvSettings(system_prompt="Look.", max_turn_tokens=30, max_steps=0)))
    [rollout] = roll_out(policy, [task], temperature=5, top_k=3)
    tokens, targets = rollout.trace.tokens, rollout.trace.targets
    logits = vlm.plain_logits(vlm.network, tokens, [at - 1 for at in targets])
    chosen = logits.gather(1, torch.tensor([[tokens[at]] for at in targets]))
    assert set((logits[:, vlm.vocabulary] > chosen).sum(1).tolist()) == {0, 1, 2}
