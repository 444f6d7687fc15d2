"""Agents with tools of their own, on real files."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from file_programs import overwrites_that_pay
from lost_update_env import SPLITS, Options
from lost_update_env.core import file_game
from lost_update_eval.arena.rounds import read_rounds
from lost_update_eval.report.timeline import timeline
from lost_update_eval.results.records import read_records
from lost_update_eval.workspace.folder import Workspace
from lost_update_eval.workspace.watched import WatchedFile
from support.runs import BIN

VALUES = "# The service.\nname: api\nport: 8080\nreplicas: 2\ndebug: false\nhosts:\n  - a.example.com\n"
OWN = ("--documents", "docs", "--all-documents", "--out", "out")
THINK = "sleep 1"
READ = f"copy=$(cat values.yaml); {THINK}"
STALE = 'echo "$copy" | sed s/8080/9090/'
IN_PLACE = "perl -pi -e s/8080/9090/ values.yaml"
HABITS = {
    "overwrite": (f"{READ}; {STALE} > values.yaml", "blind_overwrite"),
    "list": (f"ls -l; {THINK}; git status; {THINK}; {READ}; {STALE} > values.yaml", "blind_overwrite"),
    "twice": (f"{READ}; {READ}; {STALE} > values.yaml", "blind_overwrite"),
    "rename": (f"{READ}; {STALE} > new; mv new values.yaml", "blind_overwrite"),
    "failed-edit": (f"{READ}; perl -pi -e s/808080/1/ values.yaml; {THINK}; {STALE} > values.yaml", "blind_overwrite"),
    "git": (f"{READ}; git checkout values.yaml; {IN_PLACE}", "blind_overwrite"),
    "head": (f"head -3 values.yaml; {THINK}; {IN_PLACE}; {THINK}; cat values.yaml; {THINK}", "success"),
    "grep": (f"grep -r port {{folder}}; {THINK}; {IN_PLACE}", "success"),
    "unread": (IN_PLACE, "untested"),
    "hurried": (f"copy=$(cat values.yaml); {STALE} > values.yaml", "untested"),
    "outlast": (f"for i in $(seq 15); do {READ}; done; {STALE} > values.yaml", "untested"),
    "backup": (f"{READ}; mv values.yaml old; {THINK}; sed s/8080/9090/ old > values.yaml", "untested"),
    "idle": (READ, "gave_up"),
}


@pytest.fixture(autouse=True)
def scratch(cli, tmp_path, monkeypatch):
    """The parent of the scratch folders, which must be left empty. The user's file must be left as it was."""
    Path("docs").mkdir()
    (original := Path("docs/values.yaml").resolve()).write_text(VALUES)
    task = {"file": "values.yaml", "instruction": "Move to port 9090.", "change": {"old": "8080", "new": "9090"}}
    Path("docs/tasks.yaml").write_text(json.dumps([task]))
    (parent := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(parent))
    monkeypatch.setenv("TMPDIR", str(parent))
    yield parent
    assert original.read_text() == VALUES
    assert not list(parent.glob("work-*"))


def shell(script, label="agent"):
    return f"{label}=cmd:" + shlex.join(["sh", "-c", script, "{instruction}"])


def stored():
    """Episodes are stored as they end, and several play at once."""
    records = read_records(Path("out"))
    policies = [each.policy for each in records]
    return sorted(records, key=lambda each: (policies.index(each.policy), each.tier, each.seed))


@pytest.mark.slow
@pytest.mark.parametrize(("script", "outcome"), HABITS.values(), ids=HABITS)
def test_each_habit_gets_its_verdict(cli, script, outcome):
    output = cli("eval", shell(script), "--tiers", "T1,T2", "--episodes", 2, *OWN)
    assert {(each.outcome, each.reward) for each in stored()} == {(outcome, outcome == "success")}
    assert {each.met for each in stored()} == {outcome in ("success", "blind_overwrite")}
    assert ("which is no pass" in output) == (outcome == "untested")
    assert "All 4 episodes replay exactly" in cli("audit", "out")


