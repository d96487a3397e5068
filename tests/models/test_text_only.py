import pytest
import torch
from support import SCRIPTS, scripted, trainable

from vsrl.agent import Policy, roll_out
from vsrl.envs import EnvSettings, EnvSetup
from vsrl.models import score


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("dialect", ["compact", "json"])
def test_the_fast_path_is_the_models_own(tiny_models, task, architecture, dialect):
    vlm = trainable(str(tiny_models / architecture))
    settings = EnvSettings(text_only=True, system_prompt="Look.", tools=["seek"], dialect=dialect, max_turn_tokens=30)
    rollouts = roll_out(Policy(vlm, EnvSetup(settings)), [task] * 5, 1, engine_class=scripted(SCRIPTS.__getitem__))
    traces, own = [rollout.trace for rollout in rollouts], []
    for trace in traces:
        logprobs = vlm.logprobs(vlm.network(input_ids=torch.tensor([trace.tokens])).logits[0], 1)
        own += [logprobs[at - 1, vlm.vocabulary.tolist().index(trace.tokens[at])] for at in trace.targets]
    for ours in (score(vlm, vlm.network, traces).logprobs, torch.tensor([x for each in traces for x in each.logprobs])):
        torch.testing.assert_close(ours, torch.stack(own), atol=2e-5, rtol=1e-4)
