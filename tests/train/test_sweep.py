import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml

from lost_update_eval.results.records import read_records
from lost_update_train import sweep
from lost_update_train.settings.config import load_config
from lost_update_train.sweep.cells import find_sweep, read_cells
from lost_update_train.sweep.markers import Cell, set_aside_other_scores, write_marker
from support.runs import ROOT, tiny_config


def test_the_shipped_sweeps(cli):
    cells = [cell for cell in read_cells(find_sweep("qwen3"), Path("out")) if cell.config]
    recipes = [cell.config.recipe for cell in cells]
    assert len({(each.model_name_or_path, str(each.stages)) for each in recipes}) == len(cells) == 20
    assert [[len(mix) for mix in each.stages] for each in recipes[:5]] == [[1], [1, 2], [1, 2, 3], [1, 2, 3, 4], [4]]
    assert recipes[2].stages == recipes[3].stages[:3]

    commands = [shlex.split(line) for line in cli("sweep", "curriculum", "--dry-run").splitlines() if line[0] != "#"]
    assert [words[1] for words in commands] == ["train", "eval"] * 6 + ["eval"]
    assert '--stages=[{"T0": 1, "T1": 1, "T2": 1, "T3": 1}]' in commands[-3]
    assert {"runs/curriculum/seed=2,curriculum=flat/final", "--size=small", "--rules=strict"} <= set(commands[-2])
    assert not Path("runs").exists()


def test_cells_are_ranked_on_validation_seeds_in_their_own_game(tmp_path):
    values = {"train": {"config": "cpu", "dialect": "http", "hints": "none"}, "grid": {"learning_rate": [0.1, 0.2]}}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(values))
    for cell in read_cells(tmp_path / "s.yaml", tmp_path):
        assert {"--split=validation", "--dialect=http", "--hints=none", "--rules=strict"} <= set(cell.commands[-1])


def test_a_cell_is_scored_on_its_own_tool_server_unless_eval_names_a_dialect(cli, tiny, tmp_path):
    server = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/file_server.py"), "{folder}"])
    train = {"config": "cpu", "dialect": "http", "mcp_server": server, "mcp_tools": ["read_text_file", "write_file"]}

    def cells(**scoring):
        values = {"train": train, "grid": {"seed": [0]}, "eval": scoring, "baselines": [tiny]}
        Path("s.yaml").write_text(yaml.safe_dump(values))
        return read_cells(Path("s.yaml"), tmp_path)

    trained, baseline = cells(episodes=1, tiers="T1")
    assert trained.commands[-1][2:-1] == baseline.commands[-1][2:-1]
    cli(*baseline.commands[-1], "--max-turn-tokens=2")
    [record] = read_records(baseline.folder)
    assert "with 2 tools" in record.tool_server
    assert not any("mcp" in flag for cell in cells(dialect="default") for flag in cell.commands[-1][2:-1])


def test_a_cell_that_is_scored_in_another_way_keeps_its_old_episodes(tmp_path):
    folder = tmp_path / "baseline=oracle"
    for split in ("test", "validation"):
        command = ["eval", "oracle", "--episodes=1", f"--split={split}", f"--out={folder}"]
        [section], failed = sweep.run_sweep([Cell(folder, [command])], tmp_path)
        assert (section.conditions.split, failed) == (split, [])
    assert {record.split for record in read_records(folder / "earlier-scores")} == {"test"}


@pytest.mark.parametrize(
    ("marker", "steps", "flag", "moved"),
    [
        ("cell.json", 8, "--split=test", True),
        ("started.json", 4, "--split=validation", True),
        ("started.json", 4, "--split=test", False),
    ],
)
def test_scores_of_other_weights_or_settings_do_not_block_a_cell(marker, steps, flag, moved, cli, tmp_path):
    folder = tmp_path / "cell"
    cli("eval", "oracle", "--episodes=1", "--out", folder)
    write_marker(Cell(folder, [["eval", "best", "--split=test"]], load_config("cpu", {"max_steps": 4})), marker)
    set_aside_other_scores(Cell(folder, [["eval", "best", flag]], load_config("cpu", {"max_steps": steps})))
    assert (folder / "episodes.jsonl").exists() != moved
    assert (folder / "earlier-scores/episodes.jsonl").exists() == moved


