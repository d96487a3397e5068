"""Against `transformers serve` on loopback, and against a mock for the faults that a real server will not show."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from stand_ins import MODELS, Player
from support import ROOT, read_rows, write_rows

from vsrl import InputError
from vsrl.agent import load_actor, settings_for, write_card
from vsrl.engines import endpoint, rate_limits
from vsrl.engines.keys import KeySettings, key_for
from vsrl.envs import EnvSettings, EnvSetup, RunningEpisode
from vsrl.eval.evaluate import evaluate
from vsrl.eval.options import EvalOptions
from vsrl.exporter.folder import export
from vsrl.exporter.options import ExportOptions
from vsrl.memory import build_indexes
from vsrl.protocols import Call, Turn
from vsrl.records import Task, write_episodes
from vsrl.support import RequestError, read_yaml
from vsrl.train.options import DEFAULT_MODEL, SFTOptions
from vsrl.train.sft import sft

KEY = "not-a-real-key-1234"


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--host", address[0], "--device", "cpu"]
    with subprocess.Popen([*command, "--port", str(address[1])]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.2)
            yield f"http://{address[0]}:{address[1]}/v1"
        finally:
            process.kill()


def test_a_served_observer_sees_the_frame(server, scene, tmp_path):
    env = {"tools": ["inspect"], "perception": {"observer": f"{DEFAULT_MODEL}@{server}", "observer_tokens": 12}}
    rollout = Player(tmp_path, env, video=str(scene))
    assert "blue" in rollout('inspect("What colour is the square?", 11)')["text"].lower()


@pytest.mark.parametrize("preset", ["videoagent", "lenswalk", "videoseeker"])
def test_a_preset_is_played_through_the_server(preset, server, tiny_models, scene, stand_ins, tmp_path):
    """A tiny model learns by heart a call from the preset's example, and then its answer."""
    env = read_yaml(ROOT / "envs" / f"{preset}.yaml") | {"perception": MODELS, "max_steps": 1}
    call = re.search(r"Action: .*", env["system_prompt"])[0]
    env |= {"system_prompt": "Look.", "overview": {"frames": 0}}
    setup = EnvSetup(EnvSettings(**env))
    task = Task(id="q", video=str(scene), question="What?", answer="7")
    build_indexes(setup.indexes, setup.videos_to_index([task]))
    running = RunningEpisode(setup, task)
    running.step(call)
    running.step("Answer: 7")
    write_episodes(tmp_path / "one.jsonl", [running.episode()])
    learning = {"learning_rate": 1e-2, "max_steps": 80, "bf16": False, "lora_r": 64}
    model, demonstrations = str(tiny_models / "qwen3_vl"), tmp_path / "one.jsonl"
    sft(SFTOptions(model=model, demonstrations=demonstrations, output=tmp_path / "sft", **learning))
    export(ExportOptions(model=str(tmp_path / "sft"), output=tmp_path / "export"))
    [episode] = load_actor(f"{tmp_path / 'export'}@{server}", setup, "auto").rollout([task], 0, ["0"])
    assert (episode.steps[0].action, episode.steps[0].error, episode.answer) == (call, None, "7")


def test_a_served_policy_calls_tools_and_is_shown_their_frames(server, tiny_models, task, tmp_path):
    """A tiny model learns one tool call by heart, for the server to parse."""
    env = {"dialect": "json", "tools": ["seek"], "system_prompt": "Look.", "overview": {"frames": 0}, "max_steps": 1}
    running = RunningEpisode(EnvSetup(EnvSettings(**env)), task)
    for turn in (Turn(calls=[Call("seek", named={"time": 3})]), Turn(answer="7")):
        running.step(running.setup.protocol.write(turn))
    write_episodes(tmp_path / "one.jsonl", [running.episode()])
    demonstration = {"demonstrations": tmp_path / "one.jsonl", "learning_rate": 1e-2, "max_steps": 60, "bf16": False}
    sft(SFTOptions(model=str(tiny_models / "qwen3_vl"), output=tmp_path / "sft", **demonstration))
    export(ExportOptions(model=str(tmp_path / "sft"), output=tmp_path / "export"))

    tasks = write_rows(tmp_path / "tasks.jsonl", [task.model_dump(exclude_defaults=True)])
    report = evaluate(EvalOptions(model=f"{tmp_path}/export@{server}", tasks=tasks, output=tmp_path))
    first, _ = read_rows(tmp_path / "episodes.jsonl")[0]["steps"]
    assert first["action"] == running.steps[0].action
    assert (report["failed"], report["mean_frames"]) == (0, 1)