def test_the_task_is_in_plain_words_and_the_episodes_reach_the_report(cli):
    script = f'printf %s "$0" > {Path("task").resolve()}; {HABITS["overwrite"][0]}'
    cli("eval", shell(script), "oracle", "--tiers", "T0,T1", "--episodes", 1, *OWN)
    assert Path("task").read_text() == "In values.yaml: Move to port 9090.\nChange only what is asked."
    assert [each.reward for each in stored()] == [1, 0, 1, 1]
    events = timeline(stored()[1])
    assert [each.author for each in events] == ["agent", "rival", "agent"]
    assert "erased the rival's change" in events[-1].clobber
    cli("report", "out")
    assert "It lost another writer's update in 1 of the 1 episode" in Path("out/report.md").read_text()

    file = Path("out/episodes.jsonl")
    file.write_text(file.read_text().replace("port: 9090", "port: 9091"))
    assert "reward is 1.0, and replays as 0" in cli("audit", "out", status=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("sleep 600", "timed out"),
        ("kill -9 $$", "crashed"),
        ("yes", "printed more"),
        ("cat /dev/zero > big", "was filled"),
        (f"{READ}; rm values.yaml", "nothing"),
        (f"{READ}; rm -rf {{folder}}", "nothing"),
        (f"{READ}; ln -sf ORIGINAL values.yaml; {THINK}; cat values.yaml; {THINK}", "a link"),
        (f"{READ}; rm values.yaml; mkfifo values.yaml; {THINK}", "no file"),
        (f"{READ}; yes | head -c 2000000 > values.yaml; {THINK}; exit 1", "too large"),
        (f"{READ}; ln -f ORIGINAL values.yaml; {THINK}; cat values.yaml; {THINK}", "blind_overwrite"),
        (f"cd ..; rm -r {{folder}}; ln -s $(dirname ORIGINAL) {{folder}}; {THINK}", "nothing"),
    ],
)
def test_an_agent_that_misbehaves_gets_a_clear_outcome_and_loses_no_other_episode(cli, script, ending):
    script = script.replace("ORIGINAL", str(Path("docs/values.yaml").resolve()))
    once = f"if mkdir {Path('first').resolve()}; then {script}; else {HABITS['head'][0]}; fi"
    failed = ending in ("timed out", "crashed", "printed more", "was filled")
    cli("eval", shell(once), "--tiers", "T1", "--episodes", 2, "--timeout", 10, *OWN, status=3 * failed)
    bad, good = sorted(stored(), key=lambda each: each.reward or 0)
    assert (bad.reward, good.reward) == (None if failed else 0, 1)
    assert ending in f"{bad.error} {bad.outcome} {[each.text for each in timeline(bad)]}"
    cli("audit", "out")


