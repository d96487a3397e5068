"""A GRPO step of a random model as large as Qwen3-VL-2B, beside stock TRL's and beside the estimate of its memory."""

import gc
import re
from statistics import fmean
from zlib import crc32

import pytest
import torch
import transformers
from datasets import Dataset
from peft import LoraConfig
from PIL import Image
from support import write_video
from trl import GRPOConfig, GRPOTrainer

import vsrl
from vsrl.video import Clip, render

TEXT = {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 28, "vocab_size": 151_936}
TEXT |= {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128, "initializer_range": 0.02}
TOWER = {"hidden_size": 1024, "intermediate_size": 4096, "depth": 24, "num_heads": 16, "out_hidden_size": 2048}
TOWER |= {"deepstack_visual_indexes": [5, 11, 17], "initializer_range": 0.02}
FRAMES, SIZE, TOKENS = 8, 448, 64
STEP = {"max_steps": 3, "num_generations": 8, "per_device_train_batch_size": 8, "activation_checkpointing": True}


def any_score(task, episode):
    return crc32(ascii(episode.steps[-1].action).encode()) % 100 / 100


def ours(model, tasks_file, folder, capsys, **options):
    """Seconds for a step, and the peak of memory in GB, as estimated and as measured."""
    env = {"tools": {}, "max_steps": 0, "max_turn_tokens": TOKENS, "overview": {"frames": FRAMES, "size": SIZE}}
    options |= {"model": model, "tasks": tasks_file, "output": folder, "env": env, "rewards": [any_score], **STEP}
    vsrl.grpo(**options, dry_run=True)
    estimate = float(re.search(r"([\d.]+) GB at the peak", capsys.readouterr().out)[1])
    steps = [row for row in vsrl.grpo(**options).history if "step_time" in row]
    assert all(row["grad_norm"] > 0 for row in steps)
    return fmean(row["step_time"] for row in steps[1:]), estimate, steps[-1].get("peak_gpu_memory_gb")


def stock(model, tasks_file, folder, **options):
    rows = []
    for task in vsrl.read_tasks(tasks_file):
        clip = Clip(task.video)
        frames = [clip.frame(clip.duration * (number + 0.5) / FRAMES, SIZE) for number in range(FRAMES)]
        images = [Image.fromarray(render(frame)) for frame in frames]
        rows.append({"prompt": [{"role": "user", "content": task.question}], "images": images})
    dtype = "bfloat16" if options["bf16"] else "float32"
    quiet = {"report_to": "none", "save_strategy": "no", "logging_steps": 1}
    trainer = GRPOTrainer(
        model=transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=dtype),
        reward_funcs=lambda completion_ids, **_: [sum(ids) % 100 / 100 for ids in completion_ids],
        args=GRPOConfig(output_dir=str(folder), max_completion_length=TOKENS, **STEP, **quiet, **options),
        train_dataset=Dataset.from_list(rows),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules=r"model\.language_model\.layers\..*_proj"),
    )
    suppressed = trainer.processing_class.tokenizer.all_special_ids  # a sampled placeholder would break its loss
    trainer.generation_config.suppress_tokens = [*suppressed, trainer.model.config.image_token_id]
    trainer.train()
    return fmean([row["step_time"] for row in trainer.state.log_history if "step_time" in row][1:])


def learn_briefly(model, folder, **grpo):
    """With the options that `learn` chooses for this model and machine. Returns the seconds of a step of GRPO."""
    videos = [write_video(folder / f"{number}.mp4", first=160 * number) for number in range(4)]
    rows = [{"video": x, "question": f"What is at {n}s?", "answer": str(n)} for x in videos for n in (1, 2)]
    env = {"tools": {"seek": {"size": SIZE}}, "max_steps": 1, "max_turn_tokens": 16, "system_prompt": "Look."}
    steps = {"max_steps": 2}
    sections = {"search": {"rounds": 1, "looks": 2}, "sft": steps, "uniform": steps, "grpo": steps | grpo}
    run = vsrl.learn(model=model, tasks=rows, env=env, output=folder / "learn", **sections)
    assert (run.output / "export" / "vsrl.json").exists() and not any(row["failed"] for row in run.summary.values())
    return run.history[-1]["step_time"]


def enlarged(tiny, folder, text, tower, device):
    config = transformers.AutoConfig.from_pretrained(tiny)
    config.text_config.update(text)
    config.vision_config.update(tower)
    third = config.text_config.head_dim // 6
    config.text_config.rope_parameters["mrope_section"] = [config.text_config.head_dim // 2 - 2 * third, third, third]
    config.tie_word_embeddings = True
    with torch.device(device):
        transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(tiny).save_pretrained(folder)
    return str(folder)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_step_at_real_size(tiny_models, tasks_file, tmp_path, capsys):
    model = enlarged(tiny_models / "qwen3_vl", tmp_path / "model", TEXT, TOWER, "cuda")
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    seconds, estimate, peak = ours(model, tasks_file, tmp_path / "ours", capsys, bf16=True)
    gc.collect()
    theirs = stock(model, tasks_file, tmp_path / "stock", bf16=True)
    gc.collect()
    learning = learn_briefly(model, tmp_path)
    with capsys.disabled():
        print(f"\nA step: vsrl {seconds:.2f} s, TRL {theirs:.2f} s. Peak: {peak:.1f} GB, estimated {estimate:.1f} GB.")
        print(f"A step of `learn`, with its own batch and its reader: {learning:.2f} s.")
    assert peak < 1.25 * estimate


def test_the_same_steps_run_small_on_a_cpu(tiny_models, tasks_file, tmp_path, capsys):
    """So that the test above is known to work when it first meets a GPU."""
    text, tower = {"head_dim": 32, "vocab_size": 1024}, {"depth": 3}
    model = enlarged(tiny_models / "qwen3_vl", tmp_path / "model", text, tower, "cpu")
    seconds, estimate, _ = ours(model, tasks_file, tmp_path / "ours", capsys, bf16=False, use_cpu=True)
    assert min(seconds, estimate, stock(model, tasks_file, tmp_path / "stock", bf16=False, use_cpu=True)) > 0
    assert learn_briefly(model, tmp_path, batch=4) > 0
