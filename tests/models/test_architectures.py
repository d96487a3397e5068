import numpy as np
import pytest
import torch
import transformers
from support import trainable
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from vsrl import InputError
from vsrl.engines.packed import PackedEngine
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import Chat, Trace, cpu_attention, load_for_inference, packing, score, score_plainly
from vsrl.models.loading import load_architecture


class LargestTensor(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.cells = max([self.cells, *(x.numel() for x in tree_leaves(result) if isinstance(x, torch.Tensor))])
        return result


def episode_of(vlm, frames, last_word):
    """Its first turn is shared with every other."""
    chat, pixels = Chat(vlm.architecture, "Look.", []), np.zeros((512, 512, 3), np.uint8)
    trace = Trace(chat.opening(["What?"]))
    for turn in range(4):
        trace.add_targets(chat.reply(f"Action: scan({turn}, {last_word if turn else 9})"))
        trace.tokens += chat.result(["1s:", pixels] * (frames // 4), after=trace.tokens[-1])
    trace.add_targets(chat.reply("Answer: 7"))
    return trace


def test_an_episode_of_36000_tokens_needs_no_dense_mask_and_no_logits_for_all_of_it(tiny_models):
    vlm = trainable(str(tiny_models / "qwen3_vl"))
    long = episode_of(vlm, 140, 9)
    sibling = Trace([*long.tokens[:30], 0], targets=[30])  # so that the long one goes on from a prefix
    with LargestTensor() as largest:
        score(vlm, vlm.network, [sibling, long]).logprobs.sum().backward()
    assert len(long.tokens) > 36_000 and largest.cells < len(long.tokens) * len(vlm.vocabulary)
    assert all(x.grad.isfinite().all() and x.grad.any() for x in vlm.network.parameters() if x.requires_grad)


def test_attention_without_a_mask_is_the_same(smolvlm, monkeypatch):
    monkeypatch.setattr(packing, "MAX_MASK_CELLS", 0)
    monkeypatch.setattr(cpu_attention, "LONGEST_PATH", 0)
    vlm = trainable(smolvlm)
    traces = [episode_of(vlm, 4, word) for word in (3, 4)]
    torch.testing.assert_close(
        *(each(vlm, vlm.network, traces).logprobs for each in (score, score_plainly)), atol=2e-5, rtol=0
    )
    assert len(PackedEngine(vlm, vlm.network, 0, 2).generate(traces)) == 2


@pytest.mark.parametrize("architecture", ["qwen2_5_vl", "qwen3_vl"])
def test_qwen_is_shown_tools_and_results_in_its_own_format(tiny_models, architecture):
    architecture, setup = load_architecture(str(tiny_models / architecture)), EnvSetup(EnvSettings(dialect="json"))
    chat = Chat(architecture, "Look.", setup.tool_schemas)
    opening, result = map(
        architecture.tokenizer.decode, (chat.opening(["What?"]), chat.result(["Nothing."], chat.end_of_turn))
    )
    assert opening.startswith("<|im_start|>system\nLook.\n\n# Tools") and '<tools>\n{"type": "function"' in opening
    assert (
        result == "\n<|im_start|>user\n<tool_response>\nNothing.\n</tool_response><|im_end|>\n<|im_start|>assistant\n"
    )


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a bert model; vsrl takes image-text models"):
        load_for_inference(str(tmp_path))
