"""Steps of GRPO with hundreds of frames, where a stand-in server and a stand-in loss each take a set time.

All else is real: the trainer, decoding, tokens and requests. docs/performance.md has the method.
"""

import argparse
import base64
import io
import itertools
import json
import multiprocessing
import random
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

import av
import torch
from PIL import Image
from transformers import TrainerCallback

import vsrl
from vsrl.engines.endpoint import data_url
from vsrl.models import Chat, TokenScores
from vsrl.models.loading import load_architecture
from vsrl.models.tokens import Image as Picture
from vsrl.records import Task
from vsrl.support import write_jsonl
from vsrl.train.rl.trainer import EpisodeTrainer
from vsrl.video import Clip, render_all

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import tiny_models

GROUP, TURNS = 8, 3
LOGPROB = -1.0  # of every token, to the server and to the loss alike


class StandIn:
    """Lays a prompt out as vLLM does, and knows a frame by its name once it has been sent. An episode seeks twice."""

    def __init__(self, model: str, turn_seconds: float, duration: float) -> None:
        self._model, self._turn_seconds, self._duration = model, turn_seconds, duration
        self._architecture = load_architecture(model)
        self._chat = Chat(self._architecture, "", [])
        self._layouts: dict[str, list[int]] = {}
        self._adapters: list[str] = []

    def models(self, _: Any) -> Any:
        adapters = [{"id": name, "parent": self._model} for name in self._adapters]
        return {"data": [{"id": self._model, "root": self._model, "max_model_len": 2**20}, *adapters]}

    def load_lora_adapter(self, request: Any) -> None:
        self._adapters.append(request["lora_name"])

    def unload_lora_adapter(self, request: Any) -> None:
        self._adapters.remove(request["lora_name"])

    def generate(self, request: Any) -> Any:
        began, sampling, config = time.perf_counter(), request["sampling_params"], self._architecture.config
        layouts, placeholders = (
            map(self._layout, request.get("content_parts", [])),
            (config.image_token_id, config.video_token_id),
        )
        ids = [x for id in request["token_ids"] for x in (next(layouts) if id in placeholders else [id])]
        if sampling["max_tokens"] == 1:
            return {"choices": [{"logprobs": {"content": [{"logprob": 0}]}}]}
        rng = random.Random(sampling["seed"])
        is_last = request["token_ids"].count(self._chat.end_of_turn) >= 2 * TURNS
        text = f"Answer: {rng.randrange(2)}" if is_last else f"Action: seek({rng.uniform(0, self._duration):.1f})"
        turn = self._chat.reply(text)
        time.sleep(max(self._turn_seconds - (time.perf_counter() - began), 0))
        choice = {"token_ids": turn, "logprobs": {"content": [{"logprob": LOGPROB}] * len(turn)}}
        return {"prompt_token_ids": ids, "choices": [choice]}

    def _layout(self, part: dict[str, str]) -> list[int]:
        if "url" not in part:
            return self._layouts[part["uuid"]]
        config, file = self._architecture.config, io.BytesIO(base64.b64decode(part["url"].partition(",")[2]))
        if part["type"] == "image_url":
            rows, columns = self._architecture.grid(*Image.open(file).size)
            layout = [config.image_token_id] * rows * columns
        else:
            with av.open(file) as container:
                stream = container.streams.video[0]
                rows, columns = self._architecture.grid(stream.height, stream.width)
                seconds = f"<{float(0.5 / stream.average_rate):.1f} seconds>"
            layout = [*self._architecture.tokenizer.encode(seconds), config.vision_start_token_id]
            layout += [*[config.video_token_id] * rows * columns, config.vision_end_token_id]
        self._layouts[part.get("uuid", "")] = layout
        return layout


def listener_of(stand_in: StandIn, received: Any) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with received.get_lock():
                received.value += len(body)
            reply = getattr(stand_in, self.path.rpartition("/")[2])(json.loads(body or "{}"))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_: Any) -> None:
            pass

    class Listener(ThreadingHTTPServer):
        request_queue_size = 1024

    return Listener(("127.0.0.1", 0), Handler)


def write_tasks(videos: Path, count: int, seconds: float, file: Path) -> None:
    """Each has its own window of a video, so that no step finds its frames in a cache."""
    paths = [path.resolve() for path in sorted(videos.iterdir()) if Clip(str(path)).duration >= seconds]
    rows = []
    for number in range(count):
        path = str(paths[number % len(paths)])
        start = random.Random(number).uniform(0, Clip(path).duration - seconds)
        rows.append({"video": path, "start": start, "end": start + seconds, "question": "Any?", "answer": "1"})
    write_jsonl(file, rows)