def test_a_cell_that_a_release_left_half_scored_is_scored_anew(tmp_path):
    folder = shutil.copytree(ROOT / "results/curriculum/baseline=warm-start", tmp_path / "cell")
    (folder / "cell.json").unlink()
    set_aside_other_scores(Cell(folder, [["eval", "oracle"]]))
    assert read_records(folder / "earlier-scores")
    assert not list(folder.glob("episodes*"))


def test_a_sweep_goes_on_past_a_failure_and_then_runs_only_that_cell(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    config = tiny_config(tmp_path, tiny, max_steps=1, validate_every=0, per_device_train_batch_size=2)
    values = {"train": {"config": config.name}, "grid": {"seed": [0, 1]}, "eval": {"episodes": 1, "tiers": ["T1"]}}
    Path("s.yaml").write_text(yaml.safe_dump(values | {"baselines": ["oracle"]}))
    out = tmp_path / "runs/s"
    (out / "seed=0/final").mkdir(parents=True)  # not a run's, so training refuses the folder

    output = cli("sweep", "s.yaml", status=1)
    assert "Failed: seed=0, with status 2" in output
    assert "is no run" in (out / "seed=0/log.txt").read_text()
    assert "seed=1/final" in (out / "report.md").read_text()
    assert "# seed=1 has finished" in cli("sweep", "s.yaml", "--dry-run")

    (out / "seed=0/final").rmdir()
    log = (out / "seed=1/log.txt").read_bytes()
    output = cli("sweep", "s.yaml")
    assert "1 of 3 cells to run" in output
    assert (out / "seed=1/log.txt").read_bytes() == log
    [section] = json.loads((out / "report.json").read_text())["sections"]
    assert [row["policy"] for row in section["policies"]] == ["runs/s/seed=0/final", "runs/s/seed=1/final", "oracle"]
    assert [row["policy"] for row in section["pooled"]] == ["runs/s/seed=*/final"]
    assert len({read_records(out / f"seed={seed}")[0].weights for seed in (0, 1)}) == 2

    config.write_text(config.read_text() + "learning_rate: 0.5\n")
    assert cli("sweep", "s.yaml", "--dry-run").count("lost-update train") == 2


def test_runs_that_differ_only_in_seed_are_pooled(cli):
    cli("eval", "oracle", "noop", "--episodes", 20, "--size", "small", "--out", "scripts")
    lines = [json.loads(line) for line in Path("scripts/episodes.jsonl").read_text().splitlines()]
    runs = {"m=a,seed=0": "noop", "m=a,seed=1": "oracle", "m=b,seed=0": "oracle", "m=b,seed=1": "oracle"}
    runs["m=b,data_seed=0"] = runs["m=b,data_seed=1"] = "noop"
    renamed = [line | {"policy": name} for name, script in runs.items() for line in lines if line["policy"] == script]
    Path("episodes.jsonl").write_text("\n".join(map(json.dumps, renamed)))
    cli("report", ".")
    first, second = json.loads(Path("report.json").read_text())["sections"][0]["pooled"]
    assert (first["tiers"]["T1-T3"]["reward"]["mean"], first["tiers"]["T1"]["seeds"]) == (0.5, 20)
    assert (second["policy"], second["tiers"]["T1-T3"]["difference"]["mean"]) == ("m=b,seed=*", 0.5)
    assert "| 0.00, 1.00 |" in Path("report.md").read_text()

    renamed.append(renamed[-1] | {"policy": "m=b,data_seed=0", "tier": "timeout"})
    Path("episodes.jsonl").write_text("\n".join(map(json.dumps, renamed)))
    cli("report", ".", "--against", "m=b,data_seed=0")  # in no pool, and with a tier that no pool played
    assert "| 0.00, 1.00 |" in Path("report.md").read_text()
    pools = json.loads(Path("report.json").read_text())["sections"][0]["pooled"]
    assert [pool["tiers"]["T1-T3"]["difference"]["mean"] for pool in pools] == [0.5, 1]
    assert Path("report.md").read_text().count("minus that of m=b,data_seed=0") == 2


NOTE_GPU = (
    "import os, time; print(os.environ['CUDA_VISIBLE_DEVICES'], time.time()); time.sleep(0.5); print(time.time())"
)


def test_cells_share_out_the_gpus_that_are_free_and_allowed(tmp_path, monkeypatch):
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\nprintf '0, GPU-a, 4\\n1, GPU-b, 70000\\n2, GPU-c, 300\\n3, GPU-d, 0\\n'\n")
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,GPU-c")
    monkeypatch.setattr(sweep, "COMMAND", (sys.executable, "-c"))
    cells = [Cell(tmp_path / str(number), [[NOTE_GPU]]) for number in range(5)]
    sweep.run_sweep(cells, tmp_path)
    spans = [(cell.folder / "log.txt").read_text().split() for cell in cells]
    assert [gpu for gpu, _, _ in spans[:2]] == ["0", "2"]
    assert {gpu for gpu, _, _ in spans} == {"0", "2"}
    for gpu in "02":
        times = [float(moment) for used, *span in spans if used == gpu for moment in span]
        assert times == sorted(times)


def assert_gone(cell):
    for pid in map(int, (cell.folder / "log.txt").read_text().split()):
        deadline = time.monotonic() + 10
        while subprocess.run(["grep", "-qs", "State:.[RS]", f"/proc/{pid}/status"], check=False).returncode == 0:
            assert time.monotonic() < deadline, psutil.Process(pid)


def test_stopping_a_sweep_stops_its_cells_and_their_children(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(sweep, "COMMAND", ("sh", "-c"))
    cell = Cell(tmp_path / "cell", [[f"sleep 100 & echo $$ $!; kill -{signal.SIGTERM.value} {os.getpid()}; wait"]])
    with pytest.raises(KeyboardInterrupt):
        sweep.run_sweep([cell], tmp_path)
    assert_gone(cell)
    assert not sweep.finished(cell)


KILLED_SWEEP = """
from pathlib import Path
from lost_update_train import sweep

sweep.COMMAND = ("sh", "-c")
sweep.run_sweep([sweep.Cell(Path("cell"), [["sleep 30 & echo $$ $!; kill -s KILL $PPID; wait"]])], Path())
"""


def test_a_sweep_that_is_killed_takes_its_cells_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    done = subprocess.run([sys.executable, "-c", KILLED_SWEEP], cwd=tmp_path, check=False)
    assert done.returncode == -signal.SIGKILL
    assert_gone(Cell(tmp_path / "cell", []))


@pytest.fixture
def changed_recipe(tmp_path, monkeypatch):
    """Sets keys of the shipped CPU recipe, in a copy of it."""
    shutil.copytree(ROOT / "configs", tmp_path / "shipped/configs")
    monkeypatch.setattr("lost_update_train.settings.config.shipped", lambda name: tmp_path / "shipped" / name)
    file = tmp_path / "shipped/configs/cpu.yaml"
    return lambda **changes: file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | changes))


