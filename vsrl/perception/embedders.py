"""Pictures and texts as vectors."""

from typing import Any

import torch
import transformers
from torch.nn.functional import normalize

from vsrl.models.cpu_linear import CPULinears
from vsrl.models.loading import best_device, choose_dtype, explained
from vsrl.perception.detection import Vector
from vsrl.perception.pretrained import load_network, run
from vsrl.video import Pixels

BATCH = 8
MAX_SENTENCE_TOKENS = 256


class PictureEmbedder:
    """SigLIP, CLIP and their kind."""

    def __init__(self, name: str) -> None:
        self._network = load_network(transformers.AutoModel, name)
        with explained(name):
            self._processor = transformers.AutoProcessor.from_pretrained(name)
        layers = [x for path, x in self._network.named_modules() if path == "vision_model.encoder"]
        if choose_dtype("auto", best_device()) == torch.bfloat16:  # once, where autocast would do it for each batch
            for layer in (x for each in layers for x in each.modules() if isinstance(x, torch.nn.Linear)):
                layer.bfloat16()
        self._linears = CPULinears(layers)
        if head := getattr(getattr(self._network, "vision_model", None), "head", None):
            head.register_forward_pre_hook(_with_patches_outermost)

    def embed_pictures(self, pictures: list[Pixels]) -> Vector:
        def embed(batch: list[Pixels]) -> torch.Tensor:
            copies = [pixels.copy() for pixels in batch]
            inputs = self._processor.image_processor(copies, return_tensors="pt", input_data_format="channels_last")
            return run(self._network.get_image_features, inputs).pooler_output

        with self._linears.in_use():
            return _in_batches(embed, pictures)

    def embed_texts(self, texts: list[str]) -> Vector:
        def embed(batch: list[str]) -> torch.Tensor:
            # SigLIP was trained on text padded to its full length, and reads any other badly.
            length = self._network.config.text_config.max_position_embeddings
            inputs = _tokenise(self._processor.tokenizer, batch, "max_length", length)
            return run(self._network.get_text_features, inputs).pooler_output

        return _in_batches(embed, texts)


class SentenceEmbedder:
    """Models that average their tokens, as MiniLM, MPNet and E5 do."""

    def __init__(self, name: str) -> None:
        self._network = load_network(transformers.AutoModel, name)
        with explained(name):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def embed_texts(self, texts: list[str]) -> Vector:
        def embed(batch: list[str]) -> torch.Tensor:
            inputs = _tokenise(self._tokenizer, batch, True, MAX_SENTENCE_TOKENS)
            return (run(self._network, inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)

        return _in_batches(embed, texts)


def _with_patches_outermost(_: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """The same values. In any other layout, SigLIP's pooling copies its frozen weights for each patch."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1), *inputs[1:]


def _tokenise(tokenizer: Any, texts: list[str], padding: str | bool, length: int) -> Any:
    return tokenizer(
        texts, padding=padding, truncation=True, max_length=length, split_special_tokens=True, return_tensors="pt"
    )


def _in_batches(embed: Any, items: list[Any]) -> Vector:
    rows = torch.cat([embed(items[start : start + BATCH]).float() for start in range(0, len(items), BATCH)])
    return normalize(rows).cpu().numpy()
