import pytest

from vsrl.exporter.secrets import in_environment, without_secrets

RANDOM = "q7Zr2Lw9" * 3


@pytest.mark.parametrize(
    ("code", "secret"),
    [
        ("PASSWORD = it = 'two words'", "two words"),
        ("myToken: str = 'abcdefgh'\nit = myToken", "abcdefgh"),
        ("it = {'url': 'here', 'headers': {'X-Api-Key': 'abc'}}", "abc"),
        ("SECRETS = {'maps': 'abc', 'mail': b'xyz'}\nit = SECRETS", "xyz"),
        ("it = dict(api_key='abc')", "abc"),
        ("import os\nit = os.environ.get('NO_SUCH_SECRET', 'abc')", "abc"),
        ("it = 'postgres://me:abc@db/videos'", "abc"),
        (f"it = '{RANDOM}'", RANDOM),
        (f"it = f'Bearer {RANDOM} {{1}}'", RANDOM),
        (f"it = 1  # was {RANDOM}", RANDOM),
        ("it = ['of this process']", "of this process"),
    ],
)
def test_a_secret_is_read_from_the_environment_and_the_code_does_the_same(code, secret, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "of this process")
    code, secrets, before, after = f'"""Doc."""\nfrom __future__ import annotations\n{code}\n', {}, {}, {}
    copy = without_secrets(code, [], secrets)
    exec(code, before)
    with in_environment(secrets):
        exec(copy, after)
    assert secret not in copy and after["it"] == before["it"]


def test_code_without_a_secret_is_copied_as_it_is():
    code = (
        "MODEL = 'HuggingFaceTB/SmolVLM2-256M-Video-Instruct'  # small\nKEY = 'time'\nEOS_TOKEN = '<|im_end|>'\n"
        f"REVISION = '{RANDOM}'\nPROMPT = 'Basic questions about a task-specific-key-frame.'\n"
        "CACHE_KEY = 'brightness'\n"
    )
    assert without_secrets(code, ["CACHE_KEY"], {}) == code
