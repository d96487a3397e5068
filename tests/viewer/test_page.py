"""The page, in a real Chromium."""

import dataclasses
import functools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import scripted, vsrl, write_rows

from vsrl.agent import actor, roll_out
from vsrl.records import Evidence, read_episodes, write_episodes
from vsrl.support import write_json_by_name

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\"><!--"
STROKES = """all => all.map(x => [
    x.textContent, +x.children[1].getAttribute("stroke-width"), x.children[1].getAttribute("stroke-dasharray")
])"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))

    def open_page(*arguments):
        vsrl("view", *arguments, "--output", tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


@pytest.fixture
def evaluation(data, tmp_path):
    """Demonstrations that are scored as a policy's episodes. The first `wrong` of them are spoilt."""

    def make(name, wrong=0, count=16, **changes):
        played = read_episodes(data / "demonstrations.jsonl")
        episodes = [
            episode.model_copy(
                update={
                    "task": episode.task.model_copy(update={"id": f"t{number}", **changes}),
                    "answer": "99" if number < wrong else episode.task.answer,
                }
            )
            for number, episode in enumerate((played * count)[:count])
        ]
        write_episodes(tmp_path / "played.jsonl", episodes)
        vsrl("score", "--predictions", tmp_path / "played.jsonl", "--output", tmp_path / name)
        return episodes

    return make


def test_a_run_has_curves_results_and_episodes_to_filter(show, evaluation, tmp_path):
    evaluation("run/eval/checkpoint-100")
    episodes = evaluation("run/eval/checkpoint-20", wrong=4)
    write_rows(tmp_path / "run" / "log.jsonl", [{"step": n, "loss": 1 / n, "kl": float("nan")} for n in range(1, 40)])
    page = show(tmp_path / "run")
    expect(page.locator("#training svg[role=img]")).to_have_count(1)
    expect(page.locator("#results tr").nth(1)).to_contain_text("eval/checkpoint-2075.0%")
    expect(page.locator("#results tr").nth(2)).to_contain_text("+25.0 (")
    expect(page.locator("#set")).to_have_value("eval/checkpoint-100")

    page.select_option("#set", label="eval/checkpoint-20")
    page.select_option("#outcome", "right")
    expect(page.locator(".list button")).to_have_count(12)
    page.select_option("#outcome", "")
    episode = next(each for each in episodes if each.task.family in ("read", "colour") and each.tool_calls == 1)
    family = episode.task.family
    page.select_option("#family", family)
    expect(page.locator(".list button")).to_have_count(sum(each.task.family == family for each in episodes))
    page.locator(".list button", has_text=episode.task.id + episode.task.question).click()
    expect(page.locator("#detail .policy")).to_have_text([step.action for step in episode.steps])
    expect(page.locator("#detail .rewards")).to_contain_text("evidence 1")
    assert page.locator("#detail img").evaluate_all("all => all.map(x => x.naturalWidth)") == [128] * 4 + [256]

    # The look falls within the evidence on the timeline, and the box lies where the evidence is in the frame.
    look, span, box, frame = (
        page.locator(f"#detail {x}").last.bounding_box() for x in (".look", ".evidence", ".box", "img")
    )
    assert span["x"] < look["x"] < span["x"] + span["width"]
    assert (box["x"] - frame["x"]) / frame["width"] == pytest.approx(episode.task.evidence[0].box[0], abs=0.01)


def test_two_runs_stand_side_by_side(show, evaluation, tmp_path):
    evaluation("first", wrong=3)
    evaluation("second")
    page = show(tmp_path / "first", tmp_path / "second")
    page.select_option("#outcome", "differs")
    expect(page.locator(".list button")).to_have_count(3)
    page.locator(".list button").first.click()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#detail h3")).to_contain_text(["first: t1", "second: t1"])


def test_markup_stays_text(show, evaluation, tmp_path):
    evaluation("<b>run", question=MARKUP, family=MARKUP)
    page = show(tmp_path / "<b>run")
    expect(page.locator(".list button").first).to_contain_text(MARKUP)
    expect(page.locator("#results th", has_text="<script>")).to_have_text(MARKUP)
    assert page.title().endswith("<b>run") and not page.locator("img[src=x]").count()


def test_of_5000_episodes_only_a_page_is_drawn(show, evaluation, tmp_path):
    evaluation("run", count=5000)
    page = show(tmp_path / "run", "--max-frames", 0)
    page.get_by_role("button", name="Next 100").click()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#count")).to_have_text("102 of 5000")
    assert page.locator("body *").count() < 2000
    page.fill("#search", "t4999")
    expect(page.locator("#detail")).to_contain_text("not in the page")


