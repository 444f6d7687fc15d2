"""The `mcp-filesystem` dialect against the real server, and a dialect file that starts from real tools."""

import json
import shlex
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from lost_update_env import make_env
from lost_update_env.schemas import SchemaCheck
from lost_update_env.tools.tool_set import last_result, offered, step
from lost_update_eval.tool_servers.session import Launcher, Session
from support.agents import filesystem_server


def random_call(dice, path, text):
    def piece():
        lines = text.split("\n")
        some = "\n".join(lines[(at := dice.randrange(len(lines))) : at + dice.randint(1, 3)])
        part = text[(at := dice.randrange(len(text) + 1)) : at + dice.randrange(12)]
        bent = "\n".join(dice.choice(("", " ", "\t")) + line.strip() for line in some.split("\n"))
        return dice.choice((some, some, part, bent, bent, "absent", some.replace("\n", "\r\n")))

    def new():
        return dice.choice(("", "x", "  a: 1\n    b: 2\n c", "$& $1", "é\r\n", piece()))

    name = Path(path).name
    where = dice.choice([path] * 8 + [name, f"/scratch/./{name}", "/scratch/other", "/scratch/no/file", "/outside"])
    edits = [{"oldText": piece(), "newText": new()} for _ in range(dice.choice((1, 1, 1, 2, 3, 0)))]
    lines = {key: dice.randrange(4) for key in ("head", "tail") if dice.random() < 0.3}
    return dice.choice(
        [("edit_file", {"path": where, "edits": edits, "dryRun": dice.random() < 0.1})] * 6
        + [("read_text_file", {"path": where} | lines)] * 2
        + [("write_file", {"path": where, "content": dice.choice((text.rstrip(), new()))})]
        + [dice.choice((("edit_file", {"path": where, "edits": "text"}), ("write_file", {"path": where})))]
    )


@pytest.mark.slow
def test_1000_random_sequences_leave_the_same_file_and_fail_alike():
    envs = [
        make_env("T0", dialect="mcp-filesystem", size="small", format=each) for each in ("json", "yaml", "markdown")
    ]
    counts = Counter()
    with closing(Session(Launcher(shlex.split(filesystem_server()), 60), "/scratch", "a", "")) as real:
        for seed in range(1000):
            dice, env = Random(seed), envs[seed % 3]
            env.reset(seed)
            uri = env.episode.uri
            for old in real.workspace.folder.iterdir():
                old.unlink()
            (file := real.workspace.folder / Path(uri).name).write_bytes(env._engine.text_of(uri).encode())
            for _ in range(5):
                name, given = random_call(dice, uri, file.read_bytes().decode())
                theirs, ours = real.call(name, SchemaCheck({}), given), step(env, name, given)
                worked = not ours.malformed and last_result(env, ours.text)["ok"]
                assert (worked, env._engine.text_of(uri)) == (not theirs.failed, file.read_bytes().decode()), (
                    seed,
                    given,
                )
                if worked and name == "read_text_file" and not given.get("head"):
                    assert ours.text.splitlines() == theirs.text.splitlines()
                counts[name, worked] += 1
    assert len(counts) == 6
    assert min(counts.values()) > 100


@pytest.mark.slow
def test_a_draft_from_a_server_plays_once_its_roles_are_filled_in(cli):
    cli("dialect", "mine.yaml", "--mcp-server", filesystem_server(), "--tools", "read_text_file,edit_file,move_file")
    assert "no tool reads the document" in cli("play", "oracle", "--dialect", "mine.yaml", status=2)
    lines = Path("mine.yaml").read_text().split("    # does:\n")
    read, edit = "{read: {path: $address}}", "{edit: {path: $address, edits: [{oldText: $old, newText: $new}]}}"
    Path("mine.yaml").write_text(f"{lines[0]}    does: {read}\n{lines[1]}    does: [{edit}]\n{''.join(lines[2:])}")
    assert "reward 1.00" in cli("play", "oracle", "--dialect", "mine.yaml", "--tier", "T3")
    assert "exists already" in cli("dialect", "mine.yaml", "--mcp-server", filesystem_server(), status=2)


SCHEMA = {"type": "object", "properties": {"no": {"enum": ["010", "true", 1.5, True, None], "description": "a: b\n#"}}}


@pytest.mark.parametrize(
    "data",
    [
        [{"type": "function", "function": {"name": "get", "parameters": SCHEMA}}],
        {"tools": [{"type": "function", "name": "get", "parameters": SCHEMA}]},
        {"result": {"tools": [{"name": "get", "inputSchema": SCHEMA}]}},
        [{"type": "web_search"}, {"name": "get", "input_schema": SCHEMA}],
    ],
)
def test_a_draft_keeps_the_schemas_of_a_list_of_tools(cli, data):
    Path("tools.json").write_text("\ufeff" + json.dumps(data))
    cli("dialect", "mine.yaml", "--from", "tools.json")
    safe = "  own: {inputSchema: {}, does: [{read: {r: $address}}, {edit: {p: $address, a: $old, b: $new}}]}\n"
    Path("mine.yaml").write_text(Path("mine.yaml").read_text() + safe)
    assert offered(make_env("T1", dialect=Path("mine.yaml").resolve()))["get"].parameters == SCHEMA


def test_what_is_no_list_of_tools_is_refused(cli):
    Path("a.json").write_text('[{"type": "web_search"}]')
    assert "holds no tool" in cli("dialect", "mine.yaml", "--from", "a.json", status=2)
    assert "cannot read" in cli("dialect", "mine.yaml", "--from", "b.json", status=2)
    assert "one of" in cli("dialect", "mine.yaml", status=2)
    assert not Path("mine.yaml").exists()
