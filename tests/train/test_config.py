import json
import re
import shutil
import subprocess
import sys
from dataclasses import fields

import pytest
import yaml
from trl import GRPOConfig, TrlParser

from lost_update_env.errors import BadInput
from lost_update_train.settings.config import load_config, parse_flags
from lost_update_train.settings.keys import RECIPE_TYPES, config_keys
from lost_update_train.settings.recipe import Recipe, game_mix
from lost_update_train.sweep.cells import read_cells
from support.runs import ROOT, tiny_config


def test_flags_override_the_file_and_get_their_types():
    flags = (
        "--config cpu --learning-rate 1e-5 --adapter null --thinking --run_name 1.0 --stages [{t1:_2,0:_1}] --seed=3"
    )
    name, dry_run, overrides = parse_flags([word.replace(":_", ": ") for word in flags.split()])
    flat = load_config(name, overrides).flat()
    expected = {"learning_rate": 1e-5, "adapter": None, "thinking": True, "run_name": "1.0", "seed": 3, "size": "small"}
    assert {key: flat[key] for key in expected} == expected
    assert (flat["stages"], dry_run) == ([{"T0": 1, "T1": 2}], False)


def test_a_config_as_people_save_it(tmp_path):
    clean, saved = tmp_path / "run.yaml", tmp_path / "saved" / "run.yaml"
    saved.parent.mkdir()
    clean.write_text("extends: cpu\nsize: large\nlearning_rate: 1.0e-4\nstages:\n- {T0: 1, T2: 3}\n")
    saved.write_bytes(
        b"\xef\xbb\xbf\r\nstages:\r\n- {t2: 3, t0: 1}\r\n\r\nLearning_Rate: 1e-4\r\nSIZE: Large\r\nextends: CPU"
    )
    assert json.dumps(load_config(str(saved)).flat()) == json.dumps(load_config(str(clean)).flat())


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("seed", "010", 10),
        ("seed", "0x10", 16),
        ("max_steps", "1e3", 1000),
        ("max_steps", "1_000", 1000),
        ("learning_rate", "1e-5", 1e-5),
        ("thinking", "Yes", True),
        ("save_strategy", "no", "no"),
        ("save_strategy", "false", "no"),
        ("scale_rewards", "false", "none"),
        ("scale_rewards", "True", "group"),
        ("report_to", "off", "none"),
        ("run_name", "2026-12-29", "2026-12-29"),
        ("run_name", "1.10", "1.10"),
        ("run_name", "010", "010"),
        ("run_name", "no", "no"),
        ("run_name", "12:30", "12:30"),
        ("stages", "[{0: 010, T1: 1e1}]", [{"T0": 10.0, "T1": 10.0}]),
        ("lr_scheduler_kwargs", "{min_lr: 1e-6, a: '1e-6', b: off}", {"min_lr": 1e-6, "a": "1e-6", "b": False}),
    ],
)
def test_a_value_is_what_its_writer_meant_in_a_recipe_a_flag_and_a_sweep(tmp_path, key, written, expected):
    (tmp_path / "recipe.yaml").write_text(f"extends: cpu\n{key}: {written}\n")
    (tmp_path / "train.yaml").write_text(f"train:\n  {key}: {written}\ngrid: {{config: [cpu]}}\n")
    (tmp_path / "grid.yaml").write_text(f"train: {{config: cpu}}\ngrid:\n  {key}:\n  - {written}\n")
    configs = [
        load_config(str(tmp_path / "recipe.yaml")),
        load_config("cpu", parse_flags([f"--{key}", written])[2]),
        *(read_cells(tmp_path / name, tmp_path)[0].config for name in ("train.yaml", "grid.yaml")),
    ]
    assert [json.dumps(config.flat()[key]) for config in configs] == [json.dumps(expected)] * 4


