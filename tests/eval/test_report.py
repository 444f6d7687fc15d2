import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from lost_update_env import OUTCOMES, TASKS, Options, make_episode, scripts_for
from lost_update_env.core.game import Game
from lost_update_eval.evaluation import episode_keys, play_missing
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.policy import Policy
from lost_update_eval.report import glossary
from lost_update_eval.report.causes import CAUSES
from lost_update_eval.report.files import write_report
from lost_update_eval.report.overview import overview
from lost_update_eval.report.rounding import number
from lost_update_eval.report.tables import Table, print_table
from lost_update_eval.report.timeline import failed_check, mistake_note, timeline
from lost_update_eval.report.verdicts import verdicts, who_is_best
from lost_update_eval.results.merging import merged
from lost_update_eval.results.mistakes import mistake_in
from lost_update_eval.results.records import Conditions, make_record
from lost_update_eval.results.replay import replay
from lost_update_eval.results.summary import summarise
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import Rollout
from support.hostile import NASTY, nasty_play


@pytest.fixture
def report(cli, tmp_path, finished_run):
    policies = [script_policy(name) for name in ("oracle", "naive_retry")] + [Policy(NASTY, nasty_play)]
    tasks = episode_keys("test", ["T0", "T1", "T2", "T3"], 30)
    play_missing(policies, tasks, Conditions("test", Options("strict", "small")), tmp_path / "out")
    assert cli("report", "out", finished_run) == "Report: out/report.html\n"
    return tmp_path / "out"


@pytest.mark.slow
def test_markdown_and_json(report):
    text = (report / "report.md").read_text()
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert set(re.findall(r"<(\w+)", html)) == {
        "h1",
        "h2",
        "h3",
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert "**b** _i_ [a](http://x) | $\\x$ \\x1b[2J</td>" in html
    figures = json.loads((report / "report.json").read_text())
    oracle, naive, _ = (policy["tiers"]["T2"] for policy in figures["sections"][0]["policies"])
    assert (oracle["reward"]["mean"], oracle["recovery"], oracle["difference"]["mean"]) == (1, 1, 1)
    assert [verdict["policy"] for verdict in figures["sections"][0]["verdicts"]] == [NASTY]
    assert naive["outcomes"] == {"stale_resend": 30}
    assert [(stage["number"], stage["last_step"]) for stage in figures["runs"][0]["stages"]] == [
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 5),
    ]


def test_a_folder_with_nothing_in_it(cli):
    assert "holds neither" in cli("report", ".", status=2)


def played(script, tier, seeds=1, **options):
    policy = script_policy(script, Options(**options).style)
    rollouts = [Rollout(task, Options(**options)) for task in episode_keys("test", [tier], seeds)]
    return [make_record(rollout, policy) for rollout in policy.play(rollouts)]


def as_model(name, records):
    return [record.model_copy(update={"policy": name}) for record in records]


def harm_notes(record):
    return [event.clobber for event in timeline(record) if event.clobber]


def test_the_verdict_counts_lost_updates_among_conflicts_and_tells_noise_from_a_difference():
    good, bad = played("oracle", "T1", 300), played("naive_retry", "T1", 300)
    records = [
        *as_model("careful", good),
        *as_model("nearly", bad[:1] + good[1:]),
        *as_model("hasty", bad + played("oracle", "T0", 100)),
        *as_model("idle", played("noop", "T1", 300)),
        *good,
    ]
    [section] = summarise(records)
    careful, nearly, careless, idle = (" ".join(verdict.sentences) for verdict in verdicts(section))
    assert "lost no update of another writer's in the 300 episodes in which it met a conflict" in careful
    assert "in 1 of the 300 episodes in which it met a conflict (0.3%)" in nearly
    assert "299 of 300 episodes (99.7%)" in nearly
    assert re.search(
        r"higher than that of hasty, by 0.997 .*cannot tell its reward from that of careful .* -0.003 ", nearly
    )
    assert "in 300 of the 300 episodes in which it met a conflict (100%)" in careless
    assert "100 of 400 episodes (25%)" in careless
    assert "never met a conflict" in idle
    assert "oracle" not in careful


@pytest.mark.parametrize(
    ("value", "sign", "text"),
    [(0.996, "", "0.996"), (0.99996, "", "0.99996"), (1, "", "1.00"), (0.004, "+", "+0.004"), (-1e-17, "+", "+0.00")],
)
def test_rounding_keeps_nearly_apart_from_exactly(value, sign, text):
    assert number(value, sign) == text


@pytest.mark.parametrize("options", [{}, {"format": "yaml"}, {"format": "markdown", "dialect": "edit"}])
def test_the_marked_call_names_the_rivals_value(options):
    for record in played("blind_write", "T1", 20, **options):
        rival = next(commit for commit in record.commits if commit.author == "rival")
        [note] = harm_notes(record)
        assert record.lost_update
        assert "erased the rival's change, which the agent had not read" in note
        assert ".".join(rival.changes[0]["path"]) in note


