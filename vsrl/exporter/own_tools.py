"""The files of a user's own tools, copied into an export."""

import inspect
import logging
import shutil
from pathlib import Path

from vsrl.agent.trust import own_tools
from vsrl.envs import EnvSettings
from vsrl.support import import_function

log = logging.getLogger(__name__)


def carry_tools(settings: EnvSettings, export: Path) -> EnvSettings:
    """The settings, with each tool named relative to the export, and with no folder of this machine."""
    copies: dict[Path, str] = {}
    names = {}
    for name in own_tools(settings):
        source, _, function = name.rpartition(":" if ":" in name else ".")
        if "." in source and not source.endswith(".py"):  # its file may not work apart from its package
            log.warning(f"The tool {name} is part of a package, which must be installed wherever the export goes.")
            continue
        file = Path(source if source.endswith(".py") else inspect.getfile(inspect.unwrap(import_function(name))))
        if file not in copies:
            is_taken = f"tools/{file.name}" in copies.values()
            copies[file] = f"tools/{file.stem}_{len(copies)}.py" if is_taken else f"tools/{file.name}"
            (export / "tools").mkdir(exist_ok=True)
            shutil.copyfile(file, export / copies[file])
        names[name] = f"{copies[file]}:{function}"
    tools = {names.get(name, name): options for name, options in settings.tools.items()}
    return settings.model_copy(update={"tools": tools, "memory": settings.memory.model_copy(update={"folder": None})})
