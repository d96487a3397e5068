from vsrl.envs import EnvSetup, RunningEpisode, load_settings
from vsrl.eval.report import build_report
from vsrl.records import Task


def played(video, times, evidence=({"start": 4, "end": 6},), **limits):
    task = Task(id="1", video=str(video), question="Which?", answer="7", evidence=evidence)
    running = RunningEpisode(EnvSetup(load_settings({"max_steps": 4, **limits})), task)
    for turn in (*(f"Action: seek({time})" for time in times), "Answer: 7"):
        running.step(turn)
    return running.episode()


def test_the_report_says_how_often_a_miss_and_a_hit_were_followed_by_another_call(video):
    episodes = [played(video, times) for times in ([1, 2, 5], [1], [5], [5, 1, 4])]
    expected = {"misses": 4, "hits": 4, "after_miss": 0.75, "after_hit": 0.25}
    assert build_report(episodes)["looks_again"] == expected


def test_an_answer_that_the_budget_forced_is_no_decision(video):
    for limit in ({"max_steps": 2}, {"max_frames": 2}):
        figures = build_report([played(video, [1, 2], **limit)])["looks_again"]
        assert figures == {"misses": 1, "hits": 0, "after_miss": 1, "after_hit": None}


def test_tasks_without_evidence_have_no_such_figure(video):
    assert build_report([played(video, [1, 2], evidence=())])["looks_again"] is None
