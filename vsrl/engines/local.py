"""The engine that a local model was given when it was loaded."""

from vsrl.engines.general import GeneralEngine
from vsrl.engines.packed import PackedEngine
from vsrl.engines.plain import PlainEngine
from vsrl.models import VLM


def engine_of(vlm: VLM) -> type[PlainEngine]:
    return PackedEngine if vlm.is_packed else GeneralEngine
