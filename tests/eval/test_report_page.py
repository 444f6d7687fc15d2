"""The HTML report in a real browser, with 23 tasks, twelve policies and 300 steps."""

import json
from dataclasses import replace
from random import Random

import pytest
from playwright.sync_api import expect, sync_playwright

from lost_update_env import TASKS, Options
from lost_update_eval.evaluation import episode_keys, play_missing
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.policy import Policy
from lost_update_eval.report.files import write_report
from lost_update_eval.results.records import Conditions
from support.hostile import NASTY, nasty_play

pytestmark = [pytest.mark.slow]

SEED = 2_000_000_002
LONG = "runs/a-sweep-with-a-long-name/learning_rate=0.00015,curriculum=staged/checkpoint-"


def metrics():
    random = Random(0)
    for step in range(1, 301):
        rewards = {name: {"reward": min(1, random.random() * 0.5 + step / 500)} for name in TASKS}
        stage = min(step // 3, 3) + step // 150
        yield {"format": 1, "step": step, "stage": stage, "mix": dict.fromkeys(TASKS, 1), "tiers": rewards}
        if step % 50 == 0:
            yield {"format": 1, "step": step, "validation": rewards}


def write_crowded_report(folder):
    scripts = {"good": "oracle", "hasty": "careless"} | {
        f"{LONG}{n}": ("oracle", "careless", "noop")[n % 3] for n in range(7)
    }
    models = [replace(script_policy(script), name=name) for name, script in scripts.items()]
    policies = [*models, script_policy("oracle"), script_policy("careless")]
    small = Conditions("test", Options(size="small"))
    play_missing(policies, episode_keys("test", list(TASKS), 3), small, folder)
    play_missing([Policy(NASTY, nasty_play)], episode_keys("test", ["T1"], 3), small, folder)
    play_missing(
        models[:2], episode_keys("test", ["T3"], 3), Conditions("test", Options(format="yaml")), folder / "yaml"
    )
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in metrics()))
    write_report([folder, folder / "yaml"], folder)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, made_once):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.goto((made_once("crowded-report", write_crowded_report) / "report.html").as_uri())
    expect(page.locator("#count")).to_have_text("768 of 768 episodes.")
    yield page
    page.close()
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == problems == []


LAYOUT_FAULTS = """() => {
  const shown = [...document.body.querySelectorAll("*")].filter(e => e.checkVisibility() && e.clientWidth);
  const cut = shown.filter(e => !e.matches("select, input") && e.scrollWidth > e.clientWidth + 1);
  const outside = shown.filter(e => e.getBoundingClientRect().right > innerWidth);
  const overprinted = [...document.querySelectorAll(".score")].filter(score =>
    score.children[0].getBoundingClientRect().right > score.children[1].getBoundingClientRect().left);
  const splitFigures = [...document.querySelectorAll("details td")].filter(cell => {
    const found = /\\d\\.\\d\\d/.exec(cell.textContent), range = new Range();
    if (!found || cell.cellIndex === 0) return false;
    range.setStart(cell.firstChild, found.index);
    range.setEnd(cell.firstChild, found.index + 4);
    return range.getClientRects().length > 1;
  });
  return [...cut, ...outside, ...overprinted, ...splitFigures].slice(0, 5).map(e => e.outerHTML.slice(0, 120));
}"""


def test_nothing_is_cut_off_at_any_width(page):
    page.select_option("#beside", f"{LONG}1")
    expect(page.locator(".transcript")).to_have_count(2)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    for width in (390, 700, 820, 1230, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT_FAULTS) == [], width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * len(TASKS)


