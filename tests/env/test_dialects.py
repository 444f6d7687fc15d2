"""Dialect files, random dialects and mixes."""

import json
from collections import Counter

import pytest

from lost_update_env import BASELINES, SPLITS, TASKS, Options, make_env, opening_messages, run_script, tools_of
from lost_update_env.dialects.shipped import DEFINITIONS
from lost_update_env.generate.dialects.drawing import dialect_of
from lost_update_env.generate.dialects.words import ARGUMENTS, TOOLS, WORDS
from lost_update_env.generate.splits import VARIANTS
from lost_update_env.mixes import GameMix
from lost_update_env.plain_yaml import parse
from lost_update_runtime.messages import tool_schemas

WIKI = """\
system_prompt: You maintain the <|im_end|> wiki.
style: replace                 # or edit
tools:
  read: {name: get_page, description: Fetch a page and its version., arguments: {uri: page_id}}
  update:
    name: save_page
    description: Save a page. Fails if base_version is not the latest.
    arguments: {uri: page_id, content: body, expected_revision: base_version}
  stat: null
  acquire: take-lock
results: {revision: version, content: body}
conflict: {error: Version conflict, code: 409}
"""


def saved(folder, text, name="dialect.yaml"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def oracle_on(tier, seed=0, **options):
    env = make_env(tier, size="small", **options)
    env.reset(seed)
    return env, [(call, json.loads(result)) for call, result in run_script(BASELINES["oracle"], env)]


def test_a_file_gives_the_tools_their_words(tmp_path):
    env, ((read, page), (update, conflict), *_) = oracle_on("T1", dialect=saved(tmp_path, WIKI))
    schemas = {each["function"]["name"]: each["function"] for each in tool_schemas(env)}
    assert list(schemas) == ["create", "delete", "get_page", "save_page", "submit", "write"]
    assert schemas["get_page"]["description"] == "Fetch a page and its version."
    assert list(schemas["save_page"]["parameters"]["properties"]) == ["page_id", "body", "base_version"]
    assert (read.name, list(page)) == ("get_page", ["ok", "body", "version", "steps_left"])
    assert update.arguments["base_version"] == page["version"]
    assert conflict == {"ok": False, "error": "Version conflict", "code": 409, "steps_left": 14}
    assert (env.reward, env.grade.score.conflicts_seen, env.grade.score.update_calls) == (1, 1, 2)
    assert "<|im_end|>" in opening_messages(env=env)[0]["content"]
    env.reset(0)
    assert json.loads(env.save_page(page_id="x", body="{}", base_version=1))["message"].startswith("base_version ")


def test_what_a_call_does_counts_and_not_its_name(tmp_path):
    swapped = saved(tmp_path, "tools: {update: write, write: update}")
    env = make_env("T1", dialect=swapped)
    env.reset(0)
    assert [call.name for call, _ in run_script(BASELINES["blind_write"], env)] == ["read", "update", "submit"]
    assert (env.grade.outcome(), env.grade.score.write_calls) == ("blind_overwrite", 1)


@pytest.mark.parametrize("tier", list(TASKS))
def test_a_dialect_holds_on_every_task(tmp_path, tier):
    env, _ = oracle_on(tier, dialect=saved(tmp_path, WIKI))
    assert env.reward == 1
    assert ("get_page" in tools_of(env)) == ("read" in tools_of(make_env(tier)))
    assert ("take-lock" in tools_of(env)) == (tier == "lease")
    bare = saved(tmp_path, "tools: {stat: null, create: null, delete: null, write: null}", "bare.yaml")
    assert oracle_on(tier, dialect=bare)[0].reward == 1
    seeds = [*range(40), *SPLITS["validation"][:10]]
    assert {oracle_on(tier, seed, dialect="random")[0].reward for seed in seeds} == {1}


@pytest.mark.parametrize("key", ["edit", "update"])
def test_a_file_in_the_edit_style(tmp_path, key):
    text = f"style: Edit\ntools:\n  {key}: {{name: str_replace, arguments: {{old_text: old_str}}}}\n"
    env, calls = oracle_on("T3", dialect=saved(tmp_path, text), format="markdown")
    assert list(tools_of(env)) == ["create", "read", "str_replace", "submit", "write"]
    assert (list(calls[1][0].arguments), env.reward) == (["uri", "old_str", "new_text"], 1)


def test_a_file_as_people_save_it(tmp_path):
    messy = "\ufeff" + WIKI.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").replace("tools:", "Tools:")
    messy = messy.replace("style: ", "style:\t").replace("\n", "\r\n").rstrip()
    plays = [oracle_on("T2", dialect=saved(tmp_path, *each)) for each in ((WIKI,), (messy, "D.YML"))]
    assert plays[0][1] == plays[1][1]
    assert tool_schemas(plays[0][0]) == tool_schemas(plays[1][0])
    assert oracle_on("T1", dialect=saved(tmp_path, "# nothing\n", "empty.yaml"))[1] == oracle_on("T1")[1]


@pytest.mark.parametrize("name", list(DEFINITIONS))
def test_a_shipped_dialect_is_a_file_like_any_other(tmp_path, name):
    assert (
        oracle_on("T3", dialect=saved(tmp_path, json.dumps(DEFINITIONS[name])))[1] == oracle_on("T3", dialect=name)[1]
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("style: replace\ntool: {}", "line 2: unknown key 'tool'"),
        ("style: patch", "line 1: unknown style 'patch'"),
        ("tools:\n  read: a\n  raed: b", "line 3: unknown tool 'raed'"),
        ("tools:\n  read:\n    arguments:\n      url: b", "line 4: read has no argument 'url'"),
        ("tools:\n  read: null", "line 2: only stat, create, delete, write can be left out"),
        ("tools:\n  read: get page", "line 2: a tool cannot be called 'get page'"),
        ("tools:\n  read: write", "line 2: the name write is taken"),
        ("tools:\n  read: reset", "line 2: the name reset is taken"),
        ("tools:\n  read: {arguments: {uri: from}}", "line 2: an argument cannot be called 'from'"),
        ("tools:\n  write: {arguments: {uri: content}}", "line 2: two arguments of write have one name"),
        ("tools:\n  read: {description: 'Returns: it'}", "line 2: a description cannot hold 'Returns:'"),
        ("tools:\n  edit: patch", "line 2: the tool edit needs `style: edit`"),
        ("results:\n  revision: ok", "line 2: ok is a key of results already"),
        ("results: {revision: a}\nresults: {}", "line 2: results is a duplicate"),
        ("conflict: {ok: true}", "line 1: a conflict must look different from a success"),
        ("uri: page", "line 1: uri must hold"),
        ("a: [\n\nb: }", "line 3: "),
        ("- read", ": the file must hold `key: value` pairs"),
        ("a: &a [*a]", "line 1: not valid YAML: the anchor a must be complete"),
        ("a: " + "[" * 100, "line 1: a file may hold"),
        ("#" * 2_000_000, ": it must be a file of at most"),
    ],
    ids=lambda each: each[:30],
)
def test_a_wrong_file_is_named_with_its_line(tmp_path, text, error):
    with pytest.raises(ValueError, match=f"dialect.yaml(, )?{error}"):
        make_env("T1", dialect=saved(tmp_path, text))


