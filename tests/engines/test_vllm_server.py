"""Against a stand-in for `vllm serve`. With VSRL_VLLM_PYTHON, vLLM's own code reads the same requests."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import pytest
import torch
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file, save_file
from support import read_rows
from train.killable import REWARD
from transformers import AutoModelForImageTextToText, AutoProcessor

from vsrl import InputError, evaluate, grpo, read_episodes, rft

ENV = {"system_prompt": "Look.", "max_turn_tokens": 5, "max_steps": 1, "overview": {"size": 64}}


class StandIn:
    def __init__(self, base):
        self.base, self.processing = base, {"do_resize": False}
        self.processor = AutoProcessor.from_pretrained(base)
        self.networks = {None: AutoModelForImageTextToText.from_pretrained(base)}
        self.exchanges, self.keys = [], set()
        self.lock = threading.Lock()

    def models(self, _):
        adapters = [{"id": name, "root": "", "parent": self.base} for name in self.networks if name]
        return {"data": [{"id": self.base, "root": self.base, "parent": None}, *adapters]}

    def load_lora_adapter(self, request):
        network = AutoModelForImageTextToText.from_pretrained(self.base)
        self.networks[request["lora_name"]] = PeftModel.from_pretrained(network, request["lora_path"])

    def unload_lora_adapter(self, request):
        del self.networks[request["lora_name"]]

    def generate(self, request):
        network, options = self.networks[request["model"]], request["sampling_params"]
        pictures = [Image.open(urlopen(part["url"])) for part in request["content_parts"]]  # data: URLs
        inputs = self.processor.image_processor(pictures, return_tensors="pt", **self.processing)
        counts, image = iter((inputs["image_grid_thw"].prod(1) // 4).tolist()), network.config.image_token_id
        ids = torch.tensor([[x for id in request["token_ids"] for x in [id] * (next(counts) if id == image else 1)]])
        torch.manual_seed(options["seed"])
        sampling = {"top_k": options["top_k"], "temperature": options["temperature"]} if options["temperature"] else {}
        output = network.generate(
            **{"input_ids": ids, "mm_token_type_ids": (ids == image).int(), **inputs},
            **{"do_sample": bool(sampling), **sampling, "max_new_tokens": options["max_tokens"]},
            **{"eos_token_id": options["stop_token_ids"], "suppress_tokens": list(map(int, options["logit_bias"]))},
            **{"output_scores": True, "return_dict_in_generate": True},
        )
        turn = output.sequences[0, ids.shape[1] :].tolist()
        logprobs = [scores[0].log_softmax(-1)[id].item() for id, scores in zip(turn, output.scores, strict=True)]
        content = [{"token_id": id, "logprob": logprob} for id, logprob in zip(turn, logprobs, strict=True)]
        choice = {"index": 0, "token_ids": turn, "logprobs": {"content": content}}
        self.exchanges.append((request, {"prompt_token_ids": ids[0].tolist(), "choices": [choice]}))
        return self.exchanges[-1][1]


@pytest.fixture
def server(tiny_models):
    stand_in = StandIn(str(tiny_models / "qwen3_vl"))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            stand_in.keys.add(self.headers["Authorization"])
            with stand_in.lock:
                reply = getattr(stand_in, self.path.rpartition("/")[2])(json.loads(body or "{}"))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        stand_in.url = f"http://127.0.0.1:{listener.server_port}"
        yield stand_in
        listener.shutdown()


@pytest.fixture
def options(adapters, tasks_file, tmp_path, server):
    return {"model": adapters["qwen3_vl"], "tasks": tasks_file, "output": tmp_path / "run", "env": ENV}


def test_grpo_samples_from_the_policy_that_is_trained(options, server, tmp_path):
    (tmp_path / "mine.py").write_text(REWARD)
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "max_steps": 2}
    learning = {"learning_rate": 1e-2, "temperature": 0.8, "rewards": {f"{tmp_path}/mine.py:judged_answer": 1}}
    grpo(**options, **sizes, **learning, vllm_url=server.url, bf16=False)
    steps = read_rows(options["output"] / "log.jsonl")[:-1]
    assert [entry["sampling/sampling_logp_difference/max"] < 1e-3 for entry in steps] == [True, True]
    assert steps[0]["grad_norm"] > 0
    assert len({request["model"] for request, _ in server.exchanges}) == 2 == len(server.networks)


def test_an_evaluation_has_the_episodes_of_a_local_one(options, server, tmp_path):
    evaluate(**options, vllm_url=server.url + "/v1")
    evaluate(**options | {"output": tmp_path / "local"}, dtype="float32")
    served, local = (read_episodes(tmp_path / name / "episodes.jsonl") for name in ("run", "local"))
    assert served == local and server.exchanges


def test_rejection_sampling_samples_there(options, server):
    with contextlib.suppress(InputError):  # a random model may get nothing right
        rft(**options, samples=2, vllm_url=server.url)
    assert len(read_episodes(options["output"] / "round-1" / "samples" / "000000.jsonl")) == 8
    assert {request["sampling_params"]["top_k"] for request, _ in server.exchanges} == {6}


def test_a_server_that_resizes_frames_is_refused(options, server):
    server.processing = {}
    with pytest.raises(InputError, match="do_resize"):
        evaluate(**options, vllm_url=server.url)


def test_a_server_of_another_model_is_refused(options, server):
    server.base = "Qwen/Other"
    with pytest.raises(InputError, match="serves Qwen/Other"):
        evaluate(**options, vllm_url=server.url)


def test_a_server_of_a_folder_with_the_same_name_is_refused_unless_it_is_a_copy(options, server, tmp_path, monkeypatch):
    copy = shutil.copytree(server.base, tmp_path / "old" / Path(server.base).name)
    monkeypatch.chdir(copy.parent)
    server.base = copy.name  # relative to a folder that is not known
    with pytest.raises(InputError, match="start the server with exactly that name"):
        evaluate(**options, vllm_url=server.url)
    server.base = str(copy)
    assert evaluate(**options, vllm_url=server.url, limit=1)["total"] == 1
    save_file({name: -each for name, each in load_file(copy / "model.safetensors").items()}, copy / "model.safetensors")
    with pytest.raises(InputError, match=f"serves {copy}"):
        evaluate(**options, vllm_url=server.url, overwrite=True)


def test_a_server_gets_only_the_key_that_is_named_for_it(options, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("VLLM_API_KEY", "for-vllm")
    for entries in ("", "#key_variable=VLLM_API_KEY"):
        evaluate(**options, vllm_url=server.url + entries, limit=1, overwrite=True)
    assert server.keys == {"Bearer no-key", "Bearer for-vllm"}


@pytest.mark.skipif("VSRL_VLLM_PYTHON" not in os.environ, reason="set VSRL_VLLM_PYTHON to a Python that has vllm")
def test_vllm_reads_the_requests_as_the_stand_in_does(options, server):
    evaluate(**options, vllm_url=server.url, temperature=0.7)
    command = [os.environ["VSRL_VLLM_PYTHON"], Path(__file__).with_name("read_with_vllm.py"), server.base]
    output = subprocess.run(command, input=json.dumps(server.exchanges), text=True, stdout=subprocess.PIPE, check=True)
    assert json.loads(output.stdout.splitlines()[-1]) == [reply["prompt_token_ids"] for _, reply in server.exchanges]
