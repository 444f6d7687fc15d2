"""A real `lost-update serve`, with our client and OpenEnv's own. One test holds it all, since a start takes seconds."""

import asyncio
import json
import socket as sockets
import time
import tracemalloc

import httpx
import pytest
import yaml
from openenv import GenericEnvClient
from starlette.testclient import TestClient
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from bench_server import HEAVY, measure, running_server
from lost_update_env import TASKS, TIERS, LostUpdateEnv, make_env, run_script, scripts_for, server, tools_of
from lost_update_env.client import without_wire_fields
from lost_update_env.text.outline import outline
from lost_update_eval.results.records import read_records
from lost_update_runtime.messages import tool_schemas
from support.runs import ROOT
from support.trainers import ScriptedStock, loss_and_gradient, make_trainer, script_turns

SESSIONS = 8


@pytest.mark.slow
def test_the_server(cli, tmp_path, tiny, chat, monkeypatch, subtests):
    monkeypatch.setenv("ALLOWED_HOSTS", "")
    with running_server(SESSIONS) as (url, process):
        checks = [same_as_in_process, generic_client, no_hint_of_the_rival, capacity, bad_messages, many_sessions]
        for check in (foreign_pages, the_originals_programs, *checks):
            with subtests.test(check.__name__):
                check(url)
        with subtests.test("a wrapped client trains"):
            wrapped_client_trains(url, tiny, chat, tmp_path)
        with subtests.test("eval"):
            evaluation(url, process, cli, tmp_path, monkeypatch)


def foreign_pages(url):
    own = url.removeprefix("http://")
    port = int(own.partition(":")[2])

    def statuses(host, origin):
        headers = {"Host": host} | ({"Origin": origin} if origin else {})
        plain = httpx.post(f"{url}/reset", json={}, headers=headers, trust_env=False).status_code
        with sockets.create_connection(("127.0.0.1", port)) as line:  # so `host` is only a header
            try:
                with connect(f"ws://{host}/ws", sock=line, origin=origin):
                    return plain, 101
            except InvalidStatus as refusal:
                return plain, refusal.response.status_code

    for origin in ("https://other.example", "null", f"http://127.0.0.1:{port + 1}", f"{url}.other.example"):
        assert statuses(own, origin) == (403, 403)
    rebound = f"other.example:{port}"
    assert statuses(rebound, f"http://{rebound}") == statuses(rebound, None) == (403, 403)
    for host in (own, f"localhost:{port}", f"[::1]:{port}"):
        assert statuses(host, None) == statuses(host, f"http://{host}") == (200, 101)


def same_as_in_process(url):
    variations = [{"dialect": "kubernetes", "hints": "none"}, {"contention": 0.5, "conflict_detail": "value"}]
    with LostUpdateEnv(base_url=url).sync() as client:
        for tier, options in [*((tier, {}) for tier in TASKS), *(("T3", each) for each in variations)]:
            for script in ("oracle", "careless"):
                env = make_env(tier, **options)
                instruction = env.reset(4)
                shown = client.reset(seed=4, tier=tier, **options).observation.metadata
                assert (shown["uri"], shown["instruction"]) == (env.episode.uri, instruction)
                for call, result in run_script(scripts_for(tier)[script], env):
                    assert without_wire_fields(client.call_tool(call.name, **call.arguments)) == json.loads(result)
            ours = [(each["function"]["name"], each["function"]["parameters"]) for each in tool_schemas(env)]
            assert [(tool.name, tool.input_schema["properties"]) for tool in client.list_tools()] == [
                (name, parameters["properties"]) for name, parameters in ours
            ]


def the_originals_programs(url):
    from openenv.core.mcp_client import MCPToolClient

    from lost_update_env import CallToolAction, ListToolsAction

    env = make_env("T2", rules="classic")
    env.reset(4)
    *calls, _ = run_script(scripts_for("T2")["blind_write"], env)
    with MCPToolClient(url).sync() as client:
        client.reset(seed=4, tier="T2", rules="classic")
        assert len(client.step(ListToolsAction()).observation.tools) == 7
        assert [client.call_tool(call.name, **call.arguments) for call, _ in calls] == [
            json.loads(each) for _, each in calls
        ]
        score = client.step(CallToolAction(tool_name="submit")).observation.result
    assert (score["rivals_preserved"], score["integrity"], score["rival_writes_landed"]) == (0, 1, 1)


@pytest.mark.slow
def test_the_servers_flags_are_its_defaults():
    flags = ("--tier", "T3", "--rules", "classic", "--size", "small", "--dialect", str(ROOT / "examples/dialect.yaml"))
    with running_server(1, *flags) as (url, _), LostUpdateEnv(url).sync() as client:
        own = {"tier": "T3", "rules": "classic", "size": "small", "dialect": flags[-1]}
        assert [tool.name for tool in client.list_tools()] == list(tools_of(make_env(**own)))
        for given in ({}, {"tier": 0, "dialect": "http"}, {"dialect": "random"}):
            env = make_env(**own | given)
            assert client.reset(seed=4, **given).observation.metadata["instruction"] == env.reset(4)
            for call, result in run_script(scripts_for("T3")["blind_write"], env):
                assert without_wire_fields(client.call_tool(call.name, **call.arguments)) == json.loads(result)


