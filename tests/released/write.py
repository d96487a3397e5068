"""Writes the files of a release: PYTHONPATH=CHECKOUT:CHECKOUT/tests python tests/released/write.py CHECKOUT FOLDER

Run it once for each release, and never again for that one. The base model is left out, since it can be made again.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import stand_ins

import vsrl
from vsrl.cli import COMMANDS, main
from vsrl.models.tiny import save_tiny_model

ENV = {"tools": ["seek", "scan", "zoom", "mine.py:level"], "system_prompt": "Look.", "max_turn_tokens": 40}
TOOL = 'def level(context, time: float):\n    """Tell how bright."""\n    return "Bright."\n'
TRAINING = "--lora-r 1 --bf16 false --save_steps 1 --max_steps 2"
COMMAND_LINES = [
    "generate --output data --env env.yaml --families read --train 3 --validation 0 --test 2 --size 128 --durations 16",
    f"sft --model base --demonstrations data/demonstrations.jsonl --env env.yaml --output sft {TRAINING}",
    f"grpo --model sft --tasks data/train.jsonl --output grpo --num_generations 2 --sample-steps 0 {TRAINING}",
    "eval --model sft --tasks data/test.jsonl --output eval --dtype float32",
    "generate --output half-data --families read --train 6 --validation 0 --test 0 --size 128 --shards 2",
    "export --model sft --output adapter-export --adapter-only",
    "export --model sft --output merged-export",
    "index data/test.jsonl --env memory.yaml",
]


def surface(checkout: Path) -> dict:
    """What the release's manual told users that they could write."""
    manual = "\n".join(page.read_text() for page in sorted(checkout.glob("docs/*.md")))
    scripts = "\n".join(path.read_text() for path in sorted(checkout.glob("[rde]*/*.py")) if "docs" not in path.parts)
    files = [path for top in ("envs", "recipes", "eval", "data_gen") for path in (checkout / top).rglob("*.yaml")]
    read_yaml = resolve_name("vsrl.support:read_yaml")
    return {
        "imports": sorted(set(re.findall(r"^from vsrl\S* import .*", manual + scripts, re.MULTILINE))),
        "names": {"vsrl": vsrl.__all__, "vsrl.rewards": resolve_name("vsrl.rewards:__all__")},
        "options": {name: list(each.options_class.model_fields) for name, each in COMMANDS.items()},
        "positional": {name: each.positional for name, each in COMMANDS.items()},
        "env": resolve_name("vsrl.envs:EnvSettings")().model_dump(mode="json"),
        "tools": {name: each[1] for name, each in resolve_name("vsrl.tools.tool:BUILT_IN").items()},
        "importers": list(resolve_name("vsrl.importers:IMPORTERS")),
        "families": list(resolve_name("vsrl.data_gen.planted.families:FAMILIES")),
        "configs": {str(x.relative_to(checkout)): read_yaml(x) for x in sorted(files) if "accelerate" not in x.parts},
        "family_example": re.search(r"## A task family.*?```python\n(.*?)```", manual, re.DOTALL)[1],
    }


if __name__ == "__main__":
    checkout, folder = (Path(each).resolve() for each in sys.argv[1:])
    folder.mkdir()
    os.chdir(folder)
    stand_ins.use(pytest.MonkeyPatch())
    save_tiny_model(Path("base"))
    Path("mine.py").write_text(TOOL)
    Path("env.yaml").write_text(json.dumps(ENV))
    memory = {"tools": ["search", "captions"], "perception": stand_ins.MODELS, "memory": {"folder": "indexes"}}
    Path("memory.yaml").write_text(json.dumps(memory))
    for line in COMMAND_LINES:
        main(line.split())
    Path("surface.json").write_text(json.dumps(surface(checkout)) + "\n")
    # These files name this folder, which the tests cannot have.
    for run, name in {"sft": "the demonstrations", "grpo": "the model's adapter_config.json"}.items():
        record = json.loads((file := Path(run, ".vsrl/train/record.json")).read_text())
        del record["digests"][name]
        file.write_text(json.dumps(record, indent=2) + "\n")
    for needless in ("base", "indexes/.locks", "sft/checkpoint-2", "grpo/checkpoint-2"):
        shutil.rmtree(needless, ignore_errors=True)
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        if path.suffix in (".png", ".pyc", ".lock") or path.name in (
            "training_args.bin",
            "model.safetensors",
            "README.md",
        ):
            path.unlink()
        elif path.suffix in (".json", ".jsonl"):
            path.write_text(path.read_text().replace(str(folder), "@FOLDER@"))
