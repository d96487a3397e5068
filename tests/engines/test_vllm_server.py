"""Against a stand-in for `vllm serve`. benchmarks/vllm_agreement.py makes the like checks against a real one."""

import base64
import contextlib
import io
import json
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import av
import numpy as np
import psutil
import pytest
import torch
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file, save_file
from support import read_rows, trainable
from train.killable import REWARD
from transformers import AutoModelForImageTextToText, AutoProcessor, TrainerCallback

from vsrl import InputError, evaluate, grpo, read_episodes, rft, sft
from vsrl.agent.actor import sampler_of
from vsrl.engines import vllm_launch
from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode
from vsrl.models import Chat
from vsrl.models.loading import load_architecture
from vsrl.models.tokens import images_in

ENV = {"system_prompt": "Look.", "max_turn_tokens": 5, "max_steps": 1, "overview": {"size": 64}}


class StandIn:
    def __init__(self, base):
        self.base, self.processing = base, {"do_resize": False}
        self.processor = AutoProcessor.from_pretrained(base)
        self.networks = {base: AutoModelForImageTextToText.from_pretrained(base)}
        self.context_tokens, self.logprobs_are_raw, self.ignores_adapters = 4096, False, False
        self.before_reply = lambda request: None
        self.exchanges, self.keys = [], set()
        self.media, self.received = {}, []  # what it holds by name, and the name of each that came in full
        self.lock = threading.Lock()

    def models(self, _):
        adapters = [{"id": name, "root": "", "parent": self.base} for name in self.networks if name.startswith("vsrl-")]
        base = {"id": next(iter(self.networks)), "root": self.base, "max_model_len": self.context_tokens}
        return {"data": [base, *adapters]}

    def load_lora_adapter(self, request):
        network = AutoModelForImageTextToText.from_pretrained(self.base)
        adapted = network if self.ignores_adapters else PeftModel.from_pretrained(network, request["lora_path"])
        self.networks[request["lora_name"]] = adapted

    def unload_lora_adapter(self, request):
        del self.networks[request["lora_name"]]

    def generate(self, request):
        network, options = self.networks[request["model"]], request["sampling_params"]
        ids, inputs = request["token_ids"], {}
        if parts := request.get("content_parts"):
            if any("url" not in part and part["uuid"] not in self.media for part in parts):
                return {"error": {"message": "Cache miss for image at index 0 but data is not provided."}}
            self.received += dict.fromkeys(part["uuid"] for part in parts if "url" in part)
            self.media |= {part["uuid"]: self._processed(part) for part in parts if "url" in part}
            items = [self.media[part["uuid"]] for part in parts]
            image, video = network.config.image_token_id, network.config.video_token_id
            layouts = (item["input_ids"][0].tolist() for item in items)
            ids = [x for id in ids for x in (next(layouts) if id in (image, video) else [id])]
            names = {name for item in items for name in item if "pixel" in name or "grid" in name}
            inputs = {name: torch.cat([item[name] for item in items if name in item]) for name in names}
            inputs["mm_token_type_ids"] = (torch.tensor([ids]) == image) + 2 * (torch.tensor([ids]) == video)
        if "temperature" not in options:  # it only brings frames
            return {}
        turn, logprobs = self._sample(network, {"input_ids": torch.tensor([ids]), **inputs}, options)
        self.exchanges += [request] * bool(parts)
        choice = {"token_ids": turn, "logprobs": {"content": [{"logprob": each} for each in logprobs]}}
        return {"prompt_token_ids": ids, "choices": [choice]}

    def _processed(self, part):
        file, options = io.BytesIO(urlopen(part["url"]).read()), {"return_tensors": "pt", **self.processing}  # data:
        if part["type"] == "image_url":
            return self.processor(text="<|image_pad|>", images=[Image.open(file)], **options)
        with av.open(file) as container:
            rate = float(container.streams.video[0].average_rate)
            frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        metadata = {"total_num_frames": len(frames), "fps": rate, "frames_indices": list(range(len(frames)))}
        options |= {"video_metadata": [metadata], "do_sample_frames": False, "cap_pixels_per_frame": False}
        return self.processor(text="<|video_pad|>", videos=[frames], **options)

    def completions(self, request):
        embeddings = torch.load(io.BytesIO(base64.b64decode(request["prompt_embeds"])))
        turn, logprobs = self._sample(self.networks[request["model"]], {"inputs_embeds": embeddings[None]}, request)
        self.exchanges.append(request)
        return {"choices": [{"token_ids": turn, "logprobs": {"token_logprobs": logprobs}}]}

    def _sample(self, network, inputs, options):
        def biased(_, logits):
            logits = logits.clone()
            for id, bias in options["logit_bias"].items():
                logits[:, int(id)] += bias
            return logits

        torch.manual_seed(options.get("seed", 0))
        sampling = {"top_k": options.get("top_k", 0), "temperature": float(options["temperature"])}
        output = network.generate(
            **inputs,
            **({"do_sample": True, **sampling} if options["temperature"] else {}),
            **{"max_new_tokens": options["max_tokens"], "eos_token_id": options.get("stop_token_ids")},
            **{"logits_processor": [biased], "output_scores": True, "output_logits": True},
            return_dict_in_generate=True,
        )
        rows = output.logits if self.logprobs_are_raw else output.scores
        turn = output.sequences[0, -len(rows) :].tolist()
        return turn, [row[0].log_softmax(-1)[id].item() for id, row in zip(turn, rows, strict=True)]


