"""`vsrl.json`, which carries the environment that an adapter or export was trained in."""

from pathlib import Path

from vsrl.config import validate
from vsrl.endpoint_name import split_endpoint
from vsrl.envs import EnvSettings, EnvSource, load_settings
from vsrl.errors import InputError
from vsrl.files import read_json, write_json
from vsrl.models import find_file
from vsrl.tools.tool import BUILT_IN

CARD = "vsrl.json"


def write_card(folder: Path, settings: EnvSettings) -> None:
    """Written last, so it also marks the folder as whole."""
    write_json(folder / CARD, {"environment": settings.model_dump(mode="json")})


def read_card(model: str) -> EnvSettings | None:
    card = find_file(model, CARD)
    return validate(EnvSettings, read_json(card).get("environment"), card) if card else None


def settings_for(model: str, env: EnvSource | None) -> EnvSettings:
    """The environment that the user names, or else the model's own, or else the default one."""
    settings = read_card(model) if env is None and not split_endpoint(model) else None
    if settings is None:
        return load_settings(env)
    if not (Path(model) / "adapter_config.json").exists():
        refuse_stored_code(settings, model)
    return settings


def refuse_stored_code(settings: EnvSettings, where: object) -> None:
    """What may have been downloaded cannot run code, nor name a server that would be sent frames and the key."""
    if split_endpoint(settings.perception.observer):
        raise InputError(f"{where}: uses the observer {settings.perception.observer}; name its YAML with --env")
    for name in settings.tools.keys() - BUILT_IN.keys():
        raise InputError(f"{where}: uses the tool {name}, which is not built in; name its YAML with --env")
