import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl import ToolError
from vsrl.envs.actions import Answer, Call, parse_action, write_action


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Thought: The sign is at 12 s.\nAction: seek(12)", Call("seek", (12,))),
        ("**Action:** scan(1, end=4)", Call("scan", (1,), {"end": 4})),
        ('Action: seek\nAction Input: {"time": 12}', Call("seek", named={"time": 12})),
        ("Action: zoom(top left)", Call("zoom", ("top left",))),
        ("Action: zoom([0, 0, 0.5, 0.5])", Call("zoom", ([0, 0, 0.5, 0.5],))),
        ("Action: status", Call("status")),
        ('<think>Answer: no</think><tool_call>{"name": "status", "arguments": {}}</tool_call>', Call("status")),
        ("Action: seek(__import__('os').getpid())", Call("seek", ("__import__('os').getpid()",))),
        ("<think>Hm.</think>\n<answer>7</answer>", Answer("7")),
        ("Thought: I saw it.\nFinal answer: 7", Answer("7")),
        ("I wonder.", None),
    ],
)
def test_parsing(text, action):
    assert parse_action(text) == action


@pytest.mark.parametrize("text", ["Action: seek(12", "Action: ?", "Action: seek(1)\nAction: seek(2)", "<tool_call>{"])
def test_a_malformed_call_is_a_mistake(text):
    with pytest.raises(ToolError):
        parse_action(text)


@given(
    st.sampled_from(["compact", "json"]),
    st.dictionaries(
        st.sampled_from(["a", "b", "c"]),
        st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text("ab, ()[]'\"\\=é")
        | st.lists(st.integers()),
    ),
)
def test_a_written_call_reads_back(dialect, arguments):
    call = parse_action(write_action(dialect, "A thought.", Call("tool", named=arguments)))
    assert (call.tool, [*call.positional, *call.named.values()]) == ("tool", list(arguments.values()))