@pytest.fixture
def learnt(evaluation, tmp_path):
    episodes = evaluation("run/eval/grpo", wrong=2)
    evaluation("run/eval/no_tools", wrong=9)
    evaluation("run/eval/base", wrong=12)
    return episodes


def state_of(page):
    controls = [page.input_value(f"#{x}") for x in ("set", "beside", "family", "outcome", "search", "baseline")]
    return controls, page.inner_text("#detail"), page.inner_text(".list"), page.inner_text("#results table")


def test_a_reload_a_copied_address_and_back_give_the_same_view(show, learnt, browser, tmp_path):
    page = show(tmp_path / "run")
    at_first = state_of(page)
    page.select_option("#set", "eval/base")
    chosen_base = state_of(page)
    for name, value in {"beside": "eval/grpo", "family": learnt[11].task.family, "outcome": "lost"}.items():
        page.select_option(f"#{name}", value)
    page.select_option("#baseline", "eval/no_tools")
    page.locator(".list button").last.click()
    page.get_by_role("link", name="Results").click()
    chosen = state_of(page)
    assert "untrained (eval/base): t11" in chosen[1] and chosen != at_first

    page.reload()
    assert state_of(page) == chosen
    copy = browser.new_page(offline=True)
    copy.goto(page.url)
    assert state_of(copy) == chosen
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert state_of(page) == chosen
    for _ in range(5):
        page.go_back()
    assert state_of(page) == chosen_base


def test_rows_are_named_for_a_reader_in_the_order_of_training(show, learnt, tmp_path):
    page = show(tmp_path / "run")
    names = ["untrained (eval/base)", "after GRPO (eval/grpo) \u2605", "final, no tools (eval/no_tools)"]
    expect(page.locator("#results td:first-child")).to_have_text(names)
    page.select_option("#set", "eval/base")
    page.select_option("#beside", "eval/grpo")
    changes = [f"right only in {names[0]} (0)", f"right only in {names[1]} (10)"]
    expect(page.locator("#outcome option")).to_contain_text(["not right (12)", *changes])
    page.select_option("#set", "eval/grpo")
    page.fill("#search", "99")
    expect(page.locator(".list button")).to_have_count(2)


def test_the_list_is_one_tab_stop_and_the_arrows_step_from_it(show, learnt, tmp_path):
    page = show(tmp_path / "run")
    page.locator(".list button").nth(5).click()
    page.focus("#search")
    for key in ("Tab", "Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#detail h3")).to_contain_text(": t6")
    expect(page.locator(".list button[tabindex='0']")).to_have_count(1)


def test_equal_points_do_not_hide_each_other(show, evaluation, tmp_path):
    evaluation("run/first")
    evaluation("run/second")
    circles = show(tmp_path / "run").locator("#results svg[role=img]").first.locator("circle")
    assert [x.get_attribute("fill") == "none" for x in circles.all()] == [False, True]


def test_evidence_that_the_policy_never_saw_is_shown(show, evaluation, tmp_path):
    evaluation("run", evidence=(Evidence(start=0.01, end=0.03),))
    page = show(tmp_path / "run")
    expect(page.locator(".truth")).to_contain_text("The evidence is at 0.01s to 0.03s. The policy never saw this")
    assert page.locator(".truth img").evaluate("x => x.naturalWidth") == 256


def test_an_answer_is_shown_as_it_was_said_and_as_it_was_read(show, evaluation, tmp_path):
    [episode] = evaluation("first", count=1, question="What is beside the cupboard?", answer="a table", choices=())
    said = ["a cupboard with a shelf.", "Table."]
    write_episodes(tmp_path / "said.jsonl", [episode.model_copy(update={"answer": said[0]})])
    write_episodes(tmp_path / "plain.jsonl", [episode.model_copy(update={"answer": said[1]})])
    first, second = show(tmp_path / "said.jsonl", tmp_path / "plain.jsonl").locator(".verdict").all()
    expect(first.locator("dd")).to_have_text(["wrong", said[0], "with shelf", "a table"])
    expect(second.locator("dt")).to_have_text(["Outcome", "Answer", "Truth"])


def test_the_exported_policy_is_the_final_one(show, learnt, evaluation, tmp_path):
    evaluation("run/eval/earlier")
    evaluation("run/validation/grpo")
    write_json_by_name(tmp_path / "run/summary.json", {"grpo": {}, "earlier": {"exported": True}})
    page = show(tmp_path / "run")
    expect(page.locator("#set option", has_text="\u2605")).to_have_text("before the run went on (eval/earlier) \u2605")
    expect(page.locator("#set")).to_have_value("eval/earlier")
    expect(page.locator("#set option").last).to_have_text("validation/grpo")


