"""Questions about planted instances, and a teacher's demonstrations of them."""

from vsrl.data_gen.generate import generate
from vsrl.data_gen.options import GenerateOptions

__all__ = ["GenerateOptions", "generate"]
