"""The real wandb client, in a process of its own, offline or against a stand-in for its server."""

import gzip
import json
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from lost_update_train.sweep.cells import read_cells
from support.models import with_adapter
from support.runs import ROOT, tiny_config
from support.servers import serving

KEY = "0123456789" * 4
SECRET, FOLDER = "hunter2-password", "/srv/payroll-documents"

SESSIONS = f"""
import json, sys
from pathlib import Path
from types import SimpleNamespace

import wandb

from lost_update_eval.results.runs import Run
from lost_update_train.run.logger import MetricsLogger, start_wandb
from lost_update_train.settings.recipe import Recipe

args = SimpleNamespace(report_to=["wandb"], process_index=0, run_name=None, max_steps=1)
for name, settings in json.loads(sys.argv[1]):
    run, recipe = Run(Path(name)), Recipe(**settings)
    run.folder.mkdir(exist_ok=True)
    start_wandb(run, args, vars(recipe))
    sample = {{"instruction": "Set it", "completion": [{{"content": {SECRET!r}}}]}}
    logger = MetricsLogger(run, args, recipe)
    logger.step({{"step": 1, "stage": 0, "tiers": {{"T0": {{"reward": 1}}}}, "sample": sample}})
    print(wandb.run.id, wandb.run.offline)
    wandb.finish()
"""


def variables(folder, url, key=KEY):
    """With which every request of wandb's goes to `url`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_") and name != "NETRC"}
    env |= {"HOME": str(folder), "WANDB_BASE_URL": url, "WANDB_ERROR_REPORTING": "false", "WANDB_HTTP_TIMEOUT": "3"}
    env |= {"WANDB__STATS_COREWEAVE_METADATA_BASE_URL": url}
    return env | ({"WANDB_API_KEY": key} if key else {})


def log(folder, sessions, url, key=KEY):
    """Each session's wandb id, whether it was offline, and what the process said."""
    env = variables(folder, url, key)
    (folder / "sessions.py").write_text(SESSIONS)
    command = [sys.executable, "sessions.py", json.dumps(sessions)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False, timeout=200)
    assert done.returncode == 0, done.stderr
    ids, offline = zip(*re.findall(r"(\w+) (True|False)$", done.stdout, re.MULTILINE), strict=True)
    return ids, [each == "True" for each in offline], done.stderr


class Wandb:
    """As much of wandb's server as a run needs."""

    def __init__(self):
        self.url, self.received, self.runs, self.looked_up = "", b"", set(), []

    def __call__(self, method, path, headers, body):
        body = gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body
        self.received += body
        if path != "/graphql":
            return 200, {}
        request = json.loads(body)
        query, variables = request["query"], request.get("variables") or {}
        if "upsertBucket" in query:
            self.runs.add(variables["name"])
            project = {"name": "lost-update-grpo", "entity": {"name": "me"}}
            return 200, {
                "data": {"upsertBucket": {"bucket": {"id": "1", "name": variables["name"], "project": project}}}
            }
        if "createArtifact(" in query:  # a table of transcripts, which it takes to have already
            artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
            return 200, {"data": {"createArtifact": {"artifact": artifact}}}
        if "RunResumeStatus" in query:
            self.looked_up.append(variables["name"])
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/files/{name}"} for name in variables["files"]]
            return 200, {"data": {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}}
        viewer = {"id": "1", "entity": "me", "username": "me", "flags": '{"code_saving_enabled": true}'}
        return 200, {"data": {"viewer": viewer | {"teams": {"edges": []}}, "project": None}}


def test_a_run_that_goes_on_is_one_wandb_run_and_holds_no_documents(tmp_path):
    (tmp_path / "old/wandb/run-20260101_120000-abcd1234").mkdir(parents=True)  # it logged, and has no wandb.json
    own = {"documents": FOLDER}
    with serving(server := Wandb()) as server.url:
        ids, offline, _ = log(tmp_path, [("run", own), ("run", own), ("old", own)], server.url)
    assert offline == [False] * 3
    assert ids[0] == ids[1] != ids[2] == "abcd1234"
    assert (server.runs - {None}, server.looked_up) == (set(ids), list(ids))
    assert b"train/T0/reward" in server.received
    assert SECRET.encode() not in server.received
    assert FOLDER.encode() not in server.received


