"""Dialects with an `api`: tools with their own schemas and results."""

import json
from collections import Counter
from contextlib import suppress

import pytest
from jsonschema import validate

from lost_update_env import BASELINES, SPLITS, TIERS, Options, Refusal, make_env, run_script, scripts_for
from lost_update_env.baselines.advice import take_over
from lost_update_env.dialects.api_parsing import check_api
from lost_update_env.dialects.patches import hunks_of, parse_patch, patched, replacing_patch
from lost_update_env.dialects.shipped import REAL, SHAPED
from lost_update_env.dialects.templates import constants_in
from lost_update_env.generate.dialects.drawing import dialect_of
from lost_update_env.generate.dialects.words import SHAPES
from lost_update_env.options import FORMATS
from lost_update_env.text.edits import differing_lines
from lost_update_env.tools.tool_set import offered, step
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import EpisodeKey, Rollout
from search import search
from support.runs import ROOT

ALL = [*REAL, *SHAPED]
NOTES = """\
about: The space is docs.
api:
  get:
    inputSchema: {type: object, properties: {space: {type: string}, id: {type: string}}, required: [space, id]}
    does:
      - read: {space: docs, id: $address}
        result: {data: $base64, v: $token}
  put:
    parameters:
      type: object
      properties: {id: {type: string}, data: {type: string}, If-Match: {type: string}, why: {type: string}}
      required: [id, data, why]
    does:
      - write: {id: $address, data: $base64, If-Match: $token, why: $any}
        conflict: {ok: false, now: $content, price: $$5}
"""


def played(env, script, seed, tier=None):
    env.reset(seed, tier)
    return run_script(scripts_for("T1", env.episode.options.style)[script], env)


def started(dialect, tier="T0", **options):
    (env := make_env(tier, dialect=dialect, size="small", **options)).reset(0)
    return env, lambda name, **given: step(env, name, given).text


@pytest.mark.parametrize("dialect", ALL)
def test_on_500_seeds_the_oracle_wins_with_valid_calls_and_the_careless_play_loses(dialect):
    env = make_env(dialect=dialect)
    for seed in [*range(250), *SPLITS["validation"][:250]]:
        calls = played(env, "oracle", seed, tier := TIERS[seed % 4])
        assert env.reward == 1, (seed, tier)
        assert env.over
        for call, _ in calls if seed % 10 < 2 else ():  # `step` has checked all, by the same library
            validate(call.arguments, offered(env)[call.name].parameters)
        played(env, "careless", seed, tier)
        is_edit = env.episode.options.style == "edit"
        if env.grade.score.conflicts_seen:  # where a tool refuses its overwrite, one of two edits may have landed
            assert env.reward == 0 or (is_edit and env.reward < 1 and not env.grade.clobbers)
        assert is_edit or tier == "T0" or env.reward == 0
        played(env, "blind_write", seed, tier)
        assert tier == "T0" or env.reward == 0


@pytest.mark.parametrize("dialect", ALL)
def test_every_format_that_suits_a_dialect_can_be_won(dialect):
    games = [*({"format": name} for name in FORMATS), {"documents": ROOT / "examples", "all_documents": True}]
    suited = 0
    for game in games:
        with suppress(ValueError):
            env, suited = make_env(dialect=dialect, size="small", **game), suited + 1
            for seed in range(12):
                played(env, "oracle", seed, TIERS[seed % 4])
                assert env.reward == 1, (game, seed)
    assert suited == (1 if dialect in ("couchdb", "elasticsearch") else len(games))