def test_the_shipped_cells_stay_finished_when_their_recipe_changes(cli, changed_recipe):
    shutil.copytree(ROOT / "results/curriculum", "runs/curriculum")
    changed_recipe(learning_rate=0.5, size="large", lora_alpha=7, max_grad_norm=2)
    output = cli("sweep", "curriculum", "--dry-run")
    assert (output.count("has finished"), output.count("lost-update")) == (7, 0)
    assert "learning_rate was 0.00015, now 0.5" in output


def test_a_change_of_the_users_own_unfinishes_a_cell(cli, changed_recipe, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(sweep, "COMMAND", ("true",))
    Path("s.yaml").write_text("train: {config: own.yaml}\ngrid: {seed: [0]}\n")
    Path("own.yaml").write_text("extends: cpu\nlora_r: 3\n")
    cli("eval", "oracle", "--episodes", 1, "--out", "runs/s/seed=0")
    cli("sweep", "s.yaml")
    changed_recipe(learning_rate=0.5)
    for lines, stays in {"lora_r: 3": True, "lora_r: 5": False, "": False, "lora_r: 3\nbeta: 1": False}.items():
        Path("own.yaml").write_text(f"extends: cpu\n{lines}\n")
        assert ("has finished" in cli("sweep", "s.yaml", "--dry-run")) == stays


def test_cells_keep_the_names_of_their_folders(tmp_path):
    text = "train: {config: cpu}\ngrid: {learning_rate: [1e-5, 3.0e-5, 0.10], thinking: [no]}\neval: {episodes: 010}"
    (tmp_path / "s.yaml").write_text(text)
    cells = read_cells(tmp_path / "s.yaml", tmp_path)
    assert [cell.folder.name for cell in cells] == [
        f"learning_rate={n},thinking=false" for n in ("1e-5", "3e-05", "0.1")
    ]
    assert "--episodes=10" in cells[0].commands[1]


def test_a_cell_that_dies_leaves_no_child(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(sweep, "COMMAND", ("sh", "-c"))
    cell = Cell(tmp_path / "cell", [["sleep 100 & echo $!; exit 1"]])
    assert sweep.run_sweep([cell], tmp_path) == ([], [cell])
    assert_gone(cell)


def test_a_sweep_file_as_people_save_it(tmp_path):
    (tmp_path / "a.yaml").write_text("train: {config: cpu}\ngrid: {seed: [0, 1]}\neval: {size: large, tiers: [T1]}\n")
    (tmp_path / "b.yaml").write_bytes(
        b"\xef\xbb\xbfTrain: {Config: cpu}\r\n\r\nGRID:\r\n  Seed: [0, 1]\r\nEval: {Size: Large, tiers: t1}\r\n"
    )
    assert read_cells(tmp_path / "a.yaml", Path("out")) == read_cells(tmp_path / "b.yaml", Path("out"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {seed: [0]}", "names no recipe"),
        ("grid: {config: [cpu], sead: [0]}", "cell config=cpu,sead=0 of s.yaml: unknown argument --sead. Did you mean"),
        ("grid: {config: [cpu], temperature: [1, 0]}", "temperature must be above 0"),
        ("grid: {config: [cpu], per_device_train_batch_size: [8, 12]}", "batch of 12 rollouts does not divide"),
        ("grid: {config: [cpu], rival: [self], stages: [[{T0: 1}]]}", "no stage has T1"),
        ("grid: {config: [cpu], stages: [[{T1: 1, 1: 3}]]}", "the task T1 is repeated"),
        ("grid: {config: [cpu], seed: []}", "grid.seed in s.yaml"),
        ("grid: {config: [cpu], seed: [1, 1]}", "would share the folder"),
        ("grid: {config: [cpu], seed: [1], seed: [2]}", "seed is a duplicate"),
        ("grid: {config: [cpu], seed: [1], other: {a: {seed: 2}}}", "two axes of the grid set seed"),
        ("grid: {config: [cpu], output_dir: [x]}", "pass --out"),
        ("grid: {config: [cpu]}\neval: {episode: 3}", "eval.episode in s.yaml"),
        ("grid: {config: [cpu]}\neval: {rules: loose}", "unknown rules"),
        ("grid: {config: [cpu]}\nbaselines: [orcale]", "Did you mean oracle?"),
        ("grid: {config: [cpu]}\nbaselines: ['cmd:true --key a']", "may hold a key"),
        ("grid: {config: [cpu], mcp_server: ['true --api-key=sk-secret {folder}']}", "its key in a variable"),
        ("grid: {config: [cpu], mcp_server: ['true {folder}']}\neval: {tiers: [lease]}", "and not lease"),
        ("grid: {config: [cpu], mcp_server: ['true {folder}']}\nbaselines: [oracle]", "does not know the tools"),
        ("grid: {config: [qwen3-4b]}", "use_vllm is on"),
        (f"grid: {{seed: {list(range(100))}, lora_r: {list(range(100))}}}", "10,000 cells"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_cell_starts(cli, text, message, monkeypatch):
    monkeypatch.setattr("lost_update_train.settings.plan.installed", lambda package: False)
    Path("s.yaml").write_text(text)
    assert message in cli("sweep", "s.yaml", status=2)
    assert not Path("runs").exists()
