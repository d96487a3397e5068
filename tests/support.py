"""Videos whose frames carry their own number, and other things that several tests need."""

import json
import logging
import os
import threading
from contextlib import contextmanager
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import av
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from vsrl.cli import main
from vsrl.engines.packed import PackedEngine
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.models import Lora, load_for_training

ROOT = Path(__file__).parents[1]
FOOTAGE = Path(os.environ.get("VSRL_FOOTAGE", ROOT.parent / "shared" / "footage"))
needs_footage = pytest.mark.skipif(not FOOTAGE.is_dir(), reason="no real footage; set VSRL_FOOTAGE")
BITS = 10


def numbered(number, width=160, height=96):
    """The top half spells the number in stripes. The bottom left quarter is red, to show which way is up."""
    pixels = np.zeros((height, width, 3), np.uint8)
    for bit in range(BITS):
        pixels[: height // 2, bit * width // BITS : (bit + 1) * width // BITS] = 255 * (number >> bit & 1)
    pixels[height // 2 :, : width // 2, 0] = 255
    return pixels


def number_on(pixels):
    height, width, _ = pixels.shape
    return sum(int(pixels[height // 4, (2 * bit + 1) * width // (2 * BITS), 1] > 127) << bit for bit in range(BITS))


def write_video(path, times=None, codec="libx264", options=None, first=0, prepare=None, muxer=None, rate=10):
    """Frame `first + n` is shown at `times[n]`. By default, 16 s at 10 frames a second."""
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=rate, options={"g": "24", **(options or {})})
        stream.width, stream.height = 160, 96
        tick = Fraction(1, 1000 if times else rate)
        stream.codec_context.time_base = tick
        if prepare:
            prepare(container, stream)
        for number, time in enumerate(times or [Fraction(n, rate) for n in range(16 * rate)]):
            frame = av.VideoFrame.from_ndarray(numbered(first + number), "rgb24")
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_copy(source, path, scale=None):
    """In another container. With a scale, it is encoded again too, and badly."""
    with av.open(str(source)) as original, av.open(str(path), "w") as copy:
        old = original.streams.video[0]
        if scale is None:
            new = copy.add_stream_from_template(old)
            for packet in filter(lambda packet: packet.size, original.demux(old)):
                packet.stream = new
                copy.mux(packet)
            return path
        new = copy.add_stream("libx264", rate=old.average_rate, options={"crf": "32", "preset": "ultrafast"})
        new.width, new.height = (2 * round(side * scale / 2) for side in (old.width, old.height))
        for frame in original.decode(old):
            copy.mux(new.encode(frame))
        copy.mux(new.encode(None))
    return path


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def replayed(episode):
    running = RunningEpisode(EnvSetup(load_settings(episode.environment)), episode.task, episode.max_steps)
    for step in episode.steps:
        running.step(step.action)
    return running.episode(episode.tokens, episode.is_cut_off)


@contextmanager
def served(reply):
    """The name of a model on a mock server, which says `reply(text, pictures)` of the whole conversation."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            contents = [each["content"] for each in messages if each["role"] != "system"]
            parts = [part for each in contents for part in ([{"text": each}] if isinstance(each, str) else each)]
            pictures = [urlopen(part["image_url"]["url"]) for part in parts if "image_url" in part]  # data: URLs
            said = reply("".join(part.get("text", "") for part in parts), [np.array(Image.open(x)) for x in pictures])
            self.send_response(200 if said else 400)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"role": "assistant", "content": said}}]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"mock@http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def vsrl(*arguments):
    """The command, in this process."""
    try:
        main([str(argument) for argument in arguments])
    finally:
        logging.getLogger("vsrl").handlers, logging.getLogger("vsrl").propagate = [], True


def weights(folder):
    return load_file(Path(folder) / "adapter_model.safetensors")


def trainable(model, projector=False, device="cpu", **lora):
    """With an adapter that is not zero, so that all of its weights have gradients."""
    torch.manual_seed(0)
    vlm = load_for_training(model, torch.float32, torch.device(device), Lora(4, 8, projector=projector, **lora))
    for name, weight in vlm.network.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return vlm


def scripted(script_for, base=PackedEngine, reply=None):
    """Runs the model as usual, but its first turns are `script_for(row)`, since a random model calls no tools."""

    class Scripted(base):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self._scripts = {}

        def generate(self, traces):
            write = reply or self._vlm.chat.reply
            for trace in traces:
                if trace not in self._scripts:
                    self._scripts[trace] = [id for turn in script_for(len(self._scripts)) for id in write(turn)]
            return super().generate(traces)

        def _choose(self, places, *arguments):
            choices = super()._choose(places, *arguments)
            for index, (trace, number) in enumerate(places):
                if number < len(self._scripts[trace]):
                    choices[index] = torch.searchsorted(self._vlm.vocabulary, self._scripts[trace][number])
            return choices

    return Scripted


# Unequal turns and numbers of frames, with shared beginnings, a bad call, and one episode twice.
SCRIPTS = [
    ["Answer: 1"],
    ["Action: seek(3)", "Answer: 7"],
    ["Action: seek(3)", "Action: zoom(top)", "Action: scan(1, 9, 3)", "Answer: 2"],
    ["Action: seek(99)", "Action: seek(5)", "Answer: 7"],
    ["Action: seek(3)", "Answer: 7"],
]
