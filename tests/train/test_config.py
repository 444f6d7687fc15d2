import json
import shutil
from dataclasses import fields

import pytest
import yaml

from lost_update_train.config import load_config, parse_flags
from lost_update_train.recipe import Recipe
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
    ("flags", "message"),
    [
        ("--learning_rat 1", "Did you mean --learning_rate?"),
        ("--config cpuu", "Did you mean cpu?"),
        ("--max_steps many", "max_steps in the command line cannot be 'many'"),
        ("--max_steps 0", "max_steps must be at least 1"),
        ("--promote_at 80", "less than or equal to 1"),
        ("--stages [T0]", "maps tiers to weights"),
        ("--stages [{T7}]", "unknown tier 'T7': choose from T0, T1, T2, T3"),
        ("--size huge", "small, standard, large"),
        ("--loss_type ppo", "unknown loss_type"),
        ("--temperature 0", "temperature must be above 0"),
        ("--per_device_train_batch_size 5", "divisible by num_generations"),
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
    monkeypatch.setattr("lost_update_train.plan.installed", lambda package: False)
    output = cli("train", "--config", tiny_config(tmp_path, tiny), *flags.split(), status=2)
    assert message in output.splitlines()[-1]
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: cpu\nlerning_rate: 1", "Did you mean learning_rate?"),
        ("extends: cpu\nmax_steps: yes", "expected a number"),
        ("extends: cpu\nseed: 1\nSeed: 2", "seed stands twice"),
        ("extends: cpu\nstages: [{T0: 1, T0: 2}]", "t0 stands twice"),
        ("extends: bad", "extends itself"),
        ("- a list", "key: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_bad_files(cli, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    assert message in cli("train", "--config", "bad.yaml", status=2)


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
