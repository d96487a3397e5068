"""Several calls in a turn, tools under other names, and how many frames are shown."""

import pytest

from vsrl import InputError, read_episodes
from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.records import Mark, write_episodes
from vsrl.rewards import no_repeats, valid_format
from vsrl.search.proposals import result_of
from vsrl.video.pairs import shown_parts

CROP = {"name": "crop", "parameters": {"path": None, "span": ["start", "end"]}, "fps": 1, "frames": 9, "clamp": True}


def begun(task, **env):
    return RunningEpisode(EnvSetup(load_settings(env)), task)


def test_a_turns_calls_run_in_order_and_cost_one_step(task, tmp_path):
    running = begun(task, max_calls_per_turn=4, max_steps=2)
    step = running.step("Action: seek(3)\nAction: seek(99)\nAction: zoom(top left)\nAction: seek(3)")
    assert step.result["times"] == [3, 3, 3] and step.observation.text.startswith("Call 2: Error: time must")
    assert not running.must_answer
    running.step("Answer: 7")
    write_episodes(tmp_path / "saved.jsonl", [running.episode()])
    [episode] = read_episodes(tmp_path / "saved.jsonl")
    assert episode == running.episode() and task.video not in str(episode.with_paths(lambda _: "moved").steps)
    assert (episode.tool_calls, no_repeats(task, episode), valid_format(task, episode)) == (4, 3 / 4, 1 / 2)


@pytest.mark.parametrize(("most", "message"), [(1, "one tool at a time"), (2, "at most 2 calls")])
def test_too_many_calls_are_a_mistake(task, most, message):
    step = begun(task, max_calls_per_turn=most).step("Action: seek(1)\n" * 3)
    assert message in step.error and not step.observation.frames


def test_a_turns_calls_share_the_frames(task):
    running = begun(task, max_calls_per_turn=2, max_frames=4)
    step = running.step("Action: scan(0, 9)\nAction: play(2)")
    assert (len(step.observation.frames), step.error, running.must_answer) == (4, "no frames are left.", True)


def test_a_tool_takes_another_projects_names(task):
    running = begun(task, tools={"scan": CROP, "seek": {"name": "frame"}})
    assert [tool.usage for tool in running.setup.tools.values()] == ["crop(span, path)", "frame(time)"]
    step = running.step('{"name": "crop", "arguments": {"path": "a.mp4", "span": ["0:13", 99]}}')
    assert (step.tool, step.result["times"]) == ("crop", [13, 14, 15, 16])
    assert "Use crop(span, path)" in running.step("Action: crop([1])").error
    assert "Use crop, frame" in running.step("Action: scan(1, 2)").error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"a": "strat"}}, "did you mean 'start'"),
        ({"parameters": {"a": "start", "b": "start"}}, "only once"),
        ({"parameters": {"end": "start"}}, "the same name"),
        ({"name": "crop video"}, "cannot be the name"),
        ({"name": "seek"}, "two tools are called"),
    ],
)
def test_a_bad_name_is_named(task, options, message):
    with pytest.raises(InputError, match=message):
        begun(task, tools={"seek": {}, "scan": options})


def test_with_its_tool_a_mark_is_shown_only_when_asked_for(task):
    running = begun(task.model_copy(update={"mark": Mark(time=3, point=(0.5, 0.5))}), tools=["marked"])
    assert not any(frame.drawings for frame in running.opening.frames)
    [frame] = running.step("Action: marked()").observation.frames
    assert frame.time == 3 and frame.drawings
    assert "nothing is marked" in begun(task, tools=["marked"]).step("Action: marked()").error


def test_a_zoom_on_the_mark_goes_back_to_its_frame(task):
    running = begun(task.model_copy(update={"mark": Mark(time=3, box=(0, 0.5, 0.25, 0.75))}))
    running.step("Action: seek(9)")
    [frame] = running.step('Action: zoom("the marked sign")').observation.frames
    assert (frame.time, running.cursor) == (3, 3) and frame.region == pytest.approx((0, 0.45, 0.3, 0.8))
    assert "region must be" in begun(task).step('Action: zoom("marked")').error


def test_the_overview_is_drawn_only_on_request_and_keeps_to_its_rate(task):
    setup = EnvSetup(load_settings({"overview": {"min_frames": 2, "frames": 5}}))
    drawn = [setup.with_drawn_overview(task, str(seed)) for seed in range(40)]
    assert {len(RunningEpisode(setup, each).opening.frames) for each in drawn} == {2, 3, 4, 5}
    assert len(RunningEpisode(setup, task).opening.frames) == 5
    assert len(begun(task, overview={"frames": 512, "fps": 0.5}).opening.frames) == 8
    with pytest.raises(InputError, match="min_frames"):
        begun(task, overview={"min_frames": 9})


def test_the_question_is_repeated_last_after_frames_and_after_nothing_else(task, tmp_path):
    running = begun(task, repeat_question=True, max_steps=3)
    status, mistake, look = (
        running.step(f"Action: {call}").observation for call in ("status()", "seek(99)", "seek(3)")
    )
    assert task.question not in status.as_text() + mistake.as_text()
    assert look.as_text() == f"3s: [image]\nNo more tools. Answer now.\n{task.text}"
    assert shown_parts(look, [None], False)[-1] == look.parts()[-1]
    assert result_of(running).as_text() == "3s: [image]"  # or a question that names its answer would be its evidence
    running.step("Answer: 7")
    write_episodes(tmp_path / "saved.jsonl", [running.episode()])
    assert read_episodes(tmp_path / "saved.jsonl") == [running.episode()]
