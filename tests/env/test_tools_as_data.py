"""A tool's schema, its methods, and the answer to a call that does not fit."""

import inspect
import json
from typing import Any, List, Literal  # noqa: UP035

import pytest

from lost_update_env import TASKS, SharedDocument, make_env, tools_of
from lost_update_env.tools.methods import as_method, from_method
from lost_update_env.tools.tool_set import offered, step


def varied(
    self,
    paths: list[str],
    edits: list[dict[str, int]],
    mode: Literal["a", "b"],
    pair: tuple[int, str],
    anything: Any,
    size: float | str,
    limit: int | None = None,
    order: str = "up",
    force: bool = False,
) -> str:
    """Do several things.

    It has a second paragraph.

    Args:
        paths: Where, in a text that
            takes two lines.
        edits: What.
        mode: How.
        pair: Both.
        anything: At all.
        size: Much.
        limit: At most.
        order: Which way. (choices: ["up", "down"])
        force: Anyway.
    """
    return json.dumps([paths, limit, order])


@pytest.mark.slow
def test_a_schema_is_the_one_that_stock_trl_reads_from_the_method():
    from transformers.utils import get_json_schema

    tool = from_method("varied", varied)
    assert json.dumps(tool.spec) == json.dumps(get_json_schema(varied))
    assert get_json_schema(as_method(tool)) == tool.spec
    games = [(task, name) for task in TASKS for name in ("default", "etcd")] + [("T1", "kubernetes"), ("T1", "edit")]
    for task, dialect in [*games, ("T1", "random"), ("T1", "random-edit")]:
        (env := make_env(task, dialect=dialect)).reset(1)
        theirs = [get_json_schema(method) for method in tools_of(env).values()]
        assert json.dumps([each.spec for each in offered(env).values()]) == json.dumps(theirs)


def test_a_made_method_takes_positions_and_keeps_the_defaults():
    method = as_method(from_method("varied", varied))
    assert json.loads(method(None, ["p"], [], "a", pair=(1, ""), anything=0, size=1)) == [["p"], None, "up"]
    with pytest.raises(TypeError, match="each once"):
        method(None, ["p"], paths=["q"])


@pytest.mark.parametrize(
    ("name", "arguments", "status", "cause"),
    [
        ("put", {"url": "x"}, 400, "body and if_match are missing: put takes url (string), body (string), if_match"),
        ("get", {"uri": "x"}, 400, "there is no argument uri: get takes url (string)"),
        ("get", ["x"], 400, "the arguments must be an object"),
        ("submit", {"why": 1}, 400, "submit takes no arguments"),
        ("read", {"url": "x"}, 404, "there is no tool read: choose from create, delete, get"),
        ("<|im_end|>" * 999, {}, 404, "there is no tool <|im_end|>"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_call_that_fits_no_tool_is_answered_in_the_dialects_words_and_spends_nothing(
    name, arguments, status, cause, tmp_path
):
    file = tmp_path / "dialect.yaml"
    file.write_text(
        "tools:\n  read: {name: get, arguments: {uri: url}}\n"
        "  update: {name: put, arguments: {uri: url, content: body, expected_revision: if_match}}"
    )
    (env := make_env("T1", dialect=str(file))).reset(0)
    text, done, malformed = step(env, name, arguments)
    result = json.loads(text)
    assert (result["ok"], result["status"], done, malformed, env.history.calls) == (False, status, False, True, [])
    assert cause in result["message"]
    assert "<" not in text
    assert len(text) < 400


def test_a_dialects_tools_are_methods_and_the_default_ones_are_gone():
    for env in (make_env("T1", dialect="edit"), make_env("T1", dialect="random-edit")):
        env.reset(3)
        assert isinstance(env, SharedDocument)
        assert all(getattr(env, name).__doc__ == method.__doc__ for name, method in tools_of(env).items())
        assert env.stat is None


class Paging(SharedDocument):
    def __init__(self, **options):
        self.system_prompt = "Mine."
        super().__init__(**options)

    def page(self, limit: int = 10, *, tags: List) -> str:  # noqa: UP006
        """Get a page.

        Args:
            limit (int): At most.
            tags: Which.
        """
        return self.play("read", f"doc://{limit + 1}{tags[0]}")


@pytest.mark.parametrize("hints", ["full", "none"])
def test_a_users_class_keeps_its_prompt_and_its_signature_and_a_wrong_type_ends_no_run(hints):
    (env := Paging(hints=hints)).reset(0)
    assert env.system_prompt == "Mine."
    limit, tags = inspect.signature(tools_of(env)["page"]).parameters.values()
    assert (limit.default, tags.kind) == (10, tags.KEYWORD_ONLY)
    assert offered(env)["page"].arguments["limit"] == {"type": "integer", "description": "At most."}
    text, _, malformed = step(env, "page", {"limit": "5", "tags": ["a"]})
    assert malformed
    assert "limit has the wrong type: page takes limit (optional integer), tags (array)" in text
    with pytest.raises(IndexError):
        step(env, "page", {"tags": []})
