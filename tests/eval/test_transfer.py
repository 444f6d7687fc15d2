from pathlib import Path

from lost_update_env.core.registry import parse_tiers
from lost_update_eval.report.tables import how_played
from lost_update_eval.results.records import read_records
from lost_update_eval.results.suite import rows
from lost_update_eval.results.summary import summarise
from lost_update_eval.transfer import stored_rows, transfer_table
from support.agents import filesystem_server


def test_the_oracle_wins_every_row_and_the_careless_script_loses_updates(cli):
    cli("transfer", "oracle", "careless", "--episodes", 2, "--out", "out")
    table = transfer_table(list(stored_rows([Path("out")], lambda record: record.policy)))
    oracle, careless = ({line[0]: line for line in table.rows if line[2] == name} for name in ("oracle", "careless"))
    assert list(oracle) == [name for name in rows() if name != "filesystem"]
    assert all(line[4].startswith("1.00") and line[6].startswith("0 of") for line in oracle.values())
    assert careless["http"][4:] == ["0.00 [0.00, 0.71]", "0%", "6 of 6"]


def test_the_filesystem_row_plays_on_the_real_server(cli, monkeypatch):
    monkeypatch.setattr("lost_update_eval.results.suite.FILESYSTEM_SERVER", filesystem_server())
    Path("reader.py").write_text("def run(instruction, tools):\n    tools['read_text_file'](path='/scratch/none')\n")
    cli("transfer", "agent:reader:run", "--rows", "filesystem", "--episodes", 1, "--out", "out")
    records = read_records(Path("out/transfer/filesystem"))
    assert len(records) == 3 and all("with 3 tools" in each.tool_server for each in records)
    assert "ENOENT" in records[0].messages[-1]["content"]


def test_every_row_has_a_hundred_episodes():
    assert min(row.seeds * len(parse_tiers(row.tiers)) for row in rows().values()) >= 100


def test_an_unknown_row_comes_before_any_work(cli):
    assert "htp" in cli("transfer", "oracle", "--rows", "small,htp", "--out", "out", status=2)
    assert not Path("out").exists()
    assert "train" in cli("transfer", "oracle", "--split", "train", "--out", "out", status=2)


def test_only_the_policies_that_were_named_are_shown(cli):
    cli("transfer", "careless", "--rows", "http", "--episodes", 1, "--out", "out")
    said = cli("transfer", "oracle", "--rows", "mcp", "--episodes", 1, "--timeout", 5, "--out", "out")
    assert "oracle" in said
    assert "careless" not in said


def test_a_row_says_when_only_some_of_its_tasks_were_played(cli):
    cli("eval", "oracle", "--tiers", "voided,undo", "--size", "small", "--episodes", 1, "--out", "out/transfer/hazards")
    [line] = transfer_table(list(stored_rows([Path("out")], lambda record: record.policy))).rows
    assert line[1].endswith("(2 of the 11 tasks)")


def test_a_line_names_a_script_beside_a_model_an_own_prompt_and_earlier_rules(cli):
    cli("transfer", "oracle", "--rows", "http", "--episodes", 1, "--out", "out")
    scripted = [each.model_copy(update={"rules_version": 1}) for each in read_records(Path("out/transfer/http"))]
    own = {"policy": "mine", "source": None, "sampling": {"temperature": 0, "system_prompt": "digest"}}
    [section] = summarise([*scripted, *(each.model_copy(update=own) for each in scripted)])
    lines = transfer_table([("http", section)]).rows
    assert {line[2] for line in lines} == {"oracle", "mine with a system prompt of its own"}
    assert all(line[1].endswith("under rules of version 1") for line in lines)
    assert "mine: temperature 0, with a system prompt of its own" in how_played(section)


def test_the_rows_before_a_refused_one_are_shown(cli):
    cli("eval", "oracle", "--episodes", 1, "--out", "out/transfer/mcp")
    said = cli("transfer", "oracle", "--rows", "http,mcp", "--episodes", 1, "--out", "out", status=2)
    assert "other settings" in said
    assert "mean reward" in said
