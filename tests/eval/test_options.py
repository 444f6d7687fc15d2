"""Flags, recipe keys, sweep keys and record fields all follow `Options`."""

from dataclasses import fields

from lost_update_env import Options
from lost_update_eval.evaluation import default_folder
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.results.records import Conditions, Record
from lost_update_train.settings.recipe import Recipe
from lost_update_train.sweep.cells import Scoring

NAMES = {each.name for each in fields(Options)}


def test_each_option_is_wherever_it_can_be_set(cli):
    assert not (NAMES - {"format"} | {"document_format"}) - set(Record.model_fields)
    derived = {"dialect_definition", "documents_digest", "rules_version", "tool_server"}
    assert NAMES - set(Scoring.model_fields) == derived
    assert NAMES - {each.name for each in fields(Recipe)} == derived - {"documents_digest"} | {
        "all_documents",
        "unseen",
    }
    for command in ("eval", "play"):
        words = cli(command, "--help").split()
        assert {name for name in NAMES if f"--{name.replace('_', '-')}" not in words} == derived


def test_the_default_folder_follows_from_what_is_played_and_not_from_how_it_is_spelt():
    def folder(game, split="test", script="oracle"):
        return default_folder([script_policy(script)], Conditions(split, game))

    assert folder(Options("strict", hints="FULL", contention=0)) == folder(Options())
    others = [folder(Options(dialect="etcd")), folder(Options(), "train"), folder(Options(), script="noop")]
    assert len({folder(Options()), *others}) == 4