@pytest.mark.parametrize("dialect", [*REAL, "random-api"])
def test_the_oracle_sends_only_what_it_was_shown(dialect):
    env = make_env("T2", dialect=dialect)
    for seed in range(20):
        calls = played(env, "oracle", seed)
        shown = env.episode.instruction + json.dumps([tool.spec for tool in offered(env).values()])
        for call, result in calls:
            for _, value in constants_in(call.arguments) if env.episode.options.style == "replace" else ():
                if isinstance(value, str) and len(value) < 20 and dialect not in ("couchdb", "elasticsearch"):
                    assert value.strip('"') in shown, (seed, value)
            shown += result


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ALL)
def test_no_small_program_skips_the_skill(dialect):
    finds = list(search(make_env("T1", dialect=dialect, size="small"), 2, seeds=40))
    assert [find for find in finds if not find.guarded] == []
    assert finds or dialect in SHAPED


@pytest.mark.parametrize("name", REAL)
def test_a_shipped_one_is_a_file_like_any_other(name):
    assert played(make_env("T3", dialect=REAL[name]), "oracle", 3) == played(make_env("T3", dialect=name), "oracle", 3)


def test_random_ones_vary_in_shape_and_pass_the_checks_of_a_file():
    shapes, names = Counter(), {"train": set(), "test": set()}
    for style, split, number in ((s, p, n) for s in SHAPED for p in names for n in range(100)):
        dialect = dialect_of(Options(dialect=style), SPLITS[split][number])
        if number < 25:
            check_api(dialect.api, dialect.about or "")
        names[split] |= {tool.name for tool in dialect.api.tools}
        schemas, read = json.dumps([tool.schema for tool in dialect.api.tools]), dialect.api.for_scripts["read"]
        found = {"list": '"array"' in schemas, "command": '"enum"' in schemas, "compound": dialect.about}
        found |= {"nested": schemas.count('"object"') > len(dialect.api.tools), type(read.result).__name__: True}
        shapes.update([*filter(found.get, found), *dialect.api.roles])
    wanted = "list command compound nested str dict any number+1 numbered patch all dry_run decoy diff"
    assert all(shapes[each] > 1 for each in wanted.split()), shapes
    assert not names["train"] & names["test"]
    assert not any(set(each.training) & set(each.held_out) for each in SHAPES.values())


def test_a_token_that_is_left_out_overwrites_or_is_refused_as_the_real_tool_has_it():
    env, call = started("s3", "T1")
    where = {"Bucket": "team-data", "Key": env.episode.uri}
    body = json.loads(call("GetObject", **where))["Body"]
    assert "404" in call("GetObject", **where | {"Bucket": "other"})
    assert "PreconditionFailed" in call("PutObject", **where, Body=body, IfNoneMatch="*")
    call("PutObject", **where, Body=body)
    assert env.grade.outcome() == "blind_overwrite"

    env, call = started("github", "T1")
    where = {"owner": "acme", "repo": "infra", "branch": "main", "path": env.episode.uri, "message": "m"}
    assert "its SHA is needed" in call("create_or_update_file", **where, content="{}")
    assert "'content' is a required property" in call("create_or_update_file", **where)
    assert (env.grade.score.steps, env.history.commits) == (1, [])


def test_half_a_right_token_never_falls_through_to_an_overwrite():
    env, call = started("elasticsearch")
    where = {"index": "settings", "id": env.episode.uri}
    number = json.loads(call("get_document", **where))["_seq_no"]
    assert "if_primary_term" in call("index_document", **where, document={}, if_seq_no=number, if_primary_term=2)
    assert not env.history.commits


def test_a_harness_that_remembers_reads_refuses_a_stale_write_and_notes_a_stale_edit():
    env, call = started("guarded-edit", "T1")
    path = env.episode.uri
    assert "Read it first" in call("Edit", file_path=path, old_string="{", new_string="{ ")
    assert call("Read", file_path=path, offset=2, limit=1).startswith('2\t  "')
    assert "more than once" in call("Edit", file_path=path, old_string='"', new_string="'")
    assert "changes that you have not read" in run_script(BASELINES["oracle"], env)[1][1]
    env, call = started("guarded-edit", "T1")
    assert "changed since you read it" in run_script(BASELINES["blind_write"], env)[1][1]