def test_trl_takes_those_values_and_anchors_still_work(cli, tiny, tmp_path):
    text = "save_strategy: no\nscale_rewards: false\nstages: [&a {T0: 1}, {<<: *a, T1: 2}]\nrun_name: 1e3\n"
    (tmp_path / "a.yaml").write_text(f"extends: {tiny_config(tmp_path, tiny)}\n{text}")
    shown = yaml.safe_load(cli("train", "--config", "a.yaml", "--dry-run").split("# The first episode")[0])
    assert [shown[key] for key in ("save_strategy", "scale_rewards", "run_name")] == ["no", "none", "1e3"]
    assert shown["stages"] == [{"T0": 1}, {"T0": 1, "T1": 2}]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--learning_rat 1", "Did you mean --learning_rate?"),
        ("--output_dir --seed 1", "--output_dir needs a value"),
        ("--output_dir null", "output_dir must name a folder"),
        ("--config cpuu", "Did you mean cpu?"),
        ("--max_steps many", "max_steps in the command line cannot be 'many'"),
        ("--max_steps 0", "max_steps must be at least 1"),
        ("--promote_at 80", "less than or equal to 1"),
        ("--stages [T0]", "maps tasks to weights"),
        ("--stages [{T7}]", "unknown tier 'T7': choose from T0, T1, T2, T3"),
        ("--stages [{T1,T1}]", "--stages, line 1: t1 is a duplicate"),
        ("--stages [{T1,1}]", "the task T1 is repeated"),
        ("--size huge", "small, standard, large"),
        ("--loss_type ppo", "unknown loss_type"),
        ("--temperature 0", "temperature must be above 0"),
        ("--per_device_train_batch_size 5", "divisible by `num_generations` (2). The batch is"),
        ("--max_completion_length 200", "oracle's longest transcript"),
        ("--max_turn_tokens 20", "oracle's longest turn"),
        ("--model_name_or_path ./nowhere", "no model or adapter at './nowhere'"),
        ("--adapter nowhere", "no model or adapter at 'nowhere'"),
        ("--adapter warm-start", "was trained on HuggingFaceTB/SmolLM2-135M-Instruct"),
        ("--use_vllm true", "vLLM is not installed"),
        ("--hub_token secret", "set HF_TOKEN"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(cli, tiny, tmp_path, monkeypatch, flags, message):
    monkeypatch.setattr("lost_update_train.settings.plan.installed", lambda package: False)
    output = cli("train", "--config", tiny_config(tmp_path, tiny), *flags.split(), status=2)
    assert message in output.splitlines()[-1]
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: cpu\nlerning_rate: 1", "Did you mean learning_rate?"),
        ("extends: cpu\nmax_steps: yes", "expected a number"),
        ("extends: cpu\nseed: 1\nSeed: 2", "seed is a duplicate"),
        ("extends: cpu\nstages: [{T0: 1, T0: 2}]", "t0 is a duplicate"),
        ("extends: cpu\nstages: [{T1: 1, 1: 3}]", "the task T1 is repeated"),
        ("extends: cpu\nwarm_start_mix: {t0: 1, '0': 3}", "the task T0 is repeated"),
        ("extends: cpu\nmax_steps: 1.5e0", "valid integer"),
        ("extends: cpu\nseed: 1:30", "valid integer"),
        ("extends: cpu\ngeneration_kwargs: &a {b: *a}", "not valid YAML"),
        ("extends: bad", "extends itself"),
        ("- a list", "key: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_bad_files(cli, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    assert message in cli("train", "--config", "bad.yaml", status=2)


def test_trainers_own_upload_does_not_take_a_users_documents_unasked(tmp_path):
    for number in range(5):
        (tmp_path / f"{number}.json").write_text(json.dumps({"n": number, "name": "x"}))
    flags = {"push_to_hub": True, "documents": str(tmp_path)}
    with pytest.raises(BadInput, match="quotes your documents"):
        load_config("cpu", flags)
    assert load_config("cpu", flags | {"log_documents": True}).grpo["push_to_hub"]
    load_config("cpu", parse_flags(["--push_to_hub", "false", "--documents", str(tmp_path)])[2], with_trl=False)


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("qwen3-1.7b", {"dialect": "github", "documents": str(ROOT / "examples")}),
        ("generalist", {"documents": str(ROOT / "examples")}),
        ("generalist", {"format": "yaml"}),
    ],
)
def test_a_shipped_mix_gives_way_to_what_the_user_asks_for(recipe, flags):
    dialects = {options.dialect for options in game_mix(load_config(recipe, flags).recipe).variants}
    assert "couchdb" not in dialects and flags.get("dialect", "s3") in dialects