def test_an_offline_run_holds_only_what_may_be_synced(tmp_path):
    sessions = {"own": {"documents": FOLDER}, "asked": {"documents": FOLDER, "log_documents": True}, "drawn": {}}
    with serving(server := Wandb()) as server.url:
        _, offline, _ = log(tmp_path, list(sessions.items()), server.url, key=None)
    assert offline == [True] * 3

    def holds(name, text):
        [folder] = (tmp_path / name).glob("wandb/offline-run-*")
        return any(
            text.encode() in file.read_bytes() for file in [*folder.glob("*.wandb"), *folder.glob("files/**/*.*")]
        )

    assert [holds(name, SECRET) for name in sessions] == [False, True, True]
    assert [holds(name, FOLDER) for name in ("own", "asked")] == [False, False]


def test_no_local_path_reaches_wandb(cli, tiny, tmp_path):
    """From the recipe, from Trainer's arguments, from the model's and the adapter's configs, or from wandb itself."""
    home = tmp_path / "alice-smith"
    model = str(shutil.copytree(tiny, home / "model"))
    with_adapter(model).save_pretrained(home / "start")
    dialect = str(shutil.copy(ROOT / "examples/dialect.yaml", home))
    cli("eval", "oracle", "--split", "train", "--tiers", "T0", "--episodes", 1, "--out", home / "teacher")
    own = {"adapter": "alice-smith/start", "warm_start_episodes": str(home / "teacher"), "dialect": [dialect, "http"]}
    quick = {"max_steps": 1, "warm_start_steps": 1, "validate_every": 0, "generation_kwargs": {"max_new_tokens": 4}}
    config = tiny_config(home, model, report_to="wandb", run_name=str(home / "trial"), **own, **quick)
    config.write_text(config.read_text().replace("lora_r: 4\n", ""))
    command = [sys.executable, ROOT / "train/grpo.py", "--config", config, "--output_dir", home / "run"]
    with serving(server := Wandb()) as server.url:
        subprocess.run(command, cwd=tmp_path, env=variables(home, server.url), check=True, timeout=200)
    for sent in ("./dialect.yaml", "teacher", "trial", "peft_config", "hidden_size", "adam_beta1", "train/T0/reward"):
        assert sent.encode() in server.received
    for local in (home.name, tmp_path, ROOT, sys.prefix, f'"{socket.gethostname()}"'):
        assert not re.findall(f".{{0,80}}{re.escape(str(local))}".encode(), server.received)


def test_a_cells_wandb_run_is_named_without_its_paths(tmp_path):
    dialect = str(ROOT / "examples/dialect.yaml")
    grid = {"dialect": [dialect, [dialect, "http"]], "seed": [0]}
    (tmp_path / "s.yaml").write_text(json.dumps({"train": {"config": "cpu"}, "grid": grid}))
    names = [cell.public_name for cell in read_cells(tmp_path / "s.yaml", tmp_path)]
    assert names == ["dialect=dialect.yaml,seed=0", "dialect=dialect.yaml_http,seed=0"]


@pytest.mark.parametrize("fault", ["stale key", "no right to the project", "no network"])
def test_a_wandb_that_cannot_be_used_goes_offline_and_says_so(tmp_path, fault):
    def answer(method, path, headers, body):
        if fault == "stale key" or b"upsertBucket" in body:
            return 401 if fault == "stale key" else 403, {"errors": [{"message": f"{KEY} is refused"}]}
        return Wandb()(method, path, headers, body)

    with serving(answer) as url, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}" if fault == "no network" else url
        _, offline, said = log(tmp_path, [("run", {})], url)
    assert offline == [True]
    assert "wandb is offline" in said
    assert "Traceback" not in said
    assert KEY not in said
