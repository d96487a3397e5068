"""Which paths the search leaves out."""

from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import Task
from vsrl.search.tree import Node, grow

STEP = '''
from typing import Literal

def step(context, to: Literal["back", "here", "on"]) -> str:
    """Move by a second."""
    context.cursor += {"back": -1, "here": 0, "on": 1}[to]
    return f"Second {context.cursor}."
'''


def test_a_detour_to_what_a_shorter_path_shows_is_redundant(video, tmp_path):
    (tmp_path / "tools.py").write_text(STEP)
    setup = EnvSetup(load_settings({"tools": ["seek", f"{tmp_path}/tools.py:step"], "overview": {"frames": 0}}))
    root = Node([RunningEpisode(setup, Task(id="1", video=str(video), question="What is at 5s?", answer="red"))])
    start = root.follow(("seek(number 1)",))
    assert not start.follow(('step("here")',)).is_redundant
    assert not start.follow(('step("back")', 'step("back")')).is_redundant
    assert start.follow(('step("back")', 'step("on")')).is_redundant


def test_no_call_is_made_before_its_turn_or_past_the_limit(video):
    setup = EnvSetup(load_settings({"tools": ["seek"], "overview": {"frames": 0}}))
    task = Task(id="1", video=str(video), question="What is at 5s?", answer="red")

    def made(node):
        return sum(1 + made(child) for child in node.children.values() if child)

    def alike(plan, prior):
        return float(bool(plan))

    root = Node([RunningEpisode(setup, task)])
    assert next(grow(root, alike, alike, 96)).plan == ("seek(number 1)",) and made(root) == 1
    root = Node([RunningEpisode(setup, task)])
    assert len(list(grow(root, alike, alike, 9))) < 9 == made(root)  # a second seek is redundant, and counts
