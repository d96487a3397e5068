"""The page, in a real Chromium."""

import dataclasses
import functools
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from support import scripted, vsrl, write_rows

from vsrl.agent import actor, roll_out
from vsrl.records import Evidence, Step, Stop, read_episodes, write_episodes
from vsrl.support import read_json, write_json, write_json_by_name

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

    def make(name, wrong=0, count=16, edit=lambda number, episode: {}, **changes):
        played = read_episodes(data / "demonstrations.jsonl")
        episodes = [
            episode.model_copy(
                update={
                    "task": episode.task.model_copy(update={"id": f"t{number}", **changes}),
                    "answer": "99" if number < wrong else episode.task.answer,
                    **edit(number, episode),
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
    expect(page.locator("#scores tr").nth(1)).to_contain_text("eval/checkpoint-2075.0%")
    expect(page.locator("#scores tr").nth(2)).to_contain_text("+25.0 (")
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
    expect(page.locator("#scores th", has_text="<script>")).to_have_text(MARKUP)
    assert page.title().endswith("<b>run") and not page.locator("img[src=x]").count()


FAILED = {"stop": Stop.FAILED, "failure": "v.mp4: the server is down", "answer": None, "steps": ()}


def cells_of(page, table):
    """By row and by heading."""
    texts = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    headings, *rows = page.locator(f"#{table} tr").evaluate_all(texts)
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in rows}


def test_of_two_runs_with_thousands_of_episodes_only_a_page_is_drawn(show, evaluation, tmp_path):
    evaluation("first", count=1500, wrong=500, edit=lambda number, _: FAILED if number % 10 == 0 else {})
    evaluation("second", count=1500)
    page = show(tmp_path / "first", tmp_path / "second", "--max-frames", 0)
    page.get_by_role("button", name="Next 100").click()
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#count")).to_have_text("102 of 1500")
    assert page.locator("body *").count() < 2000
    assert [row["episodes failed"] for row in cells_of(page, "costs").values()] == ["150", "0"]
    for outcome, count in {"failed": 150, "lost": 450}.items():  # to fail is not to lose
        page.select_option("#outcome", outcome)
        expect(page.locator("#count")).to_contain_text(f"of {count}")
    page.select_option("#outcome", "")
    page.fill("#search", "t1499")
    expect(page.locator("#detail")).to_contain_text("not in the page")


def calling(episode, *turns):
    """Each turn is the tools that it calls."""

    def step(tools):
        calls = [
            Step(action=f"Action: {tool}(1)", tool=tool, result={"times": [1]}, observation=episode.opening)
            for tool in tools
        ]
        return calls[0].model_copy(update={"parallel": tuple(calls)}) if calls[1:] else calls[0]

    return {"steps": (*map(step, turns), episode.steps[-1])}


def test_each_row_has_its_calls_by_tool_and_episodes_are_found_by_theirs(show, evaluation, tmp_path):
    plans = {0: [["seek"], ["zoom"]], 1: [["seek", "zoom"]], 2: [["seek"], ["seek"]]}
    evaluation("run/eval/sft", count=8, edit=lambda number, x: calling(x, *plans.get(number, [])))
    evaluation("run/eval/grpo", count=8, edit=lambda number, x: calling(x, ["seek"]) if number else FAILED)
    assert read_json(tmp_path / "run/eval/sft/report.json")["calls"] == {"seek": 0.5, "zoom": 0.25}
    page = show(tmp_path / "run")
    rows = cells_of(page, "costs").values()
    assert [(row["seek"], row["zoom"]) for row in rows] == [("0.50", "0.25"), ("1.00", "0.00")]
    expect(page.locator("#calls option")).to_contain_text(["with zoom (0)", "without zoom (7)", "no good call (0)"])
    page.select_option("#set", "eval/sft")
    page.select_option("#calls", "with zoom")
    expect(page.locator(".list .calls")).to_have_text(["seek, zoom"] * 2)
    page.select_option("#calls", "")
    page.fill("#search", "zoom")
    expect(page.locator(".list .calls")).to_have_text(["seek, zoom"] * 2)


def test_times_that_depend_on_the_cache_are_not_set_side_by_side(show, learnt, tmp_path):
    report = tmp_path / "run/eval/grpo/report.json"
    write_json(report, read_json(report) | {"mean_seconds": 123.4})
    assert not re.search("seconds|123", show(tmp_path / "run").inner_text("#results"))


def test_each_table_of_tasks_has_a_row_for_its_commonest_answer(show, evaluation, tmp_path):
    def labelled(*labels):
        def edit(number, episode):
            task = episode.task.model_copy(update={"id": f"t{number}", "answer": labels[number], "choices": ()})
            return {"task": task, "answer": labels[number]} | (FAILED if number == 3 else {})

        return {"count": len(labels), "edit": edit}

    for name in ("sft", "grpo"):
        evaluation(f"run/eval/{name}", **labelled("1", "2", "2", "2", "3"))
    evaluation("run/validation/sft", **labelled("5", "5", "6"))
    page = show(tmp_path / "run")
    page.select_option("#baseline", "commonest:eval/sft")
    rows = cells_of(page, "scores")
    assert {name: row["right"] for name, row in rows.items() if "commonest" in name} == {
        'always "2", the commonest answer in eval/sft': "60.0%",
        'always "5", the commonest answer in validation/sft': "66.7%",
    }
    assert [row["paired gain, points"][:5] for row in rows.values()] == ["+50.0", "+50.0", "", "", ""]


def test_an_evaluation_in_which_all_failed_keeps_its_row(show, evaluation, tmp_path):
    evaluation("run", edit=lambda *_: FAILED)
    page = show(tmp_path / "run")
    assert cells_of(page, "scores")["run"]["right"] == "all failed"
    page.fill("#search", "server is down")
    expect(page.locator(".list button")).to_have_count(16)


def test_episodes_that_met_a_limit_are_marked_and_can_be_listed(show, evaluation, tmp_path):
    ends = {3: {"is_cut_off": True, "answer": "The"}, 5: {"stop": Stop.BUDGET, "answer": None}}
    evaluation("run", edit=lambda number, _: ends.get(number, {}))
    page = show(tmp_path / "run")
    expect(page.locator(".list .warning")).to_have_text(["cut off", "out of steps"])
    assert cells_of(page, "costs")["run"]["cut off and wrong"] == "1"
    page.select_option("#outcome", "cut off")
    expect(page.locator(".verdict dd").first).to_contain_text(", cut off")
    expect(page.locator("#detail")).to_contain_text("This turn was cut off")


def test_several_episodes_of_one_task_can_each_be_opened(show, data, tmp_path):
    write_episodes(tmp_path / "paths.jsonl", read_episodes(data / "demonstrations.jsonl")[:1] * 3)
    page = show(tmp_path / "paths.jsonl")
    for _ in range(2):
        page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#count")).to_have_text("3 of 3")


def test_columns_that_do_not_fit_are_counted(show, evaluation, tmp_path):
    def in_own_family(number, episode):
        return {"task": episode.task.model_copy(update={"id": f"t{number}", "family": f"family_number_{number:02}"})}

    evaluation("run", edit=in_own_family)
    page = show(tmp_path / "run")
    width = page.locator("#scores .scrolls").evaluate("box => box.getBoundingClientRect().right")
    hidden = sum(
        x["x"] + x["width"] > width + 1 for x in (th.bounding_box() for th in page.locator("#scores th").all())
    )
    more = page.locator("#scores button", has_text="\u2192")
    expect(more).to_have_text(f"{hidden} more columns \u2192")
    page.locator("#scores th").last.scroll_into_view_if_needed()
    expect(more).to_be_hidden()
    page.locator("#scores button", has_text="\u2190").click()
    expect(more).to_be_visible()
    page.select_option("#breakdown", "")
    expect(page.locator("#results button:visible")).to_have_count(0)


@pytest.fixture
def learnt(evaluation, tmp_path):
    episodes = evaluation("run/eval/grpo", wrong=2)
    evaluation("run/eval/no_tools", wrong=9)
    evaluation("run/eval/base", wrong=12)
    return episodes


def address_of(page):
    """Playwright's own `url` hears of a change only later."""
    return page.evaluate("location.href")


def state_of(page):
    controls = [page.input_value(f"#{x}") for x in ("set", "beside", "family", "outcome", "search", "baseline")]
    return controls, page.inner_text("#detail"), page.inner_text(".list"), page.inner_text("#scores")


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
    copy.goto(address_of(page))
    assert state_of(copy) == chosen
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert state_of(page) == chosen
    for _ in range(5):
        page.go_back()
    assert state_of(page) == chosen_base


@pytest.mark.parametrize(("search", "episode"), [("t12", ["t12"]), ("nothing has this", None)])
def test_an_address_copied_right_after_filtering_opens_at_the_episodes(
    show, learnt, browser, tmp_path, search, episode
):
    page = show(tmp_path / "run")
    page.fill("#search", search)
    assert parse_qs(urlsplit(address_of(page)).fragment, keep_blank_values=True).get("episode") == episode
    copy = browser.new_page(offline=True, viewport={"width": 1280, "height": 400})
    copy.goto(address_of(page))
    expect(copy.locator("#count")).to_be_in_viewport()
    assert state_of(copy) == state_of(page)


def test_rows_are_named_for_a_reader_in_the_order_of_training(show, learnt, tmp_path):
    page = show(tmp_path / "run")
    names = ["untrained (eval/base)", "after GRPO (eval/grpo) \u2605", "final, no tools (eval/no_tools)"]
    expect(page.locator("#costs td:first-child")).to_have_text(names)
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


def test_a_chart_says_how_many_episodes_make_a_point_if_its_log_does(show, tmp_path):
    for name, count in {"new": {"episodes/count": 16}, "old": {}}.items():
        (tmp_path / name).mkdir()
        write_rows(tmp_path / name / "log.jsonl", [{"step": n, "calls/zoom": n % 2, **count} for n in range(1, 13)])
    said = ["A point is the mean of 8 logged steps, with 128 episodes.", "A point is one logged step."]
    expect(show(tmp_path).locator("#training figcaption")).to_have_text(said)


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
    page.goto(f"{address_of(page)}#{address}")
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
    cells = page.locator("#scores tr").last.locator("td")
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