@pytest.mark.slow
def test_a_dialect_may_use_the_words_of_openenvs_client(tmp_path):
    dialect = tmp_path / "dialect.yaml"
    dialect.write_text("tools: {read: {arguments: {uri: name}}}\nresults: {content: data, revision: result}\n")
    env = make_env("T1", dialect=str(dialect))
    env.reset(4)
    calls = list(run_script(scripts_for("T1")["blind_write"], env))
    assert "name" in calls[0][0].arguments and {"data", "result"} < json.loads(calls[0][1]).keys()
    with running_server(1, "--dialect", str(dialect)) as (url, _), LostUpdateEnv(url).sync() as client:
        client.reset(seed=4, tier="T1")
        for call, result in calls:
            assert without_wire_fields(client.call_tool(call.name, **call.arguments)) == json.loads(result)


@pytest.mark.slow
@pytest.mark.parametrize("shape", HEAVY)
def test_a_session_at_its_limit_holds_no_more_than_that(shape):
    session = server.LostUpdateEnvironment()
    form, content = HEAVY[shape]
    uri = session.reset(1, tier="T2", format=form, budget=1000).metadata["uri"]
    tracemalloc.start()
    try:
        for number in range(1000):
            call = server.CallToolAction(tool_name="write", arguments={"uri": uri, "content": content + " " * number})
            if error := session.step(call).error:
                break
        outline.cache_clear()  # all sessions share it
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert number > 1
    assert "10 MiB of memory" in error.message
    assert held < server.MAX_SESSION_BYTES


def generic_client(url):
    with GenericEnvClient(base_url=url).sync() as client:
        uri = client.reset(seed=1, tier=0).observation["metadata"]["uri"]

        def call(name, **arguments):
            return client.step({"type": "call_tool", "tool_name": name, "arguments": arguments})

        env = make_env("T0")
        env.reset(1)
        seen = call("read", uri=uri).observation["result"]
        edited = env.episode.apply_intent(json.loads(seen["content"]))
        updated = call("update", uri=uri, content=edited, expected_revision=seen["revision"])
        assert (updated.observation["result"]["ok"], updated.done, updated.reward) == (True, False, None)
        assert ((last := call("submit")).done, last.reward) == (True, 1)


def no_hint_of_the_rival(url):
    def sent(**reset):
        with connect(url.replace("http", "ws") + "/ws", proxy=None) as socket:
            replies = []
            for message in (
                {"type": "reset", "data": reset},
                {"type": "state"},
                {"type": "step", "data": {"type": "list_tools"}},
            ):
                socket.send(json.dumps(message))
                replies.append(socket.recv())
            return replies

    assert len({tuple(sent(seed=987654, tier=tier)) for tier in TIERS}) == 1
    assert "987654" not in "".join(sent(seed=987654))
    assert sent()[0] != sent()[0]


def capacity(url):
    def opened():
        for _ in range(100):  # the server frees a place just after the connection has gone
            client = LostUpdateEnv(base_url=url).sync().connect()
            try:
                client.reset()
                return client
            except RuntimeError:
                client.close()
                time.sleep(0.05)
        pytest.fail("no place came free")

    clients = [opened() for _ in range(SESSIONS)]
    with pytest.raises(RuntimeError, match=f"at capacity: {SESSIONS}/{SESSIONS}"), LostUpdateEnv(url).sync() as extra:
        extra.reset()
    dropped = clients.pop()
    dropped._loop.call_soon_threadsafe(dropped.async_client._ws.transport.abort)
    for client in (opened(), *clients, dropped):
        client.close()


