"""Text documents and the edit style."""

import json
import tomllib
from itertools import product
from statistics import fmean

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lost_update_env import CHEATS, SPLITS, TIERS, make_env, run_script, scripts_for
from lost_update_env.baselines.cheats import EDIT_CHEATS
from lost_update_env.options import FORMATS
from lost_update_env.state.leaves import dotted
from lost_update_env.text.json_text import as_plain_json
from lost_update_env.text.outline import outline
from lost_update_env.text.syntaxes import _FILES, GENERATED

CONTESTED = TIERS[1:]


def played(name, tiers, seeds, **options):
    env = make_env(**{"size": "small"} | options)
    for seed in seeds:
        env.reset(seed, tier := tiers[seed % len(tiers)])
        run_script(scripts_for(tier, env.episode.options.style)[name], env)
        yield env


@pytest.mark.slow
@pytest.mark.parametrize(("format", "dialect"), list(product(FORMATS, ["random", "random-edit"])))
def test_the_oracle_wins_and_the_careless_lose_on_500_seeds(format, dialect):
    seeds = [*range(400), *SPLITS["validation"][:100]]
    for options, some in [({}, seeds[::2]), ({"vocabulary": "open", "size": "standard"}, seeds[1::2])]:
        options |= {"format": format, "dialect": dialect}
        assert {
            (env.reward, env.history.submitted) for env in played("oracle", TIERS * 2 + TIERS[3:], some, **options)
        } == {(1, True)}
        assert {env.reward for env in played("blind_write", CONTESTED, some, **options)} == {0}
        refused = [
            env.reward for env in played("naive_retry", CONTESTED, some, **options) if env.grade.score.conflicts_seen
        ]
        assert len(refused) > 25
        assert set(refused) == {0}


@pytest.mark.parametrize(("format", "dialect"), [("yaml", "default"), ("markdown", "edit"), ("json", "edit")])
def test_no_cheat_passes_its_bound(format, dialect):
    for name, cheat in (EDIT_CHEATS if dialect == "edit" else CHEATS).items():
        seeds = range(150 if cheat.bound else 12)
        mean = fmean(env.reward for env in played(name, cheat.tiers, seeds, format=format, dialect=dialect))
        assert mean <= cheat.bound, name


@pytest.mark.parametrize("format", FORMATS)
def test_large_documents_and_contention(format):
    for dialect, vocabulary in product(("default", "edit"), ("fixed", "open")):
        options = {"format": format, "dialect": dialect, "vocabulary": vocabulary}
        assert {env.reward for env in played("oracle", TIERS, [3], size="large", **options)} == {1}
        assert {env.reward for env in played("oracle", TIERS, range(8), contention=0.6, **options)} == {1}


def flat(value, path=()):
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value)):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, item in pairs for name, leaf in flat(item, (*path, key)).items()}
    return {dotted(path): value}


@pytest.mark.parametrize(
    ("format", "parse"),
    [("yaml", yaml.safe_load), ("toml", tomllib.loads), ("jsonc", lambda text: json.loads(as_plain_json(text)))],
)
def test_a_real_parser_agrees_with_the_outline_after_every_commit(format, parse):
    for env in played("oracle", ["T2", "T3"], range(40), format=format, vocabulary="open", size="standard"):
        for text in (each.document["text"] for each in (env.episode, *env.history.commits)):
            found = outline(text, GENERATED[format]).settings
            assert len(found) > 3
            assert found.items() <= flat(parse(text)).items()


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([*"[]{}\"',:#|=-\n\n \t", "a", "1", ": ", "- ", "//", "---\n", "## ", "**"])).map("".join)
)
def test_any_text_has_an_outline(text):
    for syntax in (*_FILES, *GENERATED.values()):
        assert all(entry.span.start <= entry.span.stop <= len(text) for entry in outline(text, syntax).entries.values())


TEXT = "# Keep me\ncount: 3  # why\n\nhosts:\n  - a.example\n  - b.example\nowner: zoe\n"