def test_damage_to_another_field_is_no_lost_update_and_is_named():
    for record in played("junk_key", "T3", 20):
        assert not record.lost_update
        assert all(note.count(";") == 0 and "no part of the task" in note for note in harm_notes(record))
        assert harm_notes(record)


def test_a_stored_episode_without_its_harm_gets_it_by_replay():
    [record] = played("blind_write", "T3")
    bare = record.model_copy(update={"commits": [each.model_copy(update={"harm": None}) for each in record.commits]})
    assert harm_notes(bare) != harm_notes(record)
    assert not list(replay(bare))
    assert summarise([bare])[0].rows[0].records == [record]


def test_a_failed_check_is_named():
    failed = [record for record in played("let_it_expire", "lease", 4) if record.outcome == "failed_check"]
    assert {failed_check(record) for record in failed} == {f"Failed check: {TASKS['lease'].check}."}


def test_a_rival_that_overwrites_the_agent_is_shown_after_it():
    [record] = played("oracle", "erased")
    assert [event.text.split()[0] for event in timeline(record)][:3] == ["read", "write", "commits"]


def test_every_term_has_an_explanation():
    assert glossary.OUTCOME_MEANINGS.keys() >= set(OUTCOMES)
    [record] = played("noop", "T1")
    for outcome in set(OUTCOMES) - {"success"}:
        assert all(CAUSES[mistake_in(record.model_copy(update={"outcome": outcome, "file_history": []})).cause])
    for name, task in TASKS.items():
        assert glossary.task_entry(name).right_play
        assert bool(task.check) == (getattr(task.game, "check", Game.check) is not Game.check), name
        for style in ("replace", "edit"):
            assert all(glossary.script_entry(script, name, style) for script in scripts_for(name, style)), name


def test_a_header_cannot_steer_the_terminal(capsys):
    print_table(Table("title", ["\x1b[2J"], [["cell"]]))
    assert "\x1b" not in capsys.readouterr().out


def test_the_reasoning_that_an_endpoint_attached_is_shown():
    [record] = played("oracle", "T0")
    next(each for each in record.messages if each["role"] == "assistant")["attached"] = {"reasoning": "Read first."}
    assert timeline(record)[0].text == "Read first."


def test_a_labelled_script_is_not_the_reference():
    [script] = played("oracle", "T0")
    others = ({"policy": "good", "source": "oracle"}, {"policy": "model", "weights": "0" * 64})
    assert summarise(script.model_copy(update=each) for each in others)[0].reference == "model"


@pytest.mark.parametrize("dialect", ["default", "random", "github"])
@pytest.mark.parametrize(
    ("script", "cause", "turn"),
    [("noop", "early_stop", 0), ("blind_write", "unconditional_write", 1), ("naive_retry", "write_without_read", 2)],
)
def test_a_failure_is_marked_where_it_left_the_oracles_play(script, cause, turn, dialect):
    if (script, dialect) == ("blind_write", "github"):
        dialect = "s3"  # GitHub has no unconditional write
    oracle = played("oracle", "T1", 6, dialect=dialect)
    for record, right in zip(played(script, "T1", 6, dialect=dialect), oracle, strict=True):
        mistake = mistake_in(record)
        assert mistake.turn == next((commit.step - 1 for commit in record.commits if commit.clobber), turn)
        assert mistake.expected._asdict() == right.messages[2 + 2 * turn]["tool_calls"][0]["function"]
        assert mistake.cause == cause


def test_every_tasks_usual_mistake_is_marked():
    for task in TASKS.keys() - {"T0"}:
        failed = [record for record in played("careless", task, 6, size="small") if record.reward < 1]
        assert failed and all(mistake_in(record).expected is not None for record in failed), task


def with_calls(tier, change):
    """The oracle's first episode, with `change` made to its list of calls."""
    [right] = played("oracle", tier, size="small")
    calls = [each["tool_calls"][0]["function"] for each in right.messages if each["role"] == "assistant"]
    rollout = Rollout(right.key, Options(size="small"))
    for call in change(calls):
        rollout.take(call_message(**call))
    return make_record(rollout, Policy("model", iter))


def test_a_detour_is_no_mistake_and_a_wrong_edit_shows_the_right_value():
    def unchanged(calls):
        read, update, submit = calls
        document = make_episode(2_000_000_000, "T0", Options(size="small")).document
        idle = update | {"arguments": update["arguments"] | {"content": json.dumps(document)}}
        return [read | {"name": "stat"}, read, idle, submit]

    mistake = mistake_in(with_calls("T0", unchanged))
    assert (mistake.cause, mistake.turn) == ("wrong_value", 2)
    [change] = mistake.wrong_values
    assert f"should be {json.dumps(change['before'])}, and is" in mistake_note(mistake)


