"""Detectors from transformers: those with a fixed set of labels, and those that take any words."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torchvision.ops import nms

from vsrl.models.loading import explained
from vsrl.perception.backends import Detector, Found
from vsrl.perception.pretrained import load_network, run
from vsrl.video import Pixels

DUPLICATE_IOU = 0.6
MIN_SIDE = 0.002
OPEN_THRESHOLDS = {"grounding-dino": 0.35, "mm-grounding-dino": 0.35, "owlv2": 0.2, "owlvit": 0.1}
# COCO's 91 slots include these, but no picture was labelled with them, so a model never finds one.
NEVER_TRAINED = {"N/A", "street sign", "hat", "shoe", "eye glasses", "plate", "mirror", "window", "desk", "door"}
NEVER_TRAINED |= {"blender", "hair brush"}


def load_detector(name: str) -> Detector:
    with explained(name):
        kind = transformers.AutoConfig.from_pretrained(name).model_type
    return OpenDetector(name, OPEN_THRESHOLDS[kind]) if kind in OPEN_THRESHOLDS else FixedDetector(name)


class FixedDetector:
    labels: list[str] | None

    def __init__(self, name: str) -> None:
        self._network = load_network(transformers.AutoModelForObjectDetection, name)
        with explained(name):
            self._processor = transformers.AutoImageProcessor.from_pretrained(name)
        self._names = self._network.config.id2label
        is_coco = len(self._names) in (90, 91) and self._names.get(1) == "person"
        self.labels = [label for label in self._names.values() if not (is_coco and label in NEVER_TRAINED)]
        # DETR's scores come from a softmax, and run much higher than those of its successors.
        self._is_detr = self._network.config.model_type == "detr"
        self.usual_threshold = 0.94 if self._is_detr else 0.5
        _keep_boxes_exact(self._network)

    def detect(self, pictures: list[Pixels], labels: Sequence[str], threshold: float) -> list[list[Found]]:
        results = []
        for pixels in pictures:
            inputs = self._processor(pixels.copy(), do_resize=not self._is_detr, **_OPTIONS)
            [found] = self._processor.post_process_object_detection(run(self._network, inputs), threshold)
            names = [self._names.get(label, "N/A") for label in found["labels"].tolist()]
            results.append(_distinct(names, found["scores"], found["boxes"]))
        return results


class OpenDetector:
    labels: list[str] | None = None

    def __init__(self, name: str, usual_threshold: float) -> None:
        self.usual_threshold = usual_threshold
        self._network = load_network(transformers.AutoModelForZeroShotObjectDetection, name)
        with explained(name):
            self._processor = transformers.AutoProcessor.from_pretrained(name)
        self._reads_a_sentence = "grounding" in self._network.config.model_type

    def detect(self, pictures: list[Pixels], labels: Sequence[str], threshold: float) -> list[list[Found]]:
        return [self._detect(pixels, labels, threshold) for pixels in pictures]

    def _detect(self, pixels: Pixels, labels: Sequence[str], threshold: float) -> list[Found]:
        phrases = [" ".join(label.lower().replace(".", " ").split()) for label in labels]
        text = ". ".join(phrases) + "." if self._reads_a_sentence else phrases
        longest = (
            getattr(self._network.config, "max_text_len", None)
            or self._network.config.text_config.max_position_embeddings
        )
        padding = False if self._reads_a_sentence else "max_length"
        words = self._processor.tokenizer(
            text, padding=padding, truncation=True, max_length=longest, split_special_tokens=True, return_tensors="pt"
        )
        inputs = self._processor.image_processor(pixels.copy(), **_OPTIONS)
        inputs.update(words)
        with torch.no_grad():
            outputs = self._network(**inputs.to(self._network.device))
        height, width, _ = pixels.shape
        [found] = self._processor.post_process_grounded_object_detection(
            outputs, threshold=threshold, target_sizes=[(height, width)]
        )
        if self._reads_a_sentence:  # its own labels are loose runs of words, so take the best token's whole phrase
            scores, tokens = outputs.logits[0].sigmoid().max(-1)
            starts = [words.token_to_chars(token) for token in tokens[scores > threshold].tolist()]
            chosen = [min(str(text)[: span.start if span else 0].count("."), len(labels) - 1) for span in starts]
        else:
            chosen = found["labels"]
        boxes = found["boxes"] / found["boxes"].new_tensor([width, height] * 2)
        return _distinct([labels[index] for index in chosen], found["scores"], boxes)


_OPTIONS = {"return_tensors": "pt", "input_data_format": "channels_last"}


def _keep_boxes_exact(network: Any) -> None:
    """In bfloat16, a coordinate moves in steps of 1/256, which is a tenth of a distant person's width."""
    for name in ("bbox_predictor", "class_labels_classifier"):
        if head := getattr(network, name, None):
            exact = torch.autocast(network.device.type, enabled=False)(head.forward)
            head.forward = lambda features, exact=exact: exact(features.float())


def _distinct(labels: list[str], scores: torch.Tensor, boxes: torch.Tensor) -> list[Found]:
    boxes = boxes.float().clamp(0, 1)
    scores = scores.float()
    found = []
    for index in nms(boxes, scores, DUPLICATE_IOU).tolist():
        x0, y0, x1, y1 = (round(each, 4) for each in boxes[index].tolist())
        if min(x1 - x0, y1 - y0) >= MIN_SIDE and labels[index] != "N/A":
            found.append(Found(labels[index], round(scores[index].item(), 4), (x0, y0, x1, y1)))
    return found
