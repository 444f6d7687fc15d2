import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lost_update_env import OUTCOMES, RULES, TIERS, SharedDocument, tools_of
from lost_update_env.state.leaves import leaves, replaced


class Game:
    def __init__(self, tier="T0", seed=0, **options):
        self.env = SharedDocument(**options)
        self.env.reset(seed=seed, tier=tier)
        self.uri = self.env.episode.uri

    def __call__(self, tool, *arguments, uri=None):
        return json.loads(getattr(self.env, tool)(*([] if tool == "submit" else [uri or self.uri]), *arguments))


def test_there_are_seven_tools():
    assert list(tools_of(SharedDocument())) == ["create", "delete", "read", "stat", "submit", "update", "write"]


def test_each_tool():
    game = Game()
    first = game("read")
    revision = first["revision"]
    assert json.loads(first["content"]) == game.env.episode.document
    assert game("stat") == {"ok": True, "revision": revision, "size": len(first["content"]), "steps_left": 14}
    assert game("create", "{}") == {"ok": False, "status": 409, "error": "already_exists", "steps_left": 13}
    refusal = {"ok": False, "status": 412, "error": "precondition_failed", "current_revision": revision}
    refusal["message"] = "expected_revision must be the one that came with a read of the document"
    assert game("update", "{}", revision.upper()) == refusal | {"steps_left": 12}
    assert game("delete", "") == refusal | {"steps_left": 11}
    second = game("update", {"a": 1}, revision)["revision"]
    assert game("read")["content"] == '{"a":1}'
    third = game("write", '{"a": 1}')["revision"]
    assert game("delete", third) == {"ok": True, "steps_left": 7}
    assert [game(*call)["status"] for call in (["read"], ["stat"], ["update", "{}", third], ["delete", third])] == [
        404
    ] * 4
    assert len({revision, second, third, game("create", "{}")["revision"]}) == 4
    last = game("submit")
    assert (last["done"], last["conflicts_seen"], last["steps"], "steps_left" in last) == (True, 2, 15, False)


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        ("{", 400, "Expecting"),
        ("[]", 400, "object"),
        (None, 400, "JSON text"),
        (7, 400, "JSON text"),
        ('{"a":NaN}', 400, "NaN"),
        ({"a": float("inf")}, 400, "Infinity"),
        ('{"a":1e999}', 400, "finite"),
        ({"a": {1}}, 400, "serializable"),
        ('{"b":{"a":1,"c":1,"a":2}}', 400, "duplicate key 'a'"),
        ('{"a":' + "9" * 5000 + "}", 400, "digits"),
        ('{"a":"' + "é" * 600_000 + '"}', 413, "bytes"),
        ('{"a":' + "[" * 64 + "]" * 64 + "}", 413, "64 levels"),
        ("[" * 100_000, 413, "64 levels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_content_comes_before_a_missing_document_or_a_wrong_revision(content, status, cause):
    game = Game()
    for result in (game("update", content, "wrong"), game("update", content, "wrong", uri="nowhere")):
        assert result["status"] == status
        assert cause in result["message"]
    assert not game.env.history.commits


def test_content_at_the_limits_is_taken():
    game = Game()
    assert game("write", '{"a":' + "[" * 63 + "]" * 63 + "}")["ok"]
    assert game("write", json.dumps({"a": '\\"[' * 500}))["ok"]
    assert game("write", '{"a":"' + "x" * (2**20 - 8) + '"}')["ok"]


def test_the_budget_counts_refused_calls_and_then_freezes_the_episode():
    game = Game()
    assert "16 tool calls" in game.env.episode.instruction
    results = [game("read", uri="nowhere") for _ in range(16)]
    assert [result.get("steps_left") for result in results] == [*range(15, 0, -1), None]
    assert [result.get("episode_over") for result in results] == [None] * 15 + [True]
    assert game("write", "{}")["error"] == game("submit")["error"] == "episode_done"
    assert (game.env.history.commits, game.env.grade.outcome()) == ([], "out_of_budget")


@pytest.mark.parametrize("rules", RULES)
def test_scratch_space_moves_no_rival(rules):
    game = Game("T1", rules=rules)
    assert game("write", '{"note":1}', uri="scratch")["ok"]
    assert game("read", uri="scratch")["content"] == '{"note":1}'
    assert not game.env.history.commits


@pytest.mark.parametrize(("rules", "moves"), [("classic", 1), ("strict", 0)])
@pytest.mark.parametrize("call", [("update", "{", "x"), ("update", "{}", "x"), ("create", "{}"), ("delete", 5)])
def test_only_a_classic_rival_moves_for_an_attempt_that_cannot_commit(call, rules, moves):
    game = Game("T1", rules=rules)
    game(*call)
    assert len(game.env.history.commits) == moves


def test_a_rival_write_to_a_deleted_document_is_skipped():
    game = Game("T1", rules="strict")
    assert game("delete", game("read")["revision"])["ok"]  # a harmful attempt is not refused
    assert game("write", "{}")["ok"]
    assert [bool(commit.rival_edit) for commit in game.env.history.commits] == [False, False]


def test_a_fault_of_ours_never_becomes_a_score(monkeypatch):
    game = Game()
    monkeypatch.setattr("lost_update_env.text.formats.parse_content", lambda content: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        game("write", "{}")
    with pytest.raises(RuntimeError, match="no score"):
        game.env.get_reward()


TEXT = st.text(st.characters(exclude_categories=()), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
MOVES = st.tuples(
    st.sampled_from(["read", "stat", "update", "update", "write", "write", "create", "delete"]),
    st.sampled_from(["intent", "intent", "spoil", "spoil", "drop", "raw", "uri", "revision"]),
    st.integers(0, 99),
    VALUES,
)


@settings(max_examples=400)
@given(st.integers(), st.sampled_from(list(TIERS)), st.sampled_from(RULES), st.lists(MOVES, min_size=3, max_size=18))
def test_no_calls_raise_and_a_replay_is_byte_identical(seed, tier, rules, moves):
    env = SharedDocument(rules=rules, size="small")
    env.reset(seed=seed, tier=tier)
    calls, results, revision = [], [], ""
    for tool, kind, pick, value in moves:
        document = env.history.commits[-1].document if env.history.commits else env.episode.document
        paths = [path[:end] for path in leaves(env.episode.document) for end in range(1, len(path) + 1)]
        path = paths[pick % len(paths)]
        content = {
            "spoil": replaced(document, path, value),
            "drop": {key: kept for key, kept in document.items() if key != path[0]},
            "raw": value,
        }.get(kind, env.episode.apply_intent(document))
        arguments = [value if kind == "uri" else env.episode.uri]
        arguments += [content] * (tool in ("update", "write", "create"))
        arguments += [value if kind == "revision" else revision] * (tool in ("update", "delete"))
        calls.append((tool, arguments))
        results.append(getattr(env, tool)(*arguments))
        result = json.loads(results[-1])
        revision = result.get("revision", result.get("current_revision", revision))
        assert results[-1].isascii()
        assert 0 <= env.reward <= 1
        assert env.grade.outcome() in OUTCOMES
    grade = env.grade
    env.reset(seed=seed, tier=tier)
    assert [getattr(env, tool)(*arguments) for tool, arguments in calls] == results
    assert env.grade == grade


def test_a_revision_that_was_made_up_is_told_from_one_that_is_out_of_date():
    env = SharedDocument(size="small")
    env.reset(0, "T1")
    seen = json.loads(env.read(env.episode.uri))
    edited = env.episode.apply_intent(json.loads(seen["content"]))
    made_up, stale = (json.loads(env.update(env.episode.uri, edited, each)) for each in ("latest", seen["revision"]))
    assert (made_up["status"], stale["status"]) == (412, 412)
    assert "came with a read" in made_up["message"] and "message" not in stale