def bad_messages(url):
    with LostUpdateEnv(url).sync() as bystander, LostUpdateEnv(url).sync() as client:
        uri = bystander.reset(seed=1, rules="classic").observation.metadata["uri"]
        before = bystander.call_tool("read", uri=uri)
        with pytest.raises(RuntimeError, match="call reset"):
            client.call_tool("submit")
        for row, cause in [
            ({"tier": "T9"}, "unknown tier"),
            ({"seed": "x"}, "seed must"),
            ({"documents": "."}, "cannot choose"),
        ]:
            with pytest.raises(RuntimeError, match=cause):
                client.reset(**row)
        client.reset(seed=1, budget=100, rival_edit="ignored", prompt="ignored")
        for name, cause in [("reset", "no tool reset"), ("_show", "no tool _show"), ("read", "uri is missing")]:
            with pytest.raises(RuntimeError, match=cause):
                client.call_tool(name)
        assert client.call_tool("write", uri=uri, content="{}")["ok"]
        with pytest.raises(ValueError, match="episode_id may have"):
            server.LostUpdateEnvironment().reset(episode_id="a" * 256)
        with pytest.raises(RuntimeError, match="10 MiB of memory"):
            while client.call_tool("write", uri=uri, content="x" * (server.MAX_MESSAGE_BYTES // 2))["status"] == 413:
                pass

        for junk in (
            "{",
            "[]",
            "[" * 100_000,
            b"\xff",
            '{"type": "step", "data": 1}',
            "x" * (server.MAX_MESSAGE_BYTES + 1),
        ):
            with connect(url.replace("http", "ws") + "/ws", proxy=None) as socket:
                try:
                    socket.send(junk)
                    assert json.loads(socket.recv())["type"] == "error"
                except ConnectionClosed:
                    assert len(junk) > server.MAX_MESSAGE_BYTES
        too_long = httpx.post(f"{url}/reset", content=b" " * (server.MAX_MESSAGE_BYTES + 1), trust_env=False)
        assert too_long.status_code == 413
        assert bystander.call_tool("read", uri=uri) == before | {"steps_left": 14}


def many_sessions(url):
    figures = asyncio.run(measure(url, SESSIONS - 2, 4))
    assert (figures["wrong"], figures["calls"] > 100) == (0, True)


def wrapped_client_trains(url, tiny, chat, folder):
    example = (ROOT / "examples/stacks/remote_document.py").read_text()
    names = {}
    exec(example.replace("http://127.0.0.1:8000", url), names)

    def turns(row, number):
        return script_turns(chat, ("oracle", "naive_retry")[number % 2], row["seed"], row["tier"])

    extra = {"environment_factory": names["RemoteDocument"]}
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2}
    trainer = make_trainer(ScriptedStock, tiny, chat, folder, [("T1", 2)], turns, extra=extra, **sizes)
    assert loss_and_gradient(trainer)[1].norm() > 0
    assert [env.get_reward() for env in trainer.environments] == [1, 0]
    for env in trainer.environments:
        env.reset(2, "T1")
        env.client.disconnect()  # the client connects again by itself, to a session with no episode
        with pytest.raises(RuntimeError):
            env.read("x")
        with pytest.raises(RuntimeError, match="no score"):
            env.get_reward()
        env.client.close()


def evaluation(url, process, cli, folder, monkeypatch):
    words = ("eval", "oracle", "careless", "--tiers", "T2,lease", "--episodes", 2, "--budget", 20, "--size", "small")
    cli(*words, "--out", "here")
    cli(*words, "--out", "there", "--env-url", url)
    assert read_records(folder / "there") == read_records(folder / "here")

    (folder / "own").mkdir()
    for number in range(2):
        (folder / f"own/{number}.json").write_text(json.dumps({"n": number, "name": "x"}))
    other = cli("eval", "oracle", "--episodes", 1, "--documents", "own", "--env-url", url, status=3)
    assert "plays another game" in other

    source = (
        f"import os\ndef act(messages, tools):\n    os.kill({process.pid}, 9)\n    return {{'tool_calls': [SUBMIT]}}\n"
    )
    (folder / "stops_the_server.py").write_text(source + "SUBMIT = {'function': {'name': 'submit'}}\n")
    monkeypatch.syspath_prepend(folder)
    cli("eval", "stops_the_server:act", "--tiers", "T1", "--episodes", 2, "--env-url", url, "--out", "lost", status=3)
    assert [(record.reward, record.outcome) for record in read_records(folder / "lost")] == [
        (None, "infrastructure_error")
    ] * 2


def test_a_server_with_a_name_of_its_own(monkeypatch):
    def status(host, **headers):
        """In this process. The test client takes `host` for the address that it reached."""
        return TestClient(server.make_app(), f"http://{host}", headers=headers).get("/health").status_code

    assert status("game.example", Origin="https://game.example") == 200
    assert status("game.example", Origin="https://other.example") == 403
    assert status("127.0.0.1", Host="game.example") == 403
    monkeypatch.setenv("ALLOWED_HOSTS", "Game.example, page.example")
    assert status("127.0.0.1", Host="game.example", Origin="https://page.example:3000") == 200
    assert status("other.example") == 403


def test_bad_settings_are_refused(cli, monkeypatch):
    monkeypatch.setenv("ALLOWED_HOSTS", "https://game.example")
    assert "ALLOWED_HOSTS takes host names" in cli("serve", status=2)
    monkeypatch.delenv("ALLOWED_HOSTS")
    assert "must be a folder" in cli("serve", "--documents", "nowhere", status=2)
    monkeypatch.setenv("MAX_CONCURRENT_ENVS", "many")
    assert "MAX_CONCURRENT_ENVS must be" in cli("serve", status=2)
    refused = cli("eval", "oracle", "--env-url", "http://user:secret@127.0.0.1:1", status=2)
    assert "password" in refused
    assert "secret" not in refused


def test_the_manifest_and_the_image_name_the_app():
    manifest, image = yaml.safe_load((ROOT / "env/openenv.yaml").read_text()), (ROOT / "env/Dockerfile").read_text()
    command = json.loads(image.rpartition("CMD ")[2])
    assert (command[1], command[-1]) == (manifest["app"], str(server.MAX_MESSAGE_BYTES))
    assert manifest["app"] == f"{server.__name__}:app"
    assert {"/ws", "/health"} <= {route.path for route in server.app.routes}