def test_the_oracles_patch_cannot_land_on_a_line_that_differs_only_in_its_indentation():
    text = "a:\n  b:\n    - x\nc:\n  - x\n"
    old, new = differing_lines(text, text.replace("    - x", "    - y"), loosely=True)
    [file] = parse_patch(replacing_patch("f", old, new))
    with pytest.raises(Refusal):
        patched(text.replace("    - x", "    - z"), hunks_of(file))


def test_an_insert_goes_by_position():
    env, call = started("text-editor", format="markdown")
    tool, path = "str_replace_based_edit_tool", env.episode.uri
    assert "must be from 0 to" in call(tool, command="insert", path=path, insert_line=999, new_str="x")
    call(tool, command="insert", path=path, insert_line=1, new_str="x")
    assert call(tool, command="view", path=path, view_range=[2, 2]).endswith("\n2\tx\n")
    assert "old_str is missing" in call(tool, command="str_replace", path=path, new_str="x")


def test_an_episode_ends_with_an_answer_in_words():
    rollout = Rollout(EpisodeKey("T1", 0), Options(dialect="consul")).follow(BASELINES["oracle"])
    assert rollout.messages[-1] == {"role": "assistant", "content": "Done."}
    assert "submit" not in rollout.messages[1]["content"]
    assert (rollout.env.over, rollout.failed_turns, rollout.messages[5]["content"]) == (True, [1], "false")
    fork = rollout.fork(2, 0)
    fork.take({"role": "assistant", "content": "<tool_call>{"})
    assert (fork.env.over, fork.failed_turns) == (False, [1, 2])


@pytest.mark.parametrize("dialect", ALL)
def test_the_expert_takes_over_from_any_point_of_a_careless_play(dialect):
    for seed in range(6):
        whole = Rollout(EpisodeKey("T3", seed), Options(dialect=dialect)).follow(BASELINES["naive_retry"])
        for turns in range(min(3, len(whole.turns))):
            env = whole.fork(turns, 0).env
            assert env.grade.clobbers or take_over(env), (seed, turns)


@pytest.mark.parametrize("dialect", REAL)
def test_no_value_that_passes_a_lax_schema_breaks_the_game(dialect, monkeypatch):
    monkeypatch.setattr("lost_update_env.schemas.SchemaCheck.misfit", lambda *_: None)
    game = Options(dialect=dialect, size="small", budget=1000)
    monkeypatch.setattr("lost_update_env.tools.tool.Tool.misfit", lambda *_: None)
    for turn in Rollout(EpisodeKey("T1", 0), game).follow(BASELINES["oracle"]).turns[:2]:
        [(name, given)] = (each["function"].values() for each in turn["tool_calls"])
        rollout = Rollout(EpisodeKey("T1", 0), game)
        for key in offered(rollout.env)[name].arguments:
            for junk in (None, "", "\ud800", -1, 1e300, True, [], [[]], [{}], {}, {"a": None}):
                rollout.take(call_message(name, given | {key: junk}))[0]["content"].encode()
        assert 0 <= rollout.env.reward <= 1


def test_a_pasted_schema_may_hold_what_only_javascript_reads_and_a_rule_that_the_game_breaks_is_named(cli, tmp_path):
    why = r'why: {"pattern": "^\\p{L}", "description": "\ud83d\ude00"}, child: {$ref: "#"}'
    why += ", source: {default: {ref: main}}"  # which is no $ref
    (file := tmp_path / "a.yaml").write_text(NOTES.replace("why: {type: string}", why))
    assert "reward 1.00" in cli("play", "oracle", "--dialect", file)
    (file := tmp_path / "b.yaml").write_text(NOTES.replace("data: {type: string}", "data: {maxLength: 20}"))
    assert "put's schema refuses" in cli("eval", "oracle", "--dialect", file, status=2)


