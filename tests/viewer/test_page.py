"""The page, in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import vsrl, write_rows

from vsrl.records import read_episodes, write_episodes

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
    expect(page.locator("#training svg")).to_have_count(1)
    expect(page.locator("#results tr").nth(1)).to_contain_text("eval/checkpoint-2075.0%")
    expect(page.locator("#results tr").nth(2)).to_contain_text("+25.0 (")
    expect(page.locator("#set")).to_have_value("1")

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
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#count")).to_have_text("101 to 200 of 5000")
    assert page.locator("body *").count() < 2000
    page.fill("#search", "t4999")
    expect(page.locator("#detail")).to_contain_text("not in the page")