both_ways = pytest.mark.parametrize("family", ["qwen3_vl", "smolvlm"])  # with pictures, and with embeddings


@pytest.fixture
def family():
    return "qwen3_vl"


@pytest.fixture
def server(tiny_models, family):
    stand_in = StandIn(str(tiny_models / family))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            stand_in.keys.add(self.headers["Authorization"])
            stand_in.before_reply(json.loads(body or "{}"))
            with stand_in.lock:
                reply = getattr(stand_in, self.path.rpartition("/")[2])(json.loads(body or "{}"))
            self.send_response(400 if reply and "error" in reply else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = False  # one that is still inside torch when Python exits would abort it
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        stand_in.url = f"http://127.0.0.1:{listener.server_port}"
        yield stand_in
        listener.shutdown()


@pytest.fixture
def options(adapters, family, tasks_file, tmp_path, server):
    return {"model": adapters[family], "tasks": tasks_file, "output": tmp_path / "run", "env": ENV}


@pytest.fixture
def program(server, tmp_path, monkeypatch):
    """An environment whose `vllm` stands in front of the server, and a function that says how it was started."""
    file = tmp_path / "vllm env" / "bin" / "vllm"
    file.parent.mkdir(parents=True)
    file.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('fake_vllm.py').read_text()}")
    file.chmod(0o700)
    monkeypatch.setenv("STAND_IN", server.url.rpartition(":")[2])
    monkeypatch.setenv("STARTED", str(tmp_path / "started.json"))
    return str(file.parents[1]), lambda: json.loads((tmp_path / "started.json").read_text())


def all_end(pids):
    def is_running(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_running, pids))


@pytest.fixture
def steps(options, tmp_path):
    (tmp_path / "mine.py").write_text(REWARD)
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "max_steps": 2, "bf16": False}
    learning = {"learning_rate": 1e-2, "temperature": 0.8, "rewards": {f"{tmp_path}/mine.py:judged_answer": 1}}
    return options | sizes | learning


@both_ways
def test_grpo_samples_and_validates_the_policy_that_is_trained(steps, server, program, family):
    environment, started = program
    steps["env"] = ENV | {"frames_as_video": family == "qwen3_vl"}
    grpo(**steps, vllm=environment, validation=steps["tasks"], allow_shared_footage=True)
    log = read_rows(steps["output"] / "log.jsonl")[:-1]
    assert [entry["sampling/sampling_logp_difference/max"] < 1e-3 for entry in log] == [True, True]
    assert log[0]["grad_norm"] > 0 and "validation/accuracy" in log[1]
    assert len({request["model"] for request in server.exchanges}) == 3 and len(server.networks) == 2
    assert all_end(started()["pids"])


def any_score(task, episode):
    """No two episodes have the same, so every step moves the weights."""
    return zlib.crc32(ascii(episode.steps[-1].action).encode()) / 2**32


def samplers_of(server):
    """For each turn that was sampled in training, the number of its adapter, in the order in which they came."""
    names = [x["model"] for x in server.exchanges if x.get("sampling_params", x)["temperature"]]
    return [list(dict.fromkeys(names)).index(name) for name in names]


