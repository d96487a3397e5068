"""`vsrl download`: fetch every model that a run may load, for machines with no network."""

import logging
from pathlib import Path
from typing import Annotated, Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HTTPError
from pydantic import BeforeValidator, Field

from vsrl.envs import EnvSource, load_settings
from vsrl.rewards.judges import DEFAULT_JUDGE
from vsrl.support import InputError, Settings, split_endpoint
from vsrl.support.model_files import ADAPTER_CONFIG, base_named_in

ROLES = ("detector", "embedder", "text_embedder", "transcriber", "observer")
OTHER_FORMATS = ["*.onnx*", "onnx/*", "openvino/*", "*.h5", "*.msgpack", "*.ot", "*.gguf", "*.tflite", "*.mlpackage/*"]
PICKLED = ["*.bin", "*.pt", "*.pth"]

log = logging.getLogger(__name__)


def _as_names(models: Any) -> list[str]:
    return list(map(str, models if isinstance(models, list | tuple) else [models]))


class DownloadOptions(Settings):
    models: Annotated[list[str], BeforeValidator(_as_names)] = Field(min_length=1)
    """The run's model, and any judge or teacher of your own. An adapter's base is fetched too."""
    env: EnvSource | None = None
    """The environment's YAML, if it names other perception models than the model's own or the default ones."""


def download(options: DownloadOptions) -> list[Path]:
    """Which tools and rewards a run takes depends on its tasks, so the models of all of them are fetched."""
    from vsrl.agent.card import CARD, read_card  # imports torch, which help should not wait for

    given = None if options.env is None else load_settings(options.env)
    folders = [folder for name in options.models for folder in _with_base(name)]
    own = [read_card(folder / CARD) for folder in folders if (folder / CARD).exists()]
    environments = [given] if given else own or [load_settings(None)]
    helpers = [getattr(settings.perception, role) for settings in environments for role in ROLES]
    folders += [folder for name in dict.fromkeys([*helpers, DEFAULT_JUDGE]) for folder in _with_base(name)]
    return list(dict.fromkeys(folders))


def _with_base(name: str) -> list[Path]:
    if split_endpoint(name):
        return []
    folder = Path(name) if Path(name).is_dir() else _fetch(name)
    base = base_named_in(folder / ADAPTER_CONFIG) if (folder / ADAPTER_CONFIG).exists() else None
    return [folder, Path(base) if Path(base).is_dir() else _fetch(base)] if base else [folder]


def _fetch(name: str) -> Path:
    """A repository often has its weights in several formats, of which one is loaded."""
    log.info(f"Fetching {name}")
    try:
        folder = Path(snapshot_download(name, ignore_patterns=[*OTHER_FORMATS, *PICKLED]))
        if not any(folder.glob("*.safetensors")):
            snapshot_download(name, ignore_patterns=OTHER_FORMATS)
    except (OSError, ValueError, HTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name}: is not a folder, and cannot be downloaded ({cause})") from error
    return folder
