"""Model families, and sampling from and scoring with a local model."""

from vsrl.models.chat import Chat
from vsrl.models.family import Family
from vsrl.models.loading import (
    Lora,
    best_device,
    choose_dtype,
    find_file,
    load_for_inference,
    load_for_training,
    load_outline,
    load_unmerged,
    merged,
)
from vsrl.models.sampling import CachedSampler, Sampler
from vsrl.models.scoring import Scores, score, score_plainly
from vsrl.models.tokens import Token, Trace
from vsrl.models.vlm import VLM

__all__ = [
    "VLM",
    "CachedSampler",
    "Chat",
    "Family",
    "Lora",
    "Sampler",
    "Scores",
    "Token",
    "Trace",
    "best_device",
    "choose_dtype",
    "find_file",
    "load_for_inference",
    "load_for_training",
    "load_outline",
    "load_unmerged",
    "merged",
    "score",
    "score_plainly",
]
