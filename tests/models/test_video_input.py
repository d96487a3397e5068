"""An overview that is given as video, against the model's own processor and forward pass."""

import numpy as np
import pytest
import torch

from vsrl import InputError, read_episodes, sft
from vsrl.agent import Policy, Prompter, roll_out, settings_for, write_card
from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode
from vsrl.models import Trace, load_for_inference, score
from vsrl.models.loading import load_architecture
from vsrl.models.scoring import score_plainly
from vsrl.models.tokens import images_in
from vsrl.video import render, render_all

SIZE = 160  # of the tests' video, which is then a whole number of tokens


def setup_of(frames, size=SIZE, as_video=True):
    overview = {"frames": frames, "size": size}
    values = {"system_prompt": "", "tools": {}, "max_steps": 0, "max_turn_tokens": 6, "overview": overview}
    return EnvSetup(EnvSettings(**values, frames_as_video=as_video))


def check_against_its_own_processor(vlm, task, frames, size, most_difference):
    """The task has a mark, so that a picture follows the video."""
    [rollout] = roll_out(Policy(vlm, setup_of(frames, size)), [task], 1)
    architecture, trace, opening = vlm.architecture, rollout.trace, rollout.episode.opening
    overview = opening.frames[:-1]
    content = [{"type": "video"}, {"type": "text", "text": "\n3s:"}, {"type": "image"}]
    content.append({"type": "text", "text": f"\n{opening.text}"})
    indices = [round(100 * frame.time) for frame in overview]
    inputs = architecture.processor(
        text=architecture.render([{"role": "user", "content": content}], None),
        videos=[np.stack(list(map(render, overview)))],
        video_metadata=[{"total_num_frames": indices[-1] + 1, "fps": 100, "frames_indices": indices}],
        images=[architecture.resized(images_in(trace.tokens)[-1])],
        **{"do_resize": False, "do_sample_frames": False, "cap_pixels_per_frame": False, "return_tensors": "pt"},
    )
    prompt, turn = list(trace.prompt), torch.tensor([trace.tokens[trace.targets[0] :]])
    assert inputs["input_ids"][0].tolist() == architecture.ids(prompt)
    layout = {name: value for name, value in inputs.items() if "pixel" not in name and "metadata" not in name}
    assert torch.equal(vlm.body.get_rope_index(**layout)[0][:, 0], architecture.positions(prompt, 0))

    whole = {name: value for name, value in inputs.items() if "pixel" in name or "grid" in name}
    whole["input_ids"] = torch.cat([inputs["input_ids"], turn], 1)
    whole["mm_token_type_ids"] = torch.cat([inputs["mm_token_type_ids"], torch.zeros_like(turn)], 1)
    with torch.no_grad():
        logits = vlm.network(**{name: value.to(vlm.device) for name, value in whole.items()}).logits
        chosen = torch.searchsorted(vlm.vocabulary, turn.T.to(vlm.device))
        expected = vlm.logprobs(logits[0, len(prompt) - 1 : -1], 1).gather(1, chosen)[:, 0].cpu()
        scored = [scorer(vlm, vlm.network, [trace]).logprobs.cpu() for scorer in (score, score_plainly)]
    for found in (torch.tensor(trace.logprobs), *scored):
        assert (found - expected).abs().mean() < most_difference


def with_a_mark(task):
    return type(task)(**task.model_dump(exclude_defaults=True), mark={"time": 3, "box": [0.1, 0.1, 0.5, 0.5]})


@pytest.mark.parametrize(("name", "frames"), [("qwen3_vl", 8), ("qwen3_vl", 5), ("qwen3_5", 4)])
def test_it_has_the_ids_positions_and_log_probabilities_of_the_models_own(tiny_models, task, name, frames):
    vlm = load_for_inference(str(tiny_models / name), "float32")
    check_against_its_own_processor(vlm, with_a_mark(task), frames, SIZE, 1e-5)


def test_it_has_little_more_than_half_the_tokens(tiny_models, task):
    architecture, counts = load_architecture(str(tiny_models / "qwen3_vl")), []
    for setup in (setup_of(64, 288), setup_of(64, 288, as_video=False)):
        opening = RunningEpisode(setup, task).observation
        counts.append(len(Prompter(architecture, setup).tokens_to_show(Trace(), opening, render_all(opening.frames))))
    assert counts[0] <= 0.6 * counts[1]


def test_a_model_that_takes_no_video_says_so(tiny_models):
    with pytest.raises(InputError, match="frames_as_video: only Qwen3-VL"):
        Prompter(load_architecture(str(tiny_models / "qwen2_5_vl")), setup_of(4))


@pytest.mark.parametrize("env", [None, {"max_steps": 2}])
def test_a_policy_is_shown_what_it_was_trained_on(tiny_models, tmp_path, env):
    assert settings_for(str(tiny_models / "qwen3_vl"), env).frames_as_video
    assert not settings_for(str(tiny_models / "qwen3_vl"), {"frames_as_video": False}).frames_as_video
    assert not settings_for(str(tiny_models / "smolvlm"), env).frames_as_video
    (tmp_path / "config.json").write_bytes((tiny_models / "qwen3_vl" / "config.json").read_bytes())
    for trained in (None, True):  # a card of an earlier release has no such key
        write_card(tmp_path, EnvSettings(frames_as_video=trained))
        assert settings_for(str(tmp_path), env).frames_as_video is trained


def test_a_new_adapter_is_trained_on_video(tiny_models, data, tmp_path):
    demonstrations = data / "demonstrations.jsonl"
    assert "frames_as_video" not in read_episodes(demonstrations)[0].environment
    sft(model=tiny_models / "qwen3_vl", demonstrations=demonstrations, output=tmp_path, max_steps=1, bf16=False)
    assert settings_for(str(tmp_path), None).frames_as_video
