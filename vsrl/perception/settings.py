"""The `perception` section of an environment's YAML."""

from pydantic import Field, field_validator

from vsrl.support import Settings, split_endpoint

MAX_SIZE = 4096


class PerceptionSettings(Settings):
    detector: str = "facebook/detr-resnet-50"
    detector_size: int = Field(800, ge=32, le=MAX_SIZE)
    threshold: float | None = Field(None, gt=0, lt=1)
    labels: tuple[str, ...] = Field(("person", "car", "bicycle", "boat", "dog", "bag", "bottle", "chair"), min_length=1)
    embedder: str = "google/siglip-base-patch16-224"
    text_embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
    transcriber: str = "openai/whisper-base"
    observer: str = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    observer_size: int = Field(512, ge=32, le=MAX_SIZE)
    observer_tokens: int = Field(32, ge=1)
    concurrency: int = Field(8, ge=1, le=1024)

    @field_validator("observer")
    @classmethod
    def _check_address(cls, name: str) -> str:
        split_endpoint(name)
        return name
