"""Loading a local model, laying a conversation out as its tokens, and scoring them."""

from vsrl.models.architectures import Architecture
from vsrl.models.chat import Chat
from vsrl.models.loading import best_device, choose_dtype, find_file, load_for_inference, load_for_training
from vsrl.models.lora import Lora
from vsrl.models.scoring import TokenScores, score, score_plainly
from vsrl.models.tokens import Token, Trace
from vsrl.models.vlm import VLM
from vsrl.support.hub_kernels import import_bitsandbytes_offline

import_bitsandbytes_offline()
