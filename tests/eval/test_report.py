import json
import re

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from lost_update_env import Options
from lost_update_eval.evaluation import play_missing, tasks_for
from lost_update_eval.messages import call_message
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.policy import Policy
from lost_update_eval.results.records import Conditions

NASTY = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
NASTY += " **b** _i_ [a](http://x) | $\\x$ \x1b[2J"


def nasty_play(rollouts):
    for rollout in rollouts:
        rollout.take(
            call_message("write", {"uri": rollout.env.episode.uri, "content": {NASTY: NASTY}}) | {"content": NASTY}
        )
        yield rollout


@pytest.fixture
def report(cli, tmp_path, finished_run):
    policies = [script_policy(name) for name in ("oracle", "naive_retry")] + [Policy(NASTY, nasty_play)]
    tasks = tasks_for("test", ["T0", "T1", "T2", "T3"], 30)
    play_missing(policies, tasks, Conditions("test", Options("strict", "small")), tmp_path / "out")
    assert cli("report", "out", finished_run) == "Report: out/report.html\n"
    return tmp_path / "out"


@pytest.mark.slow
def test_markdown_and_json(report):
    text = (report / "report.md").read_text()
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert set(re.findall(r"<(\w+)", html)) == {"h1", "h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert "**b** _i_ [a](http://x) | $\\x$ \\x1b[2J</td>" in html
    figures = json.loads((report / "report.json").read_text())
    oracle, naive, _ = (policy["tiers"]["T2"] for policy in figures["sections"][0]["policies"])
    assert (oracle["reward"]["mean"], oracle["recovery"], oracle["difference"]["mean"]) == (1, 1, 1)
    assert naive["outcomes"] == {"stale_resend": 30}
    assert [(stage["number"], stage["last_step"]) for stage in figures["runs"][0]["stages"]] == [
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 5),
    ]


def test_a_folder_with_nothing_in_it(cli):
    assert "holds neither" in cli("report", ".", status=2)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.slow
def test_the_page_in_a_browser(report, chromium, width):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto((report / "report.html").as_uri())
        expect(page.locator("#count")).to_have_text("360 of 360 episodes")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        page.get_by_text("Show more").click()
        expect(page.locator("#list button")).to_have_count(201)

        page.select_option("#tier", "T3")
        page.select_option("#outcome", "stale_resend")
        expect(page.locator("#count")).to_have_text("30 of 360 episodes")
        page.locator("#list button").last.click()
        expect(page.locator("#transcript .who")).to_have_text(
            ["task", "agent", "rival", "agent", "agent", "agent", "score"]
        )
        expect(page.locator("#transcript .lost")).to_contain_text("Lost update")
        expect(page.locator("#transcript .rival .added")).to_have_count(1)

        page.select_option("#outcome", "")
        page.select_option("#policy", index=3)
        expect(page.locator("#transcript .agent pre").first).to_have_text(NASTY.replace("\x1b", "\\u001b"))
        assert page.evaluate("[window.hacked, document.images.length]") == [None, 2]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert [url for url in requests if not url.startswith(("file:", "data:"))] == problems == []