def test_it_opens_with_one_table_and_explains_its_terms(page):
    expect(page.locator("#results")).to_be_in_viewport()
    names = ["T0", "T1-T3", "hazards", "sharing"]
    expect(page.locator("#results td:first-child")).to_have_text(
        [*(f"{n}: small json" for n in names), "T3: standard yaml"]
    )
    page.locator(".setting > summary").first.click()
    expect(page.locator(".verdict").nth(1)).to_contain_text("It lost another writer's update in")
    expect(page.locator(".failure", has_text="write without a read")).to_contain_text("In the tools:")
    card = page.locator(".task", has=page.get_by_role("heading", name="T3", exact=True)).first
    expect(card).to_contain_text("Right play:")
    expect(card.locator(".best")).to_contain_text("on the 3 test seeds that both played")
    expect(card.locator(".bar")).to_have_count(9)
    expect(card.locator(".scripts")).to_contain_text("careless 0.00. Here careless means: On a conflict, send the")
    colours = page.eval_on_selector_all(".verdict h3 i", "marks => marks.map(mark => mark.style.background)")
    assert len(set(colours)) == 10
    assert page.evaluate("[...document.querySelectorAll('nav a')].every(link => document.querySelector(link.hash))")


@pytest.mark.parametrize("link", ["See the lost updates", "lost 9 of 9", "write without a read in 9 of 9"])
def test_a_link_opens_its_episodes_at_the_marked_call_every_time(page, link):
    page.locator(".setting > summary").first.click()
    for _ in range(2):
        page.get_by_text(link).first.click()
        expect(page.locator(".marked")).to_be_in_viewport()
        expect(page.locator(".marked")).to_be_focused()
    expect(page.locator(".transcript h3")).to_have_text("hasty")
    expect(page.locator(".marked .harm")).to_contain_text("erased the rival's change")
    expect(page.locator(".marked .expert")).to_contain_text("the expert would callread")


def test_the_contents_keep_the_open_episode_and_a_missing_one_gets_a_notice(page):
    page.select_option("#task", "lease")
    page.get_by_role("link", name="What to change").click()
    expect(page.locator("#failures")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#about h3")).to_have_text("lease, seed 2000000000")
    for fragment in ("episode=1/T1/7/0/good", "policy=nobody"):
        page.goto(f"{page.url.partition('#')[0]}#{fragment}")
        expect(page.locator("#notice")).to_be_in_viewport()
        expect(page.locator(".transcript")).to_have_count(0)


def test_both_transcripts_are_in_view_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.select_option("#beside", "hasty")
    expect(page.locator(".transcript")).to_have_count(2)
    page.locator(".transcript h3").first.scroll_into_view_if_needed()
    expect(page.locator(".transcript h3").nth(1)).to_be_in_viewport()


def test_the_url_restores_the_filters_and_both_episodes(page):
    for name, value in {"setting": "2", "policy": "hasty", "outcome": "failed", "beside": "good"}.items():
        page.select_option(f"#{name}", value)
    page.fill("#seed", "2")
    page.locator("#list button").click()
    page.reload()
    expect(page.locator("#count")).to_have_text("1 of 768 episodes.")
    expect(page.locator("#about h3")).to_have_text(f"T3, seed {SEED}")
    expect(page.locator(".transcript h3")).to_have_text(["hasty", "good"])
    document = page.locator(".document pre").first.text_content()
    assert document.count("\n") > 5
    assert "\\n" not in document


def test_a_filter_opens_its_first_episode_and_arrow_keys_move_on(page):
    heading = page.locator("#about h3")
    expect(heading).to_have_text("T0, seed 2000000000")
    page.select_option("#task", "lease")
    expect(heading).to_have_text("lease, seed 2000000000")
    page.locator("#list button").first.click()
    for key, seed in (("ArrowDown", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowUp", 0), ("ArrowUp", 0)):
        page.keyboard.press(key)
        expect(heading).to_have_text(f"lease, seed 200000000{seed}")
    page.select_option("#task", "")
    page.get_by_text("Show more").click()
    expect(page.locator("#list button")).to_have_count(201)


def test_a_models_words_stay_text(page):
    page.select_option("#policy", NASTY)
    expect(page.locator(".agent pre").first).to_have_text(NASTY.replace("\x1b", "\\u001b"))
    assert page.evaluate("[window.hacked, document.images.length]") == [None, len(TASKS)]
