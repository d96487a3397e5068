import pytest
from gpu.test_real_size import TEXT, TOWER, enlarged
from support import trainable


@pytest.fixture(scope="session")
def real_size(tiny_models, tmp_path_factory):
    """An adapter of a model as large as Qwen3-VL-2B. Its vocabulary stays tiny, as vLLM can ban only so many rows."""
    folder = tmp_path_factory.mktemp("real_size")
    text = {name: value for name, value in TEXT.items() if name != "vocab_size"}
    base = enlarged(tiny_models / "qwen3_vl", folder / "base", text, TOWER, "cuda")
    trainable(base, device="cuda").network.save_pretrained(folder / "adapter")
    return str(folder / "adapter")
