"""Encoding each picture once, for as long as the vision tower is frozen."""

import copy
from collections import defaultdict
from typing import Any

import torch
from cachetools import LRUCache

from vsrl.models.architectures.base import Architecture
from vsrl.models.cpu_linear import CPULinears
from vsrl.models.tokens import Image
from vsrl.support.stopwatch import stopwatch

FEATURE_CACHE_BYTES = 2**30
PIXELS_PER_PASS = {"cpu": 2**18, "other": 2**23}  # a CPU is fastest while a pass fits in its caches

# Shared by the models of a process, since an adapter and its base have the same tower.
_cache: LRUCache[tuple[int, bytes], torch.Tensor] = LRUCache(FEATURE_CACHE_BYTES, lambda features: features.nbytes)


class VisionEncoder:
    def __init__(self, architecture: Architecture, body: Any) -> None:
        self._architecture = architecture
        self._tower = copy.copy(body)
        self._tower._modules = {name: body._modules[name] for name in architecture.vision_modules}
        weights = list(self._tower.parameters())
        self.is_frozen = not any(weight.requires_grad for weight in weights)
        self._linears = CPULinears([self._tower] if self.is_frozen else [])
        sums = [weight.detach().sum(dtype=torch.float32).item() for weight in weights]
        self._identity = hash((body.dtype, body.device, *sums))

    def named_weights(self) -> list[tuple[str, torch.Tensor]]:
        return [(f"model.{name}", weight.data) for name, weight in self._tower.named_parameters()]

    def features(self, images: list[Image]) -> list[torch.Tensor]:
        """[levels, tokens, hidden] for each picture."""
        found: dict[Image, torch.Tensor] = {}
        missing: defaultdict[tuple[int, ...], list[Image]] = defaultdict(list)
        for image in dict.fromkeys(images):
            if self.is_frozen and (features := _cache.get((self._identity, image.digest))) is not None:
                found[image] = features
            else:
                missing[image.pixels.shape].append(image)
        for (height, width, _), alike in missing.items():
            count = max(1, PIXELS_PER_PASS["cpu" if self._tower.device.type == "cpu" else "other"] // (height * width))
            for batch in (alike[start : start + count] for start in range(0, len(alike), count)):
                with self._linears.in_use():
                    found.update(zip(batch, self.encode(batch), strict=True))
                if self.is_frozen:  # cloned, because a view would keep its whole batch alive
                    _cache.update({(self._identity, image.digest): found[image].clone() for image in batch})
        return [found[image] for image in images]

    def encode(self, images: list[Image]) -> list[torch.Tensor]:
        with stopwatch.stage("vision"), torch.set_grad_enabled(torch.is_grad_enabled() and not self.is_frozen):
            return self._architecture.encode(self._tower, images)
