"""`vsrl.json`, which carries the environment that an adapter or export was trained in, and on which footage."""

from pathlib import Path

from pydantic import BaseModel, Field, RootModel

from vsrl.agent.trust import check_trust
from vsrl.envs import EnvSettings, EnvSource, load_settings
from vsrl.envs.setup import with_released_prompt
from vsrl.models import find_file
from vsrl.models.architectures import ARCHITECTURES, Architecture
from vsrl.records.run_folder import EXPORT, is_run
from vsrl.support import InputError, read_json, split_endpoint, validate, write_json
from vsrl.support.kept_tools import kept_tools
from vsrl.video.likeness import OUTLINE_AT, OUTLINE_CELLS
from vsrl.video.sharing import Window

CARD = "vsrl.json"


class SeenVideo(BaseModel):
    """It holds no name and no picture, since a card is published with its model."""

    seconds: float = Field(ge=0, allow_inf_nan=False)
    colours: str = Field(pattern=f"^[0-9a-f]{{{len(OUTLINE_AT) * OUTLINE_CELLS**2 * 6}}}$")
    windows: list[Window]


Footage = dict[str, SeenVideo]  # by the digest of each file


class OwnTools(BaseModel):
    """What an export says of the user's tools, besides their names."""

    key: str = Field(pattern="^[0-9a-f]{32}$")  # under which the machine that made it has noted where they are
    left_out: list[str] = []  # in words: what they need and it does not hold
    files: list[str] = []  # those that it holds


def write_card(
    folder: Path,
    settings: EnvSettings,
    footage: Footage | None = None,
    own: OwnTools | None = None,
    at_once: bool = False,
) -> None:
    """Written last, so it also marks the folder as whole."""
    seen = {"footage": {digest: video.model_dump() for digest, video in footage.items()}} if footage else {}
    tools = {"own_tools": own.model_dump()} if own else {}
    habits = {"plain_thoughts": True} | ({"calls_at_once": True} if at_once else {})
    write_json(folder / CARD, {"environment": settings.model_dump(mode="json"), **habits, **seen, **tools})


def calls_at_once(model: str) -> bool:
    """Whether it was taught to call with no thought."""
    card = card_of(model)
    return bool(card and read_json(card).get("calls_at_once"))


def footage_of(model: str) -> Footage:
    card = card_of(model)
    return validate(RootModel[Footage], read_json(card).get("footage", {}), card).root if card else {}


def read_card(card: Path) -> EnvSettings:
    content = read_json(card)
    settings = validate(EnvSettings, content.get("environment"), card)
    return settings if content.get("plain_thoughts") else with_released_prompt(settings)


def checkpoints_in(run: Path) -> list[Path]:
    """The whole ones, oldest first."""
    found = [card.parent for card in run.glob(f"checkpoint-*/{CARD}") if card.parent.name[11:].isdigit()]
    return sorted(found, key=lambda path: int(path.name[11:]))


def policy_in(model: str) -> str:
    """The folder of `vsrl learn` stands for its export. Any other name stands for itself."""
    folder = Path(model)
    if split_endpoint(model) or any((folder / name).exists() for name in ("config.json", "adapter_config.json")):
        return model
    if (folder / EXPORT / CARD).exists():
        return str(folder / EXPORT)
    if is_run(folder):
        raise InputError(
            f"{model}: has no export yet; run `vsrl learn` again to finish it, or name one of its adapters"
        )
    return model


def card_of(model: str) -> Path | None:
    """A model on a server has one only if its name is also a folder here."""
    if served := split_endpoint(model):
        return find_file(served[0], CARD) if Path(served[0]).is_dir() else None
    return find_file(model, CARD)


def with_own_frames(settings: EnvSettings, model: str) -> EnvSettings:
    """Unless the settings say, a policy is shown what it was trained on, and any other model video if it takes that."""
    if settings.frames_as_video is not None:
        return settings
    if card := card_of(model):
        return settings.model_copy(update={"frames_as_video": read_card(card).frames_as_video})
    config = None if split_endpoint(model) else find_file(model, "config.json")
    takes_video = config and ARCHITECTURES.get(read_json(config).get("model_type", ""), Architecture).takes_video
    return settings.model_copy(update={"frames_as_video": True}) if takes_video else settings


def settings_for(model: str, env: EnvSource | None, trust_remote_code: bool = False) -> EnvSettings:
    """The environment that the user names, or else the model's own, or else the default one."""
    if not (card := card_of(model)):
        return with_own_frames(load_settings(env), model)
    if env is not None:  # a policy goes on thinking as it was trained to, unless this says otherwise
        settings = with_own_frames(load_settings(env), model)
        thinking = read_card(card).thinking if settings.thinking is None else settings.thinking
        return settings.model_copy(update={"thinking": thinking})
    model = (split_endpoint(model) or [model])[0]
    settings, stored = read_card(card), read_json(card).get("own_tools")
    own = validate(OwnTools, stored, card) if stored else None
    kept = kept_tools(own.key) if own else {}
    if own and own.left_out and not kept:
        raise InputError(
            f"{model}: was exported without {', '.join(own.left_out)}, and its tools are not found on this machine; "
            "name their environment with --env, or export it again with --include and --include-options"
        )
    check_trust(settings, model, trust_remote_code, trusted=kept)
    for file in own.files if own and not kept else ():
        find_file(model, file)  # from the Hub, each is downloaded by itself
    tools = {name: kept[name][1] if name in kept else each for name, each in settings.tools.items()}
    settings = settings.model_copy(update={"tools": tools})
    return settings.with_code_named(lambda name: kept[name][0] if name in kept else _in(model, name))


def _in(model: str, tool: str) -> str:
    """An export names the tools that it carries relative to itself."""
    source, _, function = tool.rpartition(":")
    if not source.endswith(".py") or Path(source).is_absolute():
        return tool
    if not (file := find_file(model, source)):
        raise InputError(f"{model}: lacks {source}, the file of its tool {function}")
    return f"{file.absolute()}:{function}"