def test_the_total_reward_is_the_strongest_line(show, tmp_path):
    parts = {f"rewards/{name}/mean": 0.1 for name in "abcd"}
    write_rows(tmp_path / "log.jsonl", [{"step": n, **parts, "reward": n / 9} for n in range(1, 9)])
    lines = show(tmp_path).locator("#training g").evaluate_all(STROKES)
    [(width, dashes)] = [stroke for name, *stroke in lines if name.startswith("total reward")]
    assert dashes == "none" and sum(other >= width for _, other, _ in lines) == 1


def test_missed_evidence_comes_after_all_that_the_policy_was_shown(show, evaluation, tmp_path):
    episode = next(each for each in evaluation("seen") if each.tool_calls and each.task.evidence)
    blanked = episode.with_frames(lambda frame: dataclasses.replace(frame, blank=True))
    write_episodes(tmp_path / "blank.jsonl", [blanked])
    page = show(tmp_path / "blank.jsonl")
    turn, missed = page.locator(".policy").last.bounding_box(), page.locator(".truth").bounding_box()
    assert missed["y"] >= turn["y"] + turn["height"]
    expect(page.locator(".truth figure").first).to_contain_text("not shown to the policy")
    expect(page.locator("article > .frames figure").last).to_contain_text("blanked")


@pytest.mark.parametrize("width", [400, 1280])
def test_previous_and_next_stay_in_reach_and_open_an_episode_at_its_top(show, learnt, tmp_path, width):
    page = show(tmp_path / "run")
    page.set_viewport_size({"width": width, "height": 400})
    page.locator("#detail .policy").last.scroll_into_view_if_needed()
    expect(page.locator("#detail h3")).not_to_be_in_viewport()
    following = page.get_by_role("button", name="Next", exact=True)
    expect(following).to_be_in_viewport(ratio=1)
    following.click()
    expect(page.locator("#detail h3", has_text=": t1")).to_be_in_viewport(ratio=1)


def test_a_filter_that_was_dropped_stays_dropped(show, learnt, tmp_path):
    page = show(tmp_path / "run")
    for name, value in [("beside", "eval/base"), ("outcome", "gained"), ("beside", ""), ("beside", "eval/base")]:
        page.select_option(f"#{name}", value)
    expect(page.locator("#outcome")).to_have_value("")
    expect(page.locator(".list button")).to_have_count(16)


@pytest.mark.parametrize(
    ("address", "notice"),
    [
        ("episode=t99", '"t99", which is not in after GRPO'),
        ("episode=t0&outcome=right", '"t0", which the filters leave out'),
        ("set=eval/gone&episode=t3", '"eval/gone", which is not in this page'),
    ],
)
def test_an_address_that_names_what_is_not_there_says_so(show, learnt, tmp_path, address, notice):
    page = show(tmp_path / "run")
    page.goto(f"{page.url}#{address}")
    expect(page.get_by_role("alert")).to_contain_text(notice)
    expect(page.locator("article")).to_have_count(0)
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("article")).to_have_count(1)


def test_tab_goes_from_the_list_to_the_open_episode(show, learnt, tmp_path):
    page = show(tmp_path / "run")
    page.locator(".list button").nth(5).click()
    page.keyboard.press("Tab")
    expect(page.locator("article", has_text=": t5")).to_be_focused()


def test_a_narrow_page_shows_names_and_numbers_together(show, learnt, evaluation, tmp_path):
    evaluation("run/eval/blank_frames")
    page = show(tmp_path / "run")
    page.set_viewport_size({"width": 400, "height": 800})
    cells = page.locator("#results tr").last.locator("td")
    for number in (cells.nth(1), cells.last):
        number.scroll_into_view_if_needed()
        name = cells.first.bounding_box()
        expect(number).to_be_in_viewport(ratio=0.9)
        assert name["x"] >= 0 and name["x"] + name["width"] <= number.bounding_box()["x"] + 1
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_predictions_are_shown_with_their_frames_and_confidence(show, smolvlm, video, tmp_path, monkeypatch):
    engine = scripted(lambda _: ["Action: seek(3)", "Answer: seven"])
    monkeypatch.setattr(actor, "roll_out", functools.partial(roll_out, engine_class=engine))
    tasks = write_rows(tmp_path / "new.jsonl", [{"video": str(video), "question": "What?"}])
    vsrl("predict", "--model", smolvlm, "--tasks", tasks, "--output", tmp_path / "answers.csv")
    page = show(tmp_path / "answers.csv")
    expect(page.locator(".verdict dd")).to_have_text(["0% sure", "seven"])
    assert page.locator("#detail img").evaluate_all("all => all.map(x => x.naturalWidth > 0)") == [True] * 5