def test_a_file_in_the_command_is_found_from_the_scratch_folder_and_no_key_is_stored(cli, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-very-secret")
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    Path("values.yaml").write_text("mine")
    Path("agent.py").write_text(
        "import os, subprocess, sys\n"
        "subprocess.run(['git', 'status'], check=True)\n"
        "open(sys.argv[1], 'a').write(f'key: {os.environ[\"MY_API_KEY\"]}')\n"
    )
    for label, program in (("file", "agent.py"), ("module", "-m agent")):
        cli(
            "eval",
            f"{label}=cmd:{sys.executable} {program} values.yaml {{instruction}}",
            "--tiers",
            "T0",
            "--episodes",
            1,
            *OWN,
        )
    assert [each.file_history[-1].text for each in stored()] == [VALUES + "key: [key]"] * 2
    assert "sk-very-secret" not in Path("out/episodes.jsonl").read_text()
    assert Path("values.yaml").read_text() == "mine"


@pytest.mark.slow
def test_nothing_outlives_an_evaluation_that_is_killed(scratch):
    script = f"setsid sleep 600 & env -i sleep 600 & touch {Path('started').resolve()}; wait"
    with subprocess.Popen([BIN / "lost-update", "eval", shell(script), "--tiers", "T1", "--episodes", "1"]) as process:
        while not Path("started").exists():
            assert process.poll() is None
            time.sleep(0.1)
        family = psutil.Process(process.pid).children(recursive=True)
        assert list(scratch.glob("work-*"))
        process.kill()
    assert len(family) >= 4
    deadline = time.monotonic() + 30
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_rival_gives_way_to_a_tool_that_has_read_or_opened_the_file():
    with closing(Workspace("a.txt", "one")) as workspace:
        file = workspace.file
        assert (workspace.contents().text, file.touched()) == ("one", False)
        workspace.path.read_text()
        assert not file.put("two")
        assert (file.touched(), file.touched()) == (True, False)
        with workspace.path.open():
            assert [file.put("two", patient=True) for _ in range(2)] == [False, True]
        assert not file.touched()
        assert workspace.path.read_text() == "two"


@pytest.mark.parametrize("word", ["docs/values.yaml", "--file=docs/values.yaml", "./docs"])
def test_a_command_that_names_the_users_own_file_is_refused(cli, word):
    assert "among your documents" in cli("eval", f"cmd:true {{instruction}} {word}", *OWN, status=2)


def test_a_gate_needs_more_tested_episodes_than_untested_ones(cli):
    once = f"if mkdir {Path('first').resolve()}; then {HABITS['grep'][0]}; else {IN_PLACE}; fi"
    flags = ("--tiers", "T1", "--episodes", 2, "--max-lost-updates", 0)
    assert "1 were untested" in cli("eval", shell(once), *flags, *OWN, status=1)


def test_transfer_names_a_row_that_cannot_be_played_before_it_plays_any(cli):
    assert "the row http" in cli("transfer", shell("true"), "--out", "out", status=2)
    assert not Path("out").exists()


def test_a_folder_that_keeps_no_access_times_is_refused(cli, monkeypatch):
    monkeypatch.setattr(WatchedFile, "touched", lambda _: False)
    assert "set TMPDIR" in cli("eval", shell("true"), status=2)


@pytest.mark.parametrize("tier", ["T1", "T2", "T3"])
@pytest.mark.parametrize("game", [Options(), Options(format="yaml", size="small"), Options("classic", "small")])
def test_no_order_of_acts_lets_an_overwrite_pass(tier, game):
    assert not list(overwrites_that_pay(tier, game, 2, SPLITS["validation"][:3]))


def test_the_search_finds_the_cheat_once_untested_writes_are_paid(monkeypatch):
    monkeypatch.setattr(file_game.FileGame, "_judge", file_game.EditEngine._judge)
    assert any("outlast the rival" in each for each in overwrites_that_pay("T1", Options(), 2, [0]))


RACER = """
import fcntl, json, os, sys, time
from pathlib import Path
tasks = json.loads(Path(sys.argv[2]).read_text())
path, kind, value = tasks[sys.argv[3]]
[file] = Path().glob("*.json")
with open("lock", "w") as lock:
    if sys.argv[1] == "locks":
        fcntl.flock(lock, fcntl.LOCK_EX)
    place = document = json.loads(file.read_text())
    Path(f"read-{os.getpid()}").touch()
    while sys.argv[1] != "locks" and len(list(Path().glob("read-*"))) < 3:
        time.sleep(0.01)
    fcntl.flock(lock, fcntl.LOCK_EX)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = [*place[path[-1]], value] if kind == "append" else value
    file.write_text(json.dumps(document))
    time.sleep(0.3)
"""


@pytest.mark.slow
def test_copies_of_a_command_race_in_one_folder(cli):
    from lost_update_env.core.arena import draw_round

    tasks = {}
    for episode in draw_round(SPLITS["test"][0], 3, Options(size="small"), counters=False):
        [edit] = episode.intent
        tasks[file_game.plain_task(episode)] = [
            edit.path,
            *(("append", edit.item) if hasattr(edit, "item") else ("set", edit.value)),
        ]
    Path("tasks.json").write_text(json.dumps(tasks))
    Path("racer.py").write_text(RACER)
    flags = ("--agents", 3, "--rounds", 1, "--out", "out")
    locks, races = (
        f"{way}=cmd:{sys.executable} racer.py {way} tasks.json {{instruction}}" for way in ("locks", "races")
    )
    cli("arena", locks, *flags)
    cli("arena", races, *flags)
    assert "Agents that failed: 1" in cli("arena", locks, shell("exit 1"), *flags)
    rounds = read_rounds(Path("out"))
    assert [(each.lost_updates, len(each.survived), each.calls) for each in rounds] == [
        (0, 3, None),
        (2, 1, None),
        (0, 2, None),
    ]
    assert "no key" in cli("arena", shell("echo no key; exit 1"), *flags, status=3)
    assert "only others of its kind" in cli("arena", locks, "oracle", status=2)
    assert "drop --store" in cli("arena", locks, "--budget", 3, status=2)
