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
  const splitFigures = [...document.querySelectorAll("td")].filter(cell => {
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


def test_it_opens_with_the_verdict_and_explains_its_terms(page):
    expect(page.locator("h2").first).to_have_text("Verdict")
    expect(page.locator(".verdict").nth(1)).to_contain_text("It lost another writer's update in")
    expect(page.locator(".failure", has_text="stale_resend")).to_contain_text("In the tools:")
    card = page.locator(".task", has=page.get_by_role("heading", name="T3", exact=True)).first
    expect(card).to_contain_text("Right play:")
    expect(card.locator(".bar")).to_have_count(9)
    expect(card.locator(".scripts")).to_contain_text("careless 0.00. Here careless means: On a conflict, send the")
    colours = page.eval_on_selector_all(".verdict h3 i", "marks => marks.map(mark => mark.style.background)")
    assert len(set(colours)) == 10
    assert page.evaluate("[...document.querySelectorAll('nav a')].every(link => document.querySelector(link.hash))")


def test_a_verdict_links_to_its_lost_updates(page):
    page.get_by_text("See the lost updates").first.click()
    expect(page.locator("#outcome")).to_have_value("lost")
    expect(page.locator("#about h3")).to_be_in_viewport()
    expect(page.locator(".transcript h3")).to_have_text("hasty")
    expect(page.locator(".harm")).to_contain_text("erased the rival's change")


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


def test_a_filter_leaves_the_open_episode_and_arrow_keys_move_on(page):
    heading = page.locator("#about h3")
    expect(heading).to_have_text("T0, seed 2000000000")
    page.select_option("#task", "lease")
    expect(page.locator("#outside")).to_be_visible()
    expect(heading).to_have_text("T0, seed 2000000000")
    page.locator("#list button").first.click()
    expect(page.locator("#outside")).to_be_hidden()
    for key, seed in (("ArrowDown", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowUp", 0), ("ArrowUp", 0)):
        page.keyboard.press(key)
        expect(heading).to_have_text(f"lease, seed 200000000{seed}")
    page.select_option("#task", "")
    page.get_by_text("Show more").click()
    expect(page.locator("#list button")).to_have_count(201)


def test_a_models_words_stay_text(page):
    page.select_option("#policy", NASTY)
    page.locator("#list button").first.click()
    expect(page.locator(".agent pre").first).to_have_text(NASTY.replace("\x1b", "\\u001b"))
    assert page.evaluate("[window.hacked, document.images.length]") == [None, len(TASKS)]
