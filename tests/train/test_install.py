"""The package outside the checkout. Its dependencies come from this environment, and all of its own files do not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.runs import ROOT, tiny_config


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_train_and_eval_run_from_an_install(source, tiny, tmp_path):
    copy, site, pip = tmp_path / "copy", tmp_path / "site", (sys.executable, "-m", "pip")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".venv*", ".git", "runs", ".*_cache", "__pycache__"))
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, copy)
        [target] = tmp_path.glob("*.whl")
    else:
        for words in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
            run("git", *words.split(), cwd=copy)
        target = f"git+{copy.as_uri()}"
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, target)

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "import lost_update_env as game; from lost_update_runtime.weights import folder_of;"
    where += "print(game.__file__, folder_of('warm-start'))"
    game, adapter = map(Path, run(sys.executable, "-c", where, **options).split())
    assert game.is_relative_to(site)
    assert adapter.is_relative_to(site)
    assert (adapter / "adapter_model.safetensors").is_file()
    shipped = [file.name for file in adapter.parent.rglob("*")]
    assert shipped.count("adapter_model.safetensors") == len(list(site.rglob("*.safetensors"))) == 4
    assert not [name for name in shipped if name.startswith(("report", "episodes"))]
    command = site / "bin/lost-update"
    run(command, "train", "--config", tiny_config(tmp_path, tiny, max_steps=1, validate_every=0), **options)
    assert "oracle" in run(
        command, "eval", "runs/tiny", "oracle", "--episodes", 1, "--size", "small", "--out", "e", **options
    )
    run(command, "report", "e", "runs/tiny", **options)
    commit = run("git", "rev-parse", "HEAD", cwd=copy).strip() if source == "git" else None
    assert json.loads((tmp_path / "runs/tiny/run.json").read_text())["commit"] == commit
