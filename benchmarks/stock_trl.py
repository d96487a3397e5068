"""An unchanged trl.GRPOTrainer, set up to take the steps that vsrl takes, as fast as it can."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from datasets import Dataset
from stock_parts import adapter_config, content_of, processor_for
from transformers import AutoModelForImageTextToText
from trl import GRPOConfig, GRPOTrainer
from workload import FRAME_SIZE, GROUP, SETTINGS, Case, turns

from vsrl.envs import EnvSetup, RunningEpisode
from vsrl.models.loading import skip_input_casts
from vsrl.records import Observation, Task
from vsrl.video import Clip


def build(model_name: str, case: Case, tasks: list[Task], arguments: dict[str, Any]) -> GRPOTrainer:
    processor = processor_for(model_name, FRAME_SIZE)
    model = AutoModelForImageTextToText.from_pretrained(
        model_name, dtype="bfloat16" if arguments["bf16"] else "float32"
    )
    model.config.use_cache = model.generation_config.use_cache = True
    _force_turns(model, processor.tokenizer, case, tasks)
    setup = EnvSetup(SETTINGS)
    # The opening frames are decoded here, before the clock starts.
    rows = [_row(setup, task) for task in tasks]

    def reward(completions: list[list[dict[str, str]]], **_: Any) -> list[float]:
        return [float(messages[-1]["content"].endswith("Answer: 1")) for messages in completions]

    trainer = GRPOTrainer(
        model=model,
        reward_funcs=reward,
        args=GRPOConfig(
            **arguments,
            max_completion_length=1024,
            pad_to_multiple_of=None,
            generation_kwargs={"use_cache": True},
        ),
        train_dataset=Dataset.from_dict({"row": range(len(rows))}).with_transform(
            lambda batch: {key: [rows[row][key] for row in batch["row"]] for key in rows[0]}
        ),
        processing_class=processor,
        peft_config=adapter_config(),
        tools=[_seek_in(lambda: tasks[trainer.state.global_step])] if case.calls else None,
    )
    skip_input_casts(trainer.model)
    return trainer


def _row(setup: EnvSetup, task: Task) -> dict[str, Any]:
    system = {"role": "system", "content": [{"type": "text", "text": setup.system_prompt}]}
    return {"prompt": [system, {"role": "user", "content": content_of(RunningEpisode(setup, task).observation)}]}


def _seek_in(current_task: Callable[[], Task]) -> Callable[[float], list[dict[str, Any]]]:
    def seek(time: float) -> list[dict[str, Any]]:
        """Show the frame at a time.

        Args:
            time: In seconds.
        """
        task = current_task()  # TRL gets vsrl's reader, with its caches
        return content_of(Observation(frames=(Clip(task.video, task.start, task.end).frame(time, FRAME_SIZE),)))

    return seek


def _force_turns(model: Any, tokenizer: Any, case: Case, tasks: list[Task]) -> None:
    """The model still computes every token's logits, and samples from what is left of them."""
    generate, end = model.generate, tokenizer.convert_tokens_to_ids("<end_of_utterance>")
    calls = itertools.product(tasks, range(case.calls + 1))

    @functools.wraps(generate)
    def generate_script(**inputs: Any) -> torch.Tensor:
        (task, turn), start = next(calls), inputs["input_ids"].shape[1]
        script = [tokenizer.encode(turns(case, task, row)[turn], add_special_tokens=False) for row in range(GROUP)]

        def force(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            at = ids.shape[1] - start
            wanted = torch.tensor([[row[at] if at < len(row) else end] for row in script], device=logits.device)
            return torch.full_like(logits, -torch.inf).scatter(1, wanted, 0)

        inputs.pop("token_type_ids", None)  # TRL adds these after a tool's image, and SmolVLM refuses them
        with torch.autocast(model.device.type, torch.bfloat16, model.dtype == torch.bfloat16):  # as in its loss
            return generate(**inputs, logits_processor=[force])

    model.generate = generate_script
