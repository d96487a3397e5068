"""Pictures and texts as vectors."""

from typing import Any

import torch
import transformers
from torch.nn import Linear, MultiheadAttention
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
        tower = [x for path, x in self._network.named_modules() if path == "vision_model"]
        products = [x for each in tower for x in each.modules() if isinstance(x, Linear | MultiheadAttention)]
        for layer in products:
            if choose_dtype("auto", best_device()) == torch.bfloat16:  # once, where autocast would for each batch
                layer.bfloat16()
            if isinstance(
                layer, MultiheadAttention
            ):  # SigLIP's pooling. torch would copy frozen weights for each patch
                layer.requires_grad_()
        self._linears = CPULinears(tower)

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


def _tokenise(tokenizer: Any, texts: list[str], padding: str | bool, length: int) -> Any:
    return tokenizer(
        texts, padding=padding, truncation=True, max_length=length, split_special_tokens=True, return_tensors="pt"
    )


def _in_batches(embed: Any, items: list[Any]) -> Vector:
    rows = torch.cat([embed(items[start : start + BATCH]).float() for start in range(0, len(items), BATCH)])
    return normalize(rows).cpu().numpy()