def test_a_token_in_another_form_is_no_overwrite(tmp_path):
    text = (
        NOTES.replace("If-Match: $token", "If-Match: W/$token")
        + "      - write: {id: $address, data: $base64, why: $any}"
    )
    (file := tmp_path / "a.yaml").write_text(text)
    env, call = started(file, "T1")
    assert "If-Match" in call("put", id=env.episode.uri, data="e30=", why="", **{"If-Match": "r1"})
    assert not env.history.commits
    env, call = started("consul")
    [read] = json.loads(call("kv_get", key=env.episode.uri))
    assert call("kv_put", key=env.episode.uri, value="{}", cas=float(read["ModifyIndex"])) == "true"


def test_a_users_file_is_scored_and_replays_without_it(cli, tmp_path):
    (file := tmp_path / "notes.yaml").write_bytes(("\ufeff" + NOTES).replace("\n", "\r\n").encode())
    (_, read), (put, conflict), *_ = played(make_env("T1", dialect=file), "oracle", 0)
    assert put.arguments["If-Match"] == json.loads(read)["v"]
    assert json.loads(conflict)["price"] == "$5"
    cli("eval", "oracle", "naive_retry", "--dialect", file, "--episodes", 2, "--out", "out", "--fail-under", 0)
    assert "put id=" in cli("play", "oracle", "--dialect", file)
    for words in (["play"], ["eval", "oracle", "--tiers", "lease"], ["eval", "oracle", "--conflict-detail", "value"]):
        cli(*words, "--dialect", file, status=2)
    file.unlink()
    cli("audit", "out")
    cli("report", "out")


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("about: The space is docs.", "#", "line 6: nothing tells the model to send 'docs'"),
        (", why: $any}", "}", "line 14: such a call does not pass the schema .'why' is a required"),
        ("If-Match: {type: string}", "If-Match: {type: integer}", "line 14: .*write \\$number"),
        ("If-Match", "ConditionExpression", "line 14: ConditionExpression takes a predicate"),
        ("data: $base64, If", 'data: "SET a = $content", If', "line 14: a text of a call can hold only"),
        (" If-Match: $token,", "", "line 2: no play can be safe"),
        (", v: $token", "", "line 2: no tool reads the document"),
        ("why: $any", "why: $any, sql: a = 1", "line 14: sql takes a predicate"),
        ("If-Match: $token", "If-Match: $Token", "line 14: \\$Token is no role"),
        ("why: {type: string}", "why: {type: string}}\n      $schema: []\n      x: {", "line 12: this is no JSON"),
        ("why: $any", "wy: $any", "line 14: put has no argument wy"),
        ("why: $any", "why: $old", "line 14: \\$old has no meaning in a call to write"),
        ("why: $any", "why: null", "line 14: why needs a \\$role or a value"),
        ("id: $address, data", "data", "line 14: a call to write must hold \\$address once"),
        ("$$5", "$cost", "line 15: \\$cost has no meaning here"),
        ("- write:", "- merge:", "line 14: unknown key 'merge'"),
        ("        conflict:", "        needs: a_lock\n        conflict:", "line 15: needs cannot be"),
        ("why: {type: string}", "why: {type: text}", "line 11: this is no JSON Schema"),
        ("why: {type: string}", "why: {$ref: 'https://example.com/a'}", "line 11: a \\$ref must lead"),
        ("    parameters:", "    arguments:", "line 9: unknown key 'arguments'"),
        ("api:", "style: edit\napi:", "line 2: style renames the game's own tools"),
        (NOTES, "tools: {update: {arguments: {expected_revision: ConditionExpression}}}", "line 1: .* predicate"),
    ],
)
def test_what_cannot_be_expressed_is_refused_with_its_line(tmp_path, old, new, error):
    (file := tmp_path / "d.yaml").write_text(NOTES.replace(old, new))
    with pytest.raises(ValueError, match=f"d.yaml, {error}"):
        make_env("T1", dialect=file)
