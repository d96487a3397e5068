"""Tiny random models of the real classes. They show that the plumbing is right, and nothing about accuracy."""

import string

import numpy as np
import pytest
import torch
import transformers
from stand_ins import MODELS, Player

from vsrl.perception.detectors import load_detector

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def owlv2():
    words = [*string.ascii_lowercase, *(f"{x}</w>" for x in string.ascii_lowercase), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({word: id for id, word in enumerate(words)}, [], model_max_length=16)
    config = transformers.Owlv2Config(
        text_config={**SMALL, "vocab_size": len(words), "bos_token_id": 52, "eos_token_id": 53},
        vision_config={**SMALL, "image_size": 64, "patch_size": 16},
        projection_dim=32,
        initializer_factor=0.1,
    )
    images = transformers.Owlv2ImageProcessor(size={"height": 64, "width": 64})
    return config, transformers.Owlv2Processor(images, tokenizer)


def grounding_dino():
    words = ["[PAD]", "[UNK]", "[MASK]", "red", "square", "dog", *(f"w{n}" for n in range(1010))]
    words[101], words[102], words[1012] = "[CLS]", "[SEP]", "."  # the model has these ids built in
    backbone = transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    config = transformers.GroundingDinoConfig(
        backbone_config=backbone,
        text_config={"model_type": "bert", **SMALL, "vocab_size": len(words)},
        **{"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
        num_queries=8,
    )
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 256})
    tokenizer = transformers.BertTokenizer({word: id for id, word in enumerate(words)})
    return config, transformers.GroundingDinoProcessor(images, tokenizer)


@pytest.fixture(scope="module", params=[owlv2, grounding_dino])
def detector(request, tmp_path_factory):
    folder, (config, processor) = tmp_path_factory.mktemp("detector"), request.param()
    torch.manual_seed(0)
    transformers.AutoModelForZeroShotObjectDetection.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def test_its_boxes_are_those_of_transformers_own_steps(detector):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 120, 3), np.uint8)
    [ours] = load_detector(detector).detect([pixels], ["red square", "dog"], 1e-3)
    processor = transformers.AutoProcessor.from_pretrained(detector)
    model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(detector)
    outputs = model(**processor(images=pixels, text=[["red square", "dog"]], return_tensors="pt"))
    [theirs] = processor.post_process_grounded_object_detection(outputs, threshold=1e-3, target_sizes=[(60, 120)])
    boxes = (theirs["boxes"].detach().numpy() / [120, 60, 120, 60]).clip(0, 1)
    assert ours and all(np.abs(boxes - each.box).max(axis=1).min() < 1e-3 for each in ours)
    assert {each.label for each in ours} <= {"red square", "dog"}


def test_the_tools_pass_it_any_words(detector, scene, tmp_path):
    models = {**MODELS, "detector": detector, "threshold": 0.01}
    rollout = Player(tmp_path, {"tools": ["detect", "track"], "perception": models}, video=str(scene))
    assert {each["label"] for each in rollout("detect(a golf cart)")["objects"]} == {"golf cart"}
    assert rollout("track(1, 0.5)")["path"][-1]["time"] == 0.5
    assert "objects" in rollout(f"detect({'very ' * 400}long)")