@pytest.mark.parametrize("dialect", ["kubernetes", "ours.yaml"])
def test_a_token_in_the_body_rules_out_only_a_shipped_recipes_text_formats(tmp_path, monkeypatch, dialect):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ours.yaml").write_text("token_in: meta")
    recipe = load_config("broad", {"dialect": dialect}).recipe
    assert (recipe.format, recipe.vocabulary) == ("json", load_config("broad").recipe.vocabulary)


def test_in_a_mix_only_the_dialect_that_needs_json_is_held_to_it():
    mix = game_mix(load_config("broad", {"dialect": ["default", "kubernetes"]}).recipe)
    formats = {"default": set(), "kubernetes": set()}
    for options in map(mix.options, range(200)):
        formats[options.dialect].add(options.format)
    assert formats == {"default": {"json", "jsonc", "yaml", "toml", "markdown"}, "kubernetes": {"json"}}


def test_a_dry_run_checks_the_tasks_of_the_warm_start(cli, tiny, tmp_path):
    (tmp_path / "ours.yaml").write_text("tools: {read: acquire}")
    config = tiny_config(tmp_path, tiny, dialect="ours.yaml", warm_start_steps=1, warm_start_mix={"lease": 1})
    assert "acquire is taken" in cli("train", "--config", config, "--dry-run", status=2)


def test_a_mix_gives_no_value_a_weight_of_zero():
    with pytest.raises(BadInput, match="dialect"):
        load_config("cpu", {"dialect": {"default": 0, "http": 1}})


def test_deepspeed_is_refused_two_stages_in_one_run(cli, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_DEEPSPEED", "true")
    assert "--max_steps 0" in cli("train", "--config", "cpu", "--warm_start_steps", 5, status=2)


def test_a_dry_run_needs_no_weights_and_prints_a_config_that_loads(cli, tiny, tmp_path):
    shutil.copytree(tiny, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    output = cli("train", "--model_name_or_path", tmp_path / "model", "--adapter", "null", "--dry-run")
    notice, rest = output.split("\n", 1)
    config, episode = rest.split("# The first episode")
    assert "No GPU was found" in notice
    assert '"name": "submit", "arguments"' in episode
    (tmp_path / "resolved.yaml").write_text(config)
    assert load_config("resolved.yaml").flat() == yaml.safe_load(config)
    assert not (tmp_path / "runs").exists()


def test_the_docs_name_every_field():
    text = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/performance.md").read_text()
    assert [field.name for field in fields(Recipe) if f"`{field.name}`" not in text] == []


def test_the_keys_that_are_read_from_trls_source_are_its_fields():
    assert set(config_keys()) == RECIPE_TYPES.keys() | {each.name for each in fields(GRPOConfig) if each.init}


def test_a_parser_of_trl_in_the_same_process_changes_no_type():
    TrlParser(GRPOConfig)
    given = {"generation_kwargs": {"max_new_tokens": 8}, "max_completion_length": None}
    assert given.items() <= load_config("cpu", given).grpo.items()


@pytest.mark.parametrize(
    "words", ["train --help", "train --sise small", "train --config cpu --size huge", "export --out x --episodes 2"]
)
def test_help_refusals_and_an_export_import_no_torch(words, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "lost_update_cli", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == (2 if "--si" in words else 0)
    assert not re.search(r"\| +torch$", done.stderr, re.M) and re.search(r"\| +typer$", done.stderr, re.M)


def test_one_dialect_that_takes_only_json_leaves_the_others_their_formats():
    played = {(each.dialect, each.format) for each in game_mix(load_config("generalist").recipe).variants}
    assert ("default", "yaml") in played and ("couchdb", "yaml") not in played
