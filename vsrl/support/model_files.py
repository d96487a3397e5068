"""Which files a model's name stands for, found without loading it."""

import functools
from pathlib import Path

from vsrl.support.config import split_endpoint
from vsrl.support.errors import InputError
from vsrl.support.files import read_json
from vsrl.support.machine import moved_base

ADAPTER_CONFIG = "adapter_config.json"
_PATTERNS = ("*.safetensors", "*_model*.bin", "config.json", "*_config.json", "tokenizer.*", "chat_template.*")


def files_in(folder: Path) -> list[Path]:
    """Those that shape what the model does."""
    return sorted({path for pattern in _PATTERNS for path in folder.glob(pattern)})


def check_model_folder(name: str) -> None:
    """Refuses a name that can only be a path, unless it is a folder's."""
    is_path = name.startswith(("/", ".")) or name.count("/") > 1 or ("/" in name and Path(name).parent.is_dir())
    if not (split_endpoint(name) or Path(name).is_dir()) and (is_path or Path(name).exists()):
        raise InputError(f"{name}: no such model folder")


def config_of(name: str) -> Path | None:
    """A Hub model's lies in a folder that is named by its commit. None if there is no such model."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HTTPError

    for file in ("config.json", ADAPTER_CONFIG):
        if Path(name).is_dir():
            if Path(name, file).is_file():
                return Path(name, file)
            continue
        if Path(name).parent.is_dir():  # the path of a folder that is missing
            break
        try:
            return Path(hf_hub_download(name, file))
        except (OSError, ValueError, EntryNotFoundError, HTTPError):  # whatever loads the model says what is wrong
            continue
    return None


def base_named_in(config: Path) -> str | None:
    """None unless the config is an adapter's."""
    return (
        (moved_base.get() or read_json(config).get("base_model_name_or_path"))
        if config.name == ADAPTER_CONFIG
        else None
    )


@functools.cache
def downloaded_revision(name: str) -> str | None:
    """The commit of a Hub model that this machine has. It asks no server."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:  # not a name of the Hub
        return None
    return Path(config).parent.name if isinstance(config, str) else None
