"""The peers of `vsrl sft`, `eval` and `predict`: stock trl.SFTTrainer, and a loop over transformers' `generate`."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from stock_parts import adapter_config, content_of, processor_for
from transformers import AutoModelForImageTextToText

from vsrl import read_episodes, read_tasks
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.models import best_device, choose_dtype
from vsrl.models.loading import skip_input_casts
from vsrl.train.options import DEFAULT_MODEL

BATCH = 8
END = "<end_of_utterance>"
IGNORED = -100

Message = dict[str, Any]


def load() -> Any:
    device = best_device()
    return AutoModelForImageTextToText.from_pretrained(DEFAULT_MODEL, dtype=choose_dtype("auto", device)).to(device)


def said(role: str, text: str) -> Message:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def encode(processor: Any, talks: list[list[Message]], side: str, is_open: bool, is_start: bool = True) -> Any:
    texts = processor.apply_chat_template(talks, add_generation_prompt=is_open)
    images = [[part["image"] for each in talk for part in each["content"] if "image" in part] for talk in talks]
    texts = texts if is_start else [text.replace("<|im_start|>", "\n") for text in texts]
    return processor(
        text=texts, images=images if any(images) else None, padding=True, padding_side=side, return_tensors="pt"
    )


def sft(setup: EnvSetup, demonstrations: Path, output: Path, **options: Any) -> None:
    """The loss falls on the policy's turns alone, as vsrl's does."""
    from datasets import Dataset  # here, so that the other peer does not wait for them
    from trl import SFTConfig, SFTTrainer

    processor, episodes, model = (
        processor_for(DEFAULT_MODEL, setup.largest_frame),
        read_episodes(demonstrations),
        load(),
    )
    opener, end = processor.tokenizer.encode("Assistant:"), processor.tokenizer.convert_tokens_to_ids(END)

    def collate(rows: list[dict[str, int]]) -> Any:
        talks = []
        for episode in (episodes[row["row"]] for row in rows):
            talks.append([said("system", setup.system_prompt)])
            for observation, step in zip(episode.observations, episode.steps, strict=True):
                talks[-1] += [{"role": "user", "content": content_of(observation)}, said("assistant", step.action)]
        batch = encode(processor, talks, "right", is_open=False)
        batch["labels"] = torch.full_like(batch["input_ids"], IGNORED)
        for labels, ids in zip(batch["labels"], batch["input_ids"].tolist(), strict=True):
            for start in (at for at in range(len(opener), len(ids)) if ids[at - len(opener) : at] == opener):
                stop = ids.index(end, start) + 1
                labels[start:stop] = torch.tensor(ids[start:stop])
        return batch

    trainer = SFTTrainer(
        model=model,
        args=SFTConfig(
            str(output),
            **options,
            use_cpu=model.device.type == "cpu",
            bf16=model.dtype == torch.bfloat16,
            activation_checkpointing=False,
            dataset_kwargs={"skip_prepare_dataset": True},
            remove_unused_columns=False,
            max_length=None,
            save_strategy="no",
            report_to="none",
        ),
        data_collator=collate,
        train_dataset=Dataset.from_dict({"row": range(len(episodes))}),
        processing_class=processor,
        peft_config=adapter_config(),
    )
    skip_input_casts(trainer.model)
    trainer.train()
    trainer.save_model()


def answer(setup: EnvSetup, tasks: Path, output: Path, adapter: str) -> None:
    """In batches, with the adapter merged. The KV cache is kept between turns, so an episode encodes a frame once."""
    processor = processor_for(DEFAULT_MODEL, setup.largest_frame)
    model = PeftModel.from_pretrained(load(), adapter).merge_and_unload()
    episodes = [RunningEpisode(setup, task) for task in read_tasks(tasks)]
    for start in range(0, len(episodes), BATCH):
        _play(model, processor, setup, episodes[start : start + BATCH])
    output.write_text(json.dumps({each.task.id: [step.action for step in each.steps] for each in episodes}))


def _play(model: Any, processor: Any, setup: EnvSetup, playing: list[RunningEpisode]) -> None:
    tokenizer, ids, cache = processor.tokenizer, None, None
    while playing:
        system = [] if cache else [said("system", setup.system_prompt)]
        talks = [[*system, {"role": "user", "content": content_of(each.observation)}] for each in playing]
        inputs = encode(processor, talks, "left", is_open=True, is_start=not cache).to(model.device, model.dtype)
        ids = inputs["input_ids"] if ids is None else torch.cat([ids, inputs["input_ids"]], 1)
        output = model.generate(
            **{**inputs, "input_ids": ids, "attention_mask": (ids != tokenizer.pad_token_id).long()},
            past_key_values=cache,
            use_cache=True,
            do_sample=False,
            max_new_tokens=setup.settings.max_turn_tokens,
            eos_token_id=tokenizer.convert_tokens_to_ids(END),
            pad_token_id=tokenizer.pad_token_id,
            return_dict_in_generate=True,
        )
        for each, turn in zip(playing, output.sequences[:, ids.shape[1] :], strict=True):
            each.step(tokenizer.decode(turn, skip_special_tokens=True).strip())
        rows = torch.tensor([row for row, each in enumerate(playing) if not each.stop], dtype=torch.long)
        ids, cache, playing = output.sequences[rows], output.past_key_values, [playing[row] for row in rows]
        cache.batch_select_indices(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["sft", "answer"])
    parser.add_argument("options", type=json.loads, help="as JSON, with the names that vsrl's command has")
    arguments = parser.parse_args()
    given = arguments.options
    setup, output = EnvSetup(load_settings(given.pop("env"))), Path(given.pop("output"))
    if arguments.job == "sft":
        sft(setup, Path(given.pop("demonstrations")), output, **given)
    else:
        answer(setup, Path(given["tasks"]), output, given["model"])