@pytest.mark.parametrize("tier", ["T1", "T3", "invariant"])
def test_a_wrong_write_shows_the_right_value_where_the_right_one_would_have_met_a_conflict(tier):
    def miscopied(calls):
        read, update, *_, submit = calls
        content = json.dumps(json.loads(update["arguments"]["content"]) | {"stray": 1})
        return [read, update | {"arguments": update["arguments"] | {"content": content}}, submit]

    mistake = mistake_in(record := with_calls(tier, miscopied))
    assert not record.conflicts_seen and with_calls(tier, lambda calls: calls[:2]).conflicts_seen
    assert (mistake.cause, mistake.turn) == ("miscopy", 1)
    assert mistake_note(mistake).endswith(": stray should be absent, and is 1.")


def test_the_write_that_lost_the_update_is_marked_and_not_a_harmless_call_ahead_of_it():
    def blind(calls):
        read, update, *_, submit = calls
        arguments = {name: update["arguments"][name] for name in ("uri", "content")}
        return [read, read | {"name": "stat"}, {"name": "write", "arguments": arguments}, submit]

    assert mistake_in(with_calls("T1", blind))[:2] == ("unconditional_write", 2)


def test_a_report_runs_no_check_of_a_task(cli, tmp_path):
    (folder := tmp_path / "documents").mkdir()
    (folder / "a.py").write_text("LIMIT = 3\n\n\ndef double(n):\n    return n\n")
    (folder / "check.py").write_text(
        "import sys\nopen('../ran', 'w')\nsys.exit('n + n' not in open(sys.argv[1]).read())\n"
    )
    task = {"file": "a.py", "instruction": "Mend it.", "change": {"old": "return n", "new": "return n + n"}}
    task |= {"rival": {"old": "LIMIT = 3", "new": "LIMIT = 4"}, "check": f"{sys.executable} -S check.py {{file}}"}
    (folder / "tasks.yaml").write_text(json.dumps([task]))
    cli(
        "eval",
        "naive_retry",
        "--documents",
        folder,
        "--all-documents",
        "--tiers",
        "T1",
        "--episodes",
        1,
        "--out",
        "out",
    )
    (tmp_path / "ran").unlink()
    subprocess.run([sys.executable, "-m", "lost_update_cli", "report", tmp_path / "out"], check=True)
    assert "write without a read" in (tmp_path / "out/report.md").read_text()
    assert not (tmp_path / "ran").exists()


def test_a_column_is_one_model_and_a_cell_says_if_it_covers_part_of_its_line():
    def model(weights, *records):
        return [record.model_copy(update={"policy": "m", "weights": weights * 64}) for record in records]

    old = [record for task in TASKS for record in played("oracle", task, size="small")]
    new = played("oracle", "T1", size="small") + played("oracle", "T1", dialect="http")
    lines = overview(summarise(merged({"a": model("a", *old), "b": model("b", *new)})))
    assert {label: cell.part for label, cell in lines[1].cells.items()} == {
        "m (a)": "",
        "m (b)": "only 1 of the 3 tasks",
    }
    assert list(lines[-1].cells) == ["m (b)"]


def test_reading_one_page_again_and_again_is_marked_with_the_next_page():
    mistake = mistake_in(with_calls("truncated", lambda calls: calls[:1] * 16))
    assert (mistake.cause, mistake.turn, mistake.expected.arguments["page"]) == ("repeated_call", 1, 2)


def test_each_task_says_who_is_best_and_on_which_seeds():
    good, bad = played("oracle", "T3", 20), played("naive_retry", "T3", 30)
    [clear] = summarise([*as_model("hasty", bad), *as_model("careful", good)])
    assert re.fullmatch(
        r"careful is best, beyond noise: ahead of hasty by 1.00 .*, on the 20 test seeds that both played.",
        who_is_best(clear, "T3"),
    )
    [close] = summarise([*clear.rows[0].records, *as_model("a", good), *as_model("b", bad[:1] + good[1:])])
    assert who_is_best(close, "T3").startswith("No policy is best beyond noise: a minus b is +0.05")


def test_a_report_takes_in_the_transfer_rows_and_names_each_by_what_sets_it_apart(cli, tmp_path):
    cli("transfer", "careless", "--rows", "small,http,yaml-edit,hazards,examples", "--episodes", "2", "--out", "out")
    lines = overview(write_report([tmp_path / "out"], tmp_path / "out"))
    assert [line.name.partition(" in ")[0] for line in lines] == [
        "T1-T3: small json",
        "hazards: small json",
        "T1-T3: http tools, small json",
        "T1-T3: edit tools, standard yaml",
        "T1-T3: files",
    ]
    cell = lines[0].cells["careless"]
    assert (cell.reward.mean, cell.lost_updates, cell.main_cause) == (
        0,
        "lost 6 of 6",
        "write without a read in 6 of 6",
    )
