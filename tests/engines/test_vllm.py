"""TRL's own vLLM integration, over a stand-in for vLLM's engine. vLLM itself is never run."""

from types import SimpleNamespace

import pytest
import torch
from support import read_rows, weights
from train.killable import REWARD
from transformers import AutoModelForImageTextToText, AutoProcessor
from trl.generation import vllm_generation

from vsrl import InputError
from vsrl.engines import vllm
from vsrl.train.grpo import grpo
from vsrl.train.options import GRPOOptions


class Engine:
    """As vLLM does, it processes the pictures by itself, and expands the placeholder of each."""

    takes_processor_options = True

    def __init__(self, model, **options):
        self.options, self.sleeps = options, 0
        Engine.last = self
        self.processor, self.network = (
            AutoProcessor.from_pretrained(model),
            AutoModelForImageTextToText.from_pretrained(model),
        )
        for weight in self.network.parameters():  # as after its sleep
            weight.data.zero_()
        runner = SimpleNamespace(model_runner=SimpleNamespace(model=self))
        self.llm_engine = SimpleNamespace(model_executor=SimpleNamespace(driver_worker=runner))

    def load_weights(self, named):
        for name, weight in named:
            self.network.get_parameter(name).data.copy_(weight)

    def reset_prefix_cache(self):
        pass

    def sleep(self, level):
        self.sleeps += 1
        for weight in self.network.parameters():
            weight.data.zero_()

    def wake_up(self, tags):
        pass

    def generate(self, prompts, sampling_params, use_tqdm):
        return [self._complete(prompt, sampling_params) for prompt in prompts]

    def _complete(self, prompt, options):
        processing = prompt["mm_processor_kwargs"] if self.takes_processor_options else {}
        inputs = self.processor.image_processor(prompt["multi_modal_data"]["image"], return_tensors="pt", **processing)
        counts, image = iter((inputs["image_grid_thw"].prod(1) // 4).tolist()), self.network.config.image_token_id
        ids = torch.tensor(
            [[x for id in prompt["prompt_token_ids"] for x in [id] * (next(counts) if id == image else 1)]]
        )
        output = self.network.generate(
            **{"input_ids": ids, "mm_token_type_ids": (ids == image).int(), **inputs},
            **{"do_sample": True, "top_k": 0, "temperature": options.temperature, "max_new_tokens": options.max_tokens},
            **{"eos_token_id": options.stop_token_ids, "suppress_tokens": list(options.logit_bias)},
            **{"output_scores": True, "return_dict_in_generate": True},
        )
        turn = output.sequences[0, ids.shape[1] :].tolist()
        logprobs = [
            {id: SimpleNamespace(logprob=scores[0].log_softmax(-1)[id].item(), rank=1)}
            for id, scores in zip(turn, output.scores, strict=True)
        ]
        return SimpleNamespace(
            prompt_token_ids=ids[0].tolist(), outputs=[SimpleNamespace(token_ids=turn, logprobs=logprobs)]
        )


@pytest.fixture
def options(adapters, tasks_file, tmp_path, monkeypatch):
    monkeypatch.setattr(vllm, "find_spec", bool)
    monkeypatch.setattr(vllm_generation, "is_vllm_available", lambda **_: True)
    monkeypatch.setattr(vllm_generation, "LLM", Engine, raising=False)
    monkeypatch.setattr(vllm_generation, "SamplingParams", SimpleNamespace, raising=False)
    monkeypatch.setattr(vllm_generation.os, "environ", dict(vllm_generation.os.environ))  # it sets RANK and the like
    (tmp_path / "mine.py").write_text(REWARD)
    return {
        **{"model": adapters["qwen3_vl"], "tasks": tasks_file, "output": tmp_path / "run", "bf16": False},
        **{"use_vllm": True, "vllm_mode": "colocate", "max_steps": 2, "learning_rate": 1e-2, "temperature": 0.8},
        **{"num_generations": 4, "per_device_train_batch_size": 4, "rewards": {f"{tmp_path}/mine.py:judged_answer": 1}},
        "env": {"system_prompt": "Look.", "max_turn_tokens": 5, "max_steps": 1, "overview": {"size": 64}},
    }


@pytest.mark.parametrize("sleeps", [False, True])
def test_the_engine_samples_from_the_policy_that_is_trained(options, sleeps):
    grpo(GRPOOptions(**options, vllm_enable_sleep_mode=sleeps))
    assert Engine.last.sleeps == 3 * sleeps  # at the start, and after each step rather than each turn
    assert Engine.last.options["max_model_len"] <= 16_384
    steps = read_rows(options["output"] / "log.jsonl")[:-1]
    assert [entry["sampling/sampling_logp_difference/max"] < 1e-3 for entry in steps] == [True, True]
    assert steps[0]["grad_norm"] > 0  # so the second step samples from other weights
    assert all(
        (each - weights(options["model"])[name]).abs().max() > 1e-3 for name, each in weights(options["output"]).items()
    )


def test_a_prompt_that_comes_back_changed_stops_the_run(options, monkeypatch):
    monkeypatch.setattr(Engine, "takes_processor_options", False)
    with pytest.raises(InputError, match="other tokens than were sampled"):
        grpo(GRPOOptions(**options))


def test_a_model_that_it_would_tile_is_refused(options, smolvlm):
    with pytest.raises(InputError, match="into tiles"):
        grpo(GRPOOptions(**options | {"model": smolvlm}))
