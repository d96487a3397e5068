"""Encoding each picture once, in this run or any later one, for as long as the vision tower is frozen."""

import copy
import functools
import hashlib
import threading
from collections import defaultdict
from typing import Any

import safetensors.torch
import torch
from cachetools import LRUCache

from vsrl.models.architectures.base import Architecture
from vsrl.models.cpu_linear import CPULinears
from vsrl.models.tokens import Image
from vsrl.support.cache import name_of, open_store
from vsrl.support.stopwatch import stopwatch

FEATURE_CACHE_BYTES = 2**30
PIXELS_PER_PASS = {"cpu": 2**18, "other": 2**23}  # a CPU is fastest while a pass fits in its caches

# Shared by the models of a process, since an adapter and its base have the same tower.
_cache: LRUCache[str, torch.Tensor] = LRUCache(FEATURE_CACHE_BYTES, lambda features: features.nbytes)
_lock = threading.RLock()  # the next batch may be sampled on another thread than the one that trains


class VisionEncoder:
    def __init__(self, architecture: Architecture, body: Any) -> None:
        self._architecture = architecture
        self._tower = copy.copy(body)
        self._tower._modules = {name: body._modules[name] for name in architecture.vision_modules}
        self.is_frozen = not any(weight.requires_grad for weight in self._tower.parameters())
        self._linears = CPULinears([self._tower] if self.is_frozen else [])

    def named_weights(self) -> list[tuple[str, torch.Tensor]]:
        return [(f"model.{name}", weight.data) for name, weight in self._tower.named_parameters()]

    def features(self, images: list[Image]) -> list[torch.Tensor]:
        """[levels, tokens, hidden] for each picture."""
        with _lock:
            return self._features(images)

    def _features(self, images: list[Image]) -> list[torch.Tensor]:
        found: dict[Image, torch.Tensor] = {}
        missing: defaultdict[tuple[tuple[int, ...], str], list[Image]] = defaultdict(list)
        for image in dict.fromkeys(images):
            if self.is_frozen and (features := self._recall(image)) is not None:
                found[image] = features
            else:
                missing[image.pixels.shape, image.kind].append(image)
        for ((height, width, _), _), alike in missing.items():
            count = max(1, PIXELS_PER_PASS["cpu" if self._is_on_cpu else "other"] // (height * width))
            for batch in (alike[start : start + count] for start in range(0, len(alike), count)):
                with self._linears.in_use():
                    found.update(zip(batch, self.encode(batch), strict=True))
                for image in batch if self.is_frozen else ():
                    self._keep(image, found[image].clone())  # a view would keep its whole batch alive
        return [found[image] for image in images]

    def has(self, image: Image) -> bool:
        return self._recall(image) is not None

    def encode(self, images: list[Image]) -> list[torch.Tensor]:
        with stopwatch.stage("vision"), torch.set_grad_enabled(torch.is_grad_enabled() and not self.is_frozen):
            return self._architecture.encode(self._tower, images)

    @property
    def _is_on_cpu(self) -> bool:
        """A GPU encodes a frame about as fast as a disk gives it, so only a CPU's features go there."""
        return bool(self._tower.device.type == "cpu")

    @functools.cached_property
    def _identity(self) -> str:
        """Of all that the features depend on, besides the picture."""
        weights = hashlib.sha256()
        for weight in self._tower.parameters():
            weights.update(weight.detach().flatten().view(torch.uint8).cpu().numpy())
        images = self._architecture.processor.image_processor.to_json_string()
        config = getattr(self._architecture.config, "vision_config", self._architecture.config).to_json_string()
        return name_of((weights.hexdigest(), images, config, type(self._architecture).__name__, self._tower.device))

    def _name(self, image: Image) -> str:
        return name_of((self._identity, image.digest))

    def _recall(self, image: Image) -> torch.Tensor | None:
        name = self._name(image)
        if name not in _cache and self._is_on_cpu and (stored := open_store("features").get(name, retry=True)):
            _cache[name] = safetensors.torch.load(stored)["features"]
        return _cache.get(name)

    def _keep(self, image: Image, features: torch.Tensor) -> None:
        _cache[self._name(image)] = features
        if self._is_on_cpu:
            stored = safetensors.torch.save({"features": features.contiguous()})
            open_store("features").add(self._name(image), stored, retry=True)