@pytest.mark.parametrize(("iterations", "is_behind"), [(1, [False, True, True]), (2, [False, False, True, True])])
def test_with_overlap_the_next_batch_is_sampled_during_the_last_update_before_it(steps, server, iterations, is_behind):
    turns_in_time = []

    class Waits(TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **_):
            deadline = time.monotonic() + 20
            while state.global_step == iterations - 1 and len(server.exchanges) < 8 and time.monotonic() < deadline:
                time.sleep(0.01)
            turns_in_time.append(len(server.exchanges))

    steps |= {"env": ENV | {"max_steps": 0}, "max_steps": len(is_behind), "num_iterations": iterations}
    steps["rewards"] = [any_score]
    history = grpo(**steps, vllm_url=server.url, overlap=True, callbacks=[Waits()]).history
    assert turns_in_time[:iterations] == [4, 8][-iterations:]
    assert [row["sampling/sampling_logp_difference/max"] > 1e-3 for row in history if "loss" in row] == is_behind
    assert samplers_of(server) == ([0] * 8 + [1] * 4 if iterations == 1 else [0] * 4 + [1] * 4)


@both_ways
def test_an_overlapped_run_resumes_to_the_same_weights(steps, server, tmp_path):
    """Only the run that is stopped validates, and so gives the server newer weights before each save."""

    class Stops(TrainerCallback):
        def on_save(self, args, state, control, **_):
            if state.global_step == 2:
                raise KeyboardInterrupt

    steps |= {"vllm_url": server.url, "overlap": True, "max_steps": 4, "save_steps": 1, "sample_steps": 0}
    steps |= {"validation": steps["tasks"], "allow_shared_footage": True, "rewards": [any_score]}
    grpo(**steps | {"output": tmp_path / "whole"})
    with pytest.raises(KeyboardInterrupt):
        grpo(**steps, validation_steps=1, callbacks=[Stops()])
    grpo(**steps)
    weights = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "run"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_a_stopped_run_does_not_wait_for_the_batch_that_is_being_sampled(steps, server):
    has_ended = threading.Event()

    class Stops(TrainerCallback):
        def on_step_end(self, *_, **__):
            raise KeyboardInterrupt

    server.before_reply = lambda request: "seed" in str(request) and len(server.exchanges) >= 4 and has_ended.wait(60)
    with pytest.raises(KeyboardInterrupt):
        grpo(**steps | {"env": ENV | {"max_steps": 0}}, vllm_url=server.url, overlap=True, callbacks=[Stops()])
    assert len(server.exchanges) == 4
    has_ended.set()


def test_sft_validates_there(options, data, server):
    given = {"model": options["model"], "output": options["output"], "env": ENV, "validation": options["tasks"]}
    sft(**given, demonstrations=data / "demonstrations.jsonl", max_steps=1, bf16=False, vllm_url=server.url)
    assert len(server.exchanges) >= 4


@pytest.mark.parametrize(("fault", "message"), [("logprobs_are_raw", "logprobs-mode"), ("ignores_adapters", "off by")])
def test_a_server_that_would_bias_the_update_is_refused(steps, server, fault, message):
    setattr(server, fault, True)
    with pytest.raises(InputError, match=message):
        grpo(**steps | {"temperature": 0.3}, vllm_url=server.url)
    assert not (steps["output"] / "vsrl.json").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"use_vllm": True}, "give --vllm"),
        ({"overlap": True}, "overlap: needs vllm"),
        ({"overlap": True, "vllm": "env", "vllm_importance_sampling_correction": False}, "left on"),
        ({"vllm_mode": "server"}, "give --vllm"),
        ({"vllm": "env", "load_in_4bit": True}, "another policy"),
        ({"vllm": "no/such/env"}, "neither vLLM's program nor"),
    ],
)
def test_options_that_cannot_work_are_refused(steps, given, message):
    with pytest.raises(InputError, match=message):
        grpo(**steps, **given)


def test_an_adapter_of_the_projector_is_refused(options, server, tmp_path):
    trainable(server.base, projector=True).network.save_pretrained(tmp_path / "projector")
    with pytest.raises(InputError, match="adapter of the projector"):
        evaluate(**options | {"model": tmp_path / "projector"}, vllm_url=server.url)


