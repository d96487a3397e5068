"""The trainers' options, chosen from the size of the model and the machines at hand."""

from pathlib import Path

from vsrl.pipelines.learn.options import LearnOptions, Section
from vsrl.support import read_yaml

RECIPES = read_yaml(Path(__file__).with_name("recipe.yaml"))


def choose(options: LearnOptions, processes: int) -> dict[str, Section]:
    """By trainer, with the user's own options on top."""
    recipe = RECIPES["small"]
    sections = {"sft": recipe["sft"], "grpo": recipe["grpo"], "uniform": recipe["sft"]}
    return {name: _batched(each, getattr(options, name), processes, 4) for name, each in sections.items()}


def batch_of(section: Section, processes: int) -> int:
    return int(section["per_device_train_batch_size"]) * int(section["gradient_accumulation_steps"]) * processes


def _batched(recipe: Section, own: Section, processes: int, a_pass: int) -> Section:
    """Each process gets whole groups."""
    section = recipe | own
    group = int(section.get("num_generations", 1))
    each = max(section.pop("batch") // processes // group, 1) * group
    a_pass = max(size for size in range(1, a_pass + 1) if each % size == 0)
    return {"per_device_train_batch_size": a_pass, "gradient_accumulation_steps": each // a_pass} | section