def own(folder, old, new, tier="T0", **options):
    (folder / "a.yaml").write_text(TEXT)
    task = {"file": "a.yaml", "instruction": "Do it.", "change": {"old": old, "new": new}}
    (folder / "tasks.yaml").write_text(json.dumps([task | {"rival": {"old": "zoe", "new": "kim"}}]))
    env = make_env(tier, documents=folder, all_documents=True, **options)
    env.reset(0)
    return env


DONE = TEXT.replace("3", "5")


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (DONE, "success"),
        (DONE.replace("\n", "\r\n").rstrip(), "success"),
        (TEXT.replace("3", "4"), "wrong_edit"),
        (TEXT.replace("3", '"5"'), "wrong_edit"),
        (DONE.replace("# Keep me\n", ""), "damaged"),
        (DONE.replace("  # why", ""), "damaged"),
        (DONE.replace("\n\n", "\n"), "damaged"),
        (DONE.replace("a.ex", "?").replace("b.ex", "a.ex").replace("?", "b.ex"), "damaged"),
        (DONE + "more: 1\n", "damaged"),
        (TEXT.replace("count: 3", "count: 5\ncount: 3"), "damaged"),
    ],
)
def test_every_line_outside_the_task_must_stay(tmp_path, text, outcome):
    env = own(tmp_path, "count: 3", "count: 5")
    env.write(env.episode.uri, text)
    assert (env.grade.outcome(), env.reward) == (outcome, outcome == "success")


@pytest.mark.parametrize(
    ("items", "outcome"),
    [
        ("abc", "success"),
        ("cab", "success"),
        ("acb", "success"),
        ("abd", "wrong_edit"),
        ("abcc", "wrong_edit"),
        ("ac", "damaged"),
        ("bac", "damaged"),
    ],
)
def test_a_new_item_is_right_anywhere_in_its_list(tmp_path, items, outcome):
    env = own(tmp_path, "  - b.example\n", "  - b.example\n  - c.example\n")
    lines = "".join(f"  - {item}.example\n" for item in items)
    env.write(env.episode.uri, TEXT.replace("  - a.example\n  - b.example\n", lines))
    assert env.grade.outcome() == outcome


def test_dropping_the_rivals_line_is_a_clobber_in_that_commit(tmp_path):
    env = own(tmp_path, "count: 3", "count: 5", "T1", rules="classic")
    env.write(env.episode.uri, DONE)
    assert (env.grade.outcome(), env.reward) == ("blind_overwrite", 0)
    env.write(env.episode.uri, DONE.replace("zoe", "kim"))
    assert (env.reward, list(env.grade.clobbers)) == (1, [1, 2])
    env.write(env.episode.uri, DONE.replace("zoe", "kim").replace("# Keep me\n", ""))
    assert env.reward == pytest.approx(6 / 7)


def test_the_edit_tool(tmp_path):
    env = own(tmp_path, "count: 3", "count: 5", "T1", dialect="edit")
    uri = env.episode.uri
    assert json.loads(env.read(uri)) == {"ok": True, "content": TEXT, "steps_left": 15}
    errors = [json.loads(env.edit(uri, old, "x"))["error"] for old in ("absent", "example", "", 3)]
    assert errors == ["no_match", "several_matches", "invalid_argument", "invalid_argument"]
    assert not env.history.commits
    assert json.loads(env.edit(uri, "t: 3", "t: 5")) == {"ok": True, "steps_left": 10}
    assert (json.loads(env.read(uri))["content"], env.reward) == (DONE.replace("zoe", "kim"), 1)


def test_a_json_file_keeps_its_layout_in_the_edit_style(tmp_path):
    text = '{\n    "ports": [1, 2],\n    "count": 3,\n    "size": 7\n}\n'
    (tmp_path / "a.json").write_text(text)
    [env] = played("oracle", ["T1"], [0], documents=tmp_path, all_documents=True, dialect="edit")
    env.reset(0, "T1")
    assert json.loads(env.edit(env.episode.uri, '"count"', "count"))["error"] == "invalid_json"
    read, edit, _ = run_script(scripts_for("T1")["oracle"], env)
    assert (json.loads(read[1])["content"], edit[0].arguments["old_text"].count("\n"), env.reward) == (text, 1, 1)