def test_the_server_is_started_for_the_adapter_and_stopped_after_an_error(options, program, monkeypatch):
    environment, started = program
    monkeypatch.setenv("TORCHELASTIC_USE_AGENT_STORE", "True")
    with pytest.raises(KeyError), vllm_launch.serving(options["model"], environment, lora_rank=24):
        raise KeyError
    wanted = {"--max-lora-rank": "32", "--logprobs-mode": "processed_logprobs", "--host": "127.0.0.1"}
    assert wanted.items() <= started()["flags"].items() and "do_resize" in started()["flags"]["--mm-processor-kwargs"]
    assert "TORCHELASTIC_USE_AGENT_STORE" not in started()["variables"] and all_end(started()["pids"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_server_ends_when_its_owner_is_killed(options, program):
    environment, started = program

    def own():
        with vllm_launch.serving(options["model"], environment):
            os.kill(os.getpid(), signal.SIGKILL)

    owner = multiprocessing.get_context("fork").Process(target=own)
    owner.start()
    owner.join()
    assert owner.exitcode == -signal.SIGKILL and all_end(started()["pids"])


def test_a_server_that_is_named_takes_the_place_of_a_recipes(steps, server):
    grpo(**steps | {"max_steps": 1}, vllm="no-such-environment", vllm_url=server.url)
    assert server.exchanges


def test_a_server_that_cannot_start_says_why(options, program):
    with pytest.raises(InputError, match="ValueError: No available memory"):
        evaluate(**options, vllm=f"'{program[0]}' --fail")


def test_an_episode_goes_on_while_another_is_sampled(options, server, task, monkeypatch):
    """The first turn is held back until the other episode has taken a step."""
    has_stepped, step, waits = threading.Event(), RunningEpisode.step, iter([True])
    monkeypatch.setattr(RunningEpisode, "step", lambda *arguments: has_stepped.set() or step(*arguments))
    actor = sampler_of(options["model"], EnvSetup(EnvSettings(**ENV)), server.url)
    in_time = []
    server.before_reply = lambda x: "seed" in str(x) and next(waits, False) and in_time.append(has_stepped.wait(20))
    episodes = actor.rollout([task, task], 1, ["a", "b"])
    assert in_time == [True] and episodes == actor.rollout([task, task], 1, ["a", "b"])


@pytest.mark.parametrize(("as_video", "count"), [(False, 4 + 1), (True, 2 + 1)])
def test_a_frame_is_sent_once_for_all_the_turns_of_a_group(options, server, task, as_video, count):
    actor = sampler_of(options["model"], EnvSetup(EnvSettings(**ENV, frames_as_video=as_video)), server.url)
    call = Chat(load_architecture(server.base), "", []).reply("Action: seek(3)")
    server._sample = lambda *_: (call, [0.0] * len(call))
    actor.rollout([task] * 4, 1, list("abcd"))
    assert len(server.exchanges) == 8 and len(server.received) == len(set(server.received)) == count


def test_frames_that_the_server_has_dropped_are_sent_again(options, server, task):
    actor = sampler_of(options["model"], EnvSetup(EnvSettings(**ENV)), server.url)
    expected = actor.rollout([task] * 2, 1, ["a", "b"])
    generate = server.generate
    server.generate = lambda request: server.media.clear() or generate(request)
    assert actor.rollout([task] * 2, 1, ["a", "b"]) == expected


def test_episodes_keep_within_the_servers_context(options, server):
    server.context_tokens = 20
    assert evaluate(**options, vllm_url=server.url, limit=1)["stops"] == {"context": 1}
    with pytest.raises(InputError, match="holds 20 tokens"):
        evaluate(**options | {"env": ENV | {"max_context_tokens": 500}}, vllm_url=server.url, overwrite=True)


@pytest.mark.parametrize("name", ["qwen3_vl", "qwen2_vl", "gemma3", "internvl", "lfm2_vl"])
def test_a_models_own_processor_expands_the_placeholders_to_the_same_tokens(tiny_models, name):
    architecture = load_architecture(str(tiny_models / name))
    wide, small = np.zeros((130, 260, 3), np.uint8), np.ones((64, 64, 3), np.uint8)
    tokens = Chat(architecture, "Look.", []).opening([wide, small, "At 3 s:", small, "What?"])
    text = architecture.tokenizer.decode(architecture.unexpanded(tokens))
    pictures = [list(map(architecture.resized, images_in(tokens)))]
    made = architecture.processor(
        text=[text], images=pictures, add_special_tokens=False, **architecture.served_processing
    )
    assert list(made["input_ids"][0]) == architecture.ids(tokens)


@both_ways
def test_an_evaluation_has_the_episodes_of_a_local_one(options, server, tmp_path):
    evaluate(**options, vllm_url=server.url + "/v1", dtype="float32")
    evaluate(**options | {"output": tmp_path / "local"}, dtype="float32")
    served, local = (read_episodes(tmp_path / name / "episodes.jsonl") for name in ("run", "local"))
    assert [each.steps for each in served] == [each.steps for each in local] and server.exchanges


def test_rejection_sampling_samples_there(options, server):
    with contextlib.suppress(InputError):  # a random model may get nothing right
        rft(**options, samples=2, vllm_url=server.url)
    assert len(read_episodes(options["output"] / "round-1" / "samples" / "000000.jsonl")) == 8
    assert {request["sampling_params"]["top_k"] for request in server.exchanges} == {6}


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
