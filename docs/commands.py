"""Writes docs/commands.md from the options themselves: python docs/commands.py"""

from collections import Counter
from pathlib import Path

from pydantic.fields import FieldInfo

from vsrl.cli import COMMANDS, SUMMARIES

OPENING = """# Commands

```text
vsrl grpo --config recipes/smolvlm2_grpo.yaml --max_steps 20 --validation null
```

Every command takes `--config FILE.yaml`. Its keys are the names below, with underscores. Flags override the file,
and `null` unsets an option. Paths in the file are relative to where you run the command, but a `file.py:function` is
relative to the file itself. An unknown key is an error that suggests the nearest known one.

The trainers also take [TRL's options](training.md), and [the Python functions](python.md) take the same options as the
commands. `python docs/commands.py` writes this page.
"""
TRAINERS = ("sft", "rft", "grpo")


def row(name: str, field: FieldInfo, is_positional: bool) -> str:
    values = field.default if isinstance(field.default, list | dict) else [field.default]
    has_none = field.default is None or field.default is False
    default = "required" if field.is_required() else "" if has_none else " ".join(map(str, values))
    flag = name.upper() if is_positional else f"--{name.replace('_', '-')}"
    return f"| `{flag}` | {default} | {field.description} |"


def page() -> str:
    rows = {}
    for name, command in COMMANDS.items():
        fields = command.options_class.model_fields
        rows[name] = [row(key, field, key in command.positional) for key, field in fields.items() if field.description]
    counts = Counter(each for name in TRAINERS for each in rows[name])
    shared = [each for each, count in counts.items() if count == len(TRAINERS)]
    sections = [OPENING]
    for name, summary in SUMMARIES.items():
        if name == TRAINERS[0]:
            sections.append(section("All three trainers", "", shared))
        own = [each for each in rows[name] if name not in TRAINERS or each not in shared]
        sections.append(section(f"vsrl {name}", f"{summary}\n\n", own))
    return "\n".join(sections)


def section(title: str, summary: str, rows: list[str]) -> str:
    return "\n".join([f"## {title}\n\n{summary}| option | default | meaning |\n| --- | --- | --- |", *rows, ""])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