def bytes_as_pictures(model: str, episodes: list[Any]) -> int:
    """What release 8946406 sent for these: on each turn, every frame so far as PNG. Its tokens are left out."""
    architecture, sizes = load_architecture(model), {}
    for frame, pixels in render_all(frame for episode in episodes for frame in episode.frames).items():
        sizes[frame] = len(data_url(architecture.resized(Picture.of(pixels, *architecture.grid(*pixels.shape[:2])))))
    return sum(
        sizes[frame] * (len(episode.steps) - turn)
        for episode in episodes
        for turn, observation in enumerate(episode.observations)
        for frame in observation.frames
    )


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    model, tasks = str(folder / "model"), folder / "tasks.jsonl"
    tiny_models.save(Path(model), "qwen3_vl")
    write_tasks(options.videos, options.groups * options.steps, options.video_seconds, tasks)
    episodes, ends = [], []

    def right(task: Task, episode: Any) -> float:
        episodes.append(episode)
        return float(episode.answer == task.answer)

    def score(vlm: Any, network: Any, traces: list[Any], *_: Any) -> TokenScores:
        time.sleep(options.loss_seconds / options.groups)
        weight = next(weight for weight in network.parameters() if weight.requires_grad)
        logprobs = torch.full([sum(len(trace.targets) for trace in traces)], LOGPROB) + 0 * weight.sum().cpu()
        return TokenScores(logprobs.to(vlm.device), None)

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(time.perf_counter())

    processes = multiprocessing.get_context("fork")  # the server has a process of its own, as a real one has
    received = processes.Value("q", 0)
    listener = listener_of(StandIn(model, options.server_seconds / TURNS, options.video_seconds - 1), received)
    server = processes.Process(target=listener.serve_forever, daemon=True)
    server.start()
    env = {"tools": {"seek": {"size": options.size}}, "overview": {"frames": options.frames, "size": options.size}}
    env |= {"max_steps": TURNS - 1} | ({"frames_as_video": False} if options.pictures else {})
    sizes = {
        "num_generations": GROUP,
        "per_device_train_batch_size": GROUP,
        "gradient_accumulation_steps": options.groups,
    }
    given = {"model": model, "tasks": tasks, "output": folder / "run", "env": env, "rewards": [right], **sizes}
    given |= {"max_steps": options.steps, "sample_steps": 0, "bf16": False, "callbacks": [Clock()]}
    given |= {} if options.in_turns else {"overlap": True}
    try:
        with mock.patch.multiple(EpisodeTrainer, scorer=staticmethod(score), skips_idle_rows=False):
            vsrl.grpo(**given, vllm_url=f"http://127.0.0.1:{listener.server_port}")
    finally:
        server.kill()
    assert len(episodes) == options.steps * options.groups * GROUP and {len(x.steps) for x in episodes} == {TURNS}
    step = fmean(later - earlier for earlier, later in itertools.pairwise(ends))
    before = bytes_as_pictures(model, episodes)
    return {
        "bytes_a_step": round(received.value / options.steps),
        "bytes_a_step_as_pictures": round(before / options.steps),
        "bytes_ratio": before / received.value,
        "seconds_a_step": step,
        "step_over_longer": step / max(options.server_seconds, options.loss_seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, default=Path(__file__).parents[2] / "shared" / "footage" / "videos")
    parser.add_argument("--video-seconds", type=float, default=30)
    parser.add_argument("--groups", type=int, default=16)
    parser.add_argument("--frames", type=int, default=256)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--steps", type=int, default=4, help="of which the first is not timed")
    parser.add_argument("--server-seconds", type=float, default=60, help="for the three turns of an episode")
    parser.add_argument("--loss-seconds", type=float, default=60, help="of a step")
    parser.add_argument("--in-turns", action="store_true", help="sample and train in turns")
    parser.add_argument("--pictures", action="store_true", help="show the overview as pictures")
    parser.add_argument("--json", type=Path, help="file for the figures")
    options = parser.parse_args()
    if not options.videos.is_dir():
        parser.error(f"{options.videos}: no such folder; name one with --videos")
    if options.steps < 2:
        parser.error("--steps: needs at least 2")
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(options, Path(folder))
    print(json.dumps(figures, indent=2))
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
