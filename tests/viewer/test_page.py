"""The page, in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import vsrl, write_rows

from vsrl.records import Evidence, read_episodes, write_episodes

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\"><!--"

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
    names = ["untrained (eval/base)", "trained (eval/grpo) \u2605", "trained, no tools (eval/no_tools)"]
    expect(page.locator("#results td:first-child")).to_have_text(names)
    page.select_option("#beside", "eval/no_tools")
    expect(page.locator("#outcome option")).to_contain_text(["not right (2)", "only here (7)", "only beside (0)"])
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