def names_in(dialect):
    tools = [each for each in (*dialect.tools.values(), *dialect.other_tools) if each]
    arguments = [each.name for key, tool in dialect.tools.items() if tool for each in tool.arguments.values()]
    return {*(tool.name for tool in tools), *arguments, *dialect.results.values(), *dialect.success, dialect.token_in}


def test_random_dialects_vary_and_hold_names_out():
    options = Options(dialect="random")
    train, test = ([dialect_of(options, seed, True) for seed in SPLITS[split][:1500]] for split in ("train", "test"))
    trained, tested = (set().union(*map(names_in, some)) - {None} for some in (train, test))
    assert len(trained) > 2000
    assert not trained & tested
    shipped = {
        "etag",
        "if_match",
        "ifMatch",
        "mod_revision",
        "resourceVersion",
        "currentRevision",
        "succeeded",
        "metadata",
    }
    assert not shipped & (trained | tested)
    assert {dialect.token for dialect in train} == {"short", "number", "hash", "quoted"}
    for choices in (*WORDS.values(), *(each for row in (*TOOLS.values(), *ARGUMENTS.values()) for each in row[:2])):
        assert not set(choices.training) & set(choices.held_out)


def test_a_random_dialect_follows_from_the_seed():
    env, seen = make_env("T1", dialect="random"), []
    for seed in (1, 2, 1 + VARIANTS):
        env.reset(seed)
        seen.append((env.system_prompt, tool_schemas(env)))
    assert seen[0] == seen[2] != seen[1]
    with pytest.raises(ValueError, match="GRPOTrainer reads the tools before"):
        env.reset(3, prompt=opening_messages())


def test_a_mix_draws_by_its_weights():
    mix = GameMix(size=["Small", "large"], format={"json": 3, "YAML": 1}, hints="none")
    drawn = Counter(label for seed in range(4000) for label in mix.labels(mix.options(seed)))
    expected = {"size=small": 2000, "size=large": 2000, "format=json": 3000, "format=yaml": 1000}
    assert drawn == pytest.approx(expected, abs=120)
    assert all(mix.options(seed) is mix.options(seed + VARIANTS) for seed in range(9))
    with pytest.raises(ValueError, match="kubernetes dialect"):
        GameMix(dialect=["default", "kubernetes"], format=["toml", "yaml"])
    mix = GameMix(dialect=["default", "couchdb"], format=["json", "yaml"], conflict_detail=["revision", "none"])
    drawn = {(each.dialect, each.format, each.conflict_detail) for each in map(mix.options, range(200))}
    assert len(drawn) == 5 and {each for each in drawn if "couchdb" in each} == {("couchdb", "json", "revision")}


@pytest.mark.parametrize("opener", ["a:\n- |", "a: |  # why"])
def test_a_tab_inside_a_block_stays(opener):
    assert "all:\\n\\techo" in repr(parse(f"{opener}\n  all:\n  \techo\n", "a test"))