@pytest.fixture
def mock(monkeypatch):
    """Plays `statuses` in turn, and then repeats the last. Like some real servers, it quotes the key in errors."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.headers.append(self.headers)
            server.may_reply.wait()
            with lock:
                status = server.statuses.pop(0) if server.statuses[1:] else server.statuses[0]
                server.busy += 1
                server.most_busy = max(server.most_busy, server.busy)
            time.sleep(0.05)
            with lock:
                server.busy -= 1
            error = {"error": {"message": server.error or f"No: {self.headers['Authorization']}"}}
            body = {200: {"choices": [server.choice]}, 203: {}}.get(status, error)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            for header in server.reply_headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    monkeypatch.setenv("MOCK_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        lock, server.busy, server.most_busy = threading.Lock(), 0, 0
        server.requests, server.error, server.may_reply = [], None, threading.Event()
        server.choice = {"message": {"role": "assistant", "content": "Answer: 7"}}
        server.may_reply.set()
        server.headers, server.reply_headers = [], {"Retry-After-Ms": "1"}
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.model = f"mock@{server.url}#key_variable=MOCK_KEY"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_reply.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("statuses", "failed"),
    [([429, 500, 200], 0), ([500] * (endpoint.RETRIES + 1) + [200], 1), ([400, 200], 1), ([203], 4)],
)
def test_a_failed_request_is_a_failure_and_no_wrong_answer(mock, tasks_file, tmp_path, caplog, statuses, failed):
    mock.statuses = list(statuses)
    with pytest.raises(InputError, match="every task failed") if failed == 4 else nullcontext():
        evaluate(EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path, concurrency=1))
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["failed"], report["correct"]) == (failed, 4 - failed)
    assert KEY not in caplog.text + "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())


def test_an_empty_reply_is_a_failure_with_its_cause(mock, task):
    mock.statuses, mock.choice = [200], {"message": {"role": "assistant"}, "finish_reason": "content_filter"}
    assert "content_filter" in play(mock.model, task).failure


HALF_A_CALL = {"id": "1", "type": "function", "function": {"name": "seek", "arguments": '{"ti'}}


@pytest.mark.parametrize("message", [{}, {"content": "<think>It is 7, or"}, {"tool_calls": [HALF_A_CALL]}])
def test_a_reply_that_is_cut_off_is_the_policys_own_failure(mock, task, message):
    mock.statuses, mock.choice = [200], {"message": {"role": "assistant", **message}, "finish_reason": "length"}
    episode = play(mock.model, task, max_steps=1)
    assert episode.is_cut_off and not (episode.failure or episode.answer)
    [sent_back] = [each for each in mock.requests[-1]["messages"] if each["role"] == "assistant"]
    assert sent_back["content"] and "tool_calls" not in sent_back


def test_so_is_a_full_context(mock, task):
    mock.statuses, mock.error = [400], "This model's maximum context length is 8192 tokens."
    episode = play(mock.model, task)
    assert episode.stop == "context" and not episode.failure


def play(model, task, **env):
    return load_actor(model, EnvSetup(EnvSettings(**env)), "auto").rollout([task], 0, ["0"])[0]


def test_fields_of_a_request_can_be_set_and_dropped(mock, task):
    mock.statuses = [200]
    play(mock.model, task, dialect="json")
    play(
        f"{mock.model}&temperature=null&seed=null&limit_field=max_tokens&reasoning_tokens=4&reasoning_effort=low", task
    )
    usual, changed = ({x: y for x, y in each.items() if x not in ("model", "messages")} for each in mock.requests)
    assert (usual["max_completion_tokens"], usual["parallel_tool_calls"], usual["temperature"]) == (96 + 2048, False, 0)
    assert changed == {"max_tokens": 100, "reasoning_effort": "low"}


@pytest.mark.parametrize(
    ("error", "requests"),
    [("Unsupported value: 'temperature'", 1), ("This model cannot see", endpoint.REFUSALS_TO_STOP)],
)
def test_a_refusal_that_will_recur_stops_the_run(mock, tasks_file, tmp_path, error, requests):
    mock.statuses, mock.error = [400], error
    with pytest.raises(InputError, match=error):
        evaluate(EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path, concurrency=1))
    assert len(mock.requests) == requests


def test_ctrl_c_does_not_wait_for_a_request_that_hangs(mock, tasks_file, tmp_path):
    mock.statuses = [200]
    mock.may_reply.clear()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    stopped = threading.Event()

    def interrupt_this_thread():
        while not mock.requests:
            time.sleep(0.01)
        for _ in range(10):  # Python drops one that arrives within a finaliser
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
            if stopped.wait(5):
                return
        mock.may_reply.set()

    threading.Thread(target=interrupt_this_thread).start()
    with pytest.raises(KeyboardInterrupt):
        evaluate(EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path))
    stopped.set()
    assert not mock.may_reply.is_set()


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_trained_policy_gets_its_frames_in_the_tools_result(mock, task, tmp_path, is_ours):
    call = {"id": "1", "type": "function", "function": {"name": "seek", "arguments": '{"time": 3}'}}
    mock.statuses, mock.choice = [200], {"message": {"role": "assistant", "tool_calls": [call]}}
    if is_ours:
        write_card(tmp_path, EnvSettings())
    play(mock.model.replace("mock", str(tmp_path)), task, dialect="json", max_steps=1)
    last = mock.requests[-1]["messages"][-1]
    assert last["role"] == ("tool" if is_ours else "user") and "image_url" in last["content"][1]


def test_requests_run_side_by_side_up_to_the_limit(mock, tasks_file, tmp_path):
    mock.statuses = [200]
    evaluate(EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path, concurrency=2))
    assert mock.most_busy == 2


def test_a_refused_key_stops_the_run_and_is_not_quoted(mock, tasks_file, tmp_path):
    mock.statuses = [401]
    with pytest.raises(InputError, match=r"Bearer \[key\].*MOCK_KEY"):
        evaluate(EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path))


def test_an_observers_failure_is_not_cached_or_shown_to_the_policy(mock, scene, tmp_path):
    mock.statuses = [400, 200]
    rollout = Player(tmp_path, {"tools": ["describe"], "perception": {"observer": mock.model}}, video=str(scene))
    with pytest.raises(InputError, match="400"):
        rollout("describe()")
    assert rollout("describe()")["text"] == "Answer: 7"


def test_a_downloaded_model_cannot_name_a_server_and_an_address_holds_no_secret(mock, tmp_path):
    write_card(tmp_path, EnvSettings(perception={"observer": mock.model}))
    with pytest.raises(InputError, match="name its YAML with --env"):
        settings_for(str(tmp_path), None)
    for name in (
        mock.model.replace("//", "//me:secret@"),
        f"{mock.model}&api_key=1",
        f"m@{mock.url}#key_variable={KEY}",
    ):
        with pytest.raises(InputError, match="put the key in an environment variable"):
            settings_for(name, None)


def test_a_server_is_sent_its_own_key_and_nothing_of_the_account_with_openai(mock, monkeypatch):
    mock.statuses = [200]
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer for-openai\nX-Gateway-Key: for-openai")
    for name in (f"mock@{mock.url}", mock.model):
        endpoint.Endpoint(name, 1).reply([["Hello"]], 5)
    assert [each.get_all("Authorization") for each in mock.headers] == [["Bearer no-key"], [f"Bearer {KEY}"]]
    assert not any("for-openai" in str(each) for each in mock.headers)


@pytest.mark.parametrize(
    ("url", "base_url", "entries", "sent"),
    [
        ("https://api.openai.com/v1", "", {}, "openai"),
        ("https://eu.api.openai.com/v1", "", {}, "openai"),
        ("https://api.openai.com.example/v1", "", {}, None),
        ("http://localhost:8000/v1", "", {}, None),
        ("https://llm.example/v1", "https://llm.example/v1/", {}, "openai"),
        ("https://api.openai.com/v1", "https://llm.example/v1", {}, None),
        ("https://llm.example/v1", "", {"key_variable": "OWN"}, "own"),
        ("http://[::1]:8000/v1", "", {"key_variable": "OWN"}, "own"),
        ("http://node.example/v1", "", {"key_variable": "OWN", "key_over_http": True}, "own"),
        ("http://node.example/v1", "", {"key_variable": "OWN"}, InputError("unencrypted")),
        ("http://api.openai.com/v1", "", {}, InputError("unencrypted")),
        ("https://llm.example/v1", "", {"key_variable": "UNSET"}, InputError("is not set")),
    ],
)
def test_which_key_an_address_would_get(url, base_url, entries, sent, monkeypatch):
    """No request is made."""
    for name, value in {"OPENAI_API_KEY": "openai", "OWN": "own", "OPENAI_BASE_URL": base_url}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=str(sent)) if isinstance(sent, InputError) else nullcontext():
        assert key_for(url, KeySettings(**entries)) == sent


@pytest.fixture
def waits(monkeypatch):
    """They are only noted."""
    noted = []
    monkeypatch.setattr(rate_limits, "sleep", noted.append)
    monkeypatch.setattr(rate_limits, "time", lambda: 0)
    return noted


@pytest.mark.parametrize(
    ("hint", "expected"),
    [(None, [15] * 8), ("soon", [15] * 5), ("70", [70, 70]), ("Thu, 01 Jan 1970 00:00:50 GMT", [50])],
)
def test_a_rate_limit_is_waited_out(mock, waits, hint, expected):
    mock.statuses, mock.reply_headers = [429] * len(expected) + [200], {"Retry-After": hint} if hint else {}
    assert endpoint.Endpoint(mock.model, 1).reply([["Hello"]], 5) == ["Answer: 7"] and waits == expected


def test_a_limit_that_does_not_lift_is_waited_for_only_once(mock, waits):
    mock.statuses, mock.reply_headers, server = [429], {}, endpoint.Endpoint(mock.model, 1)
    for _ in range(2):
        with pytest.raises(RequestError, match="429"):
            server.reply([["Hello"]], 5)
    assert sum(waits) == rate_limits.MOST_WAIT_SECONDS
    mock.statuses = [200, 429, 200]
    assert server.reply([["One"], ["Two"]], 5) == ["Answer: 7"] * 2


@pytest.mark.parametrize("statuses", [[429], [503], [503, 429]], ids=str)
def test_a_request_is_sent_once_for_each_wait_and_waits_three_minutes_in_all(mock, waits, statuses):
    mock.statuses, mock.reply_headers = list(statuses), {"Retry-After": "70"}
    with pytest.raises(RequestError):
        endpoint.Endpoint(mock.model, 1).reply([["Hello"]], 5)
    assert waits == [70, 70] and len(mock.requests) == 3


def test_a_served_observer_confirms_with_a_yes(mock):
    mock.statuses, odds = [200], []
    for reply in ("**Yes**, it does.", "No.", "Yesterday's paper."):
        mock.choice = {"message": {"role": "assistant", "content": reply}}
        odds += endpoint.Endpoint(mock.model, 1).log_odds_of_yes([["Is it?"]], 5)
    assert odds == [1, -1, -1]


def test_a_finished_evaluation_of_a_served_model_is_not_taken_for_todays(mock, tasks_file, tmp_path):
    mock.statuses, options = [200], EvalOptions(model=mock.model, tasks=tasks_file, output=tmp_path)
    evaluate(options)
    with pytest.raises(InputError, match="a model on a server, which may have changed"):
        evaluate(options)
