"""In vLLM's own environment: check requests and replies against its types, and print the prompts that it makes."""

import asyncio
import json
import sys

from vllm.config import DeviceConfig, ModelConfig, VllmConfig
from vllm.entrypoints.scale_out.token_in_token_out.protocol import GenerateRequest, GenerateTokensResponse
from vllm.renderers import renderer_from_config
from vllm.renderers.chat_utils import AsyncMultiModalItemTracker


async def prompt_of(body, reply, model, renderer):
    request = GenerateRequest.model_validate(body)
    GenerateTokensResponse.model_validate(reply)
    for name, value in body["sampling_params"].items():  # it would drop an unknown one in silence
        assert json.loads(json.dumps(getattr(request.sampling_params, name))) == value, name
    tracker = AsyncMultiModalItemTracker(model)
    parser = tracker.create_parser()
    for part in request.content_parts:
        parser.parse_image(part["url"], None)
    pictures, _ = await tracker.resolve_items()
    [made] = await renderer.render_cmpl_async([{"prompt_token_ids": request.token_ids, "multi_modal_data": pictures}])
    return made["prompt_token_ids"]


async def main():
    model = ModelConfig(sys.argv[1], max_model_len=4096, mm_processor_kwargs={"do_resize": False})
    renderer = renderer_from_config(VllmConfig(model_config=model, device_config=DeviceConfig("cpu")))
    print(json.dumps([await prompt_of(*exchange, model, renderer) for exchange in json.load(sys.stdin)]))


if __name__ == "__main__":
    asyncio.run(main())
