"""Questions about planted instances, about real footage or from the user, and demonstrations of them."""

from vsrl.data_gen.generate import generate
from vsrl.data_gen.options import GenerateOptions
