import base64
import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import AutoModelForCausalLM

from lost_update_eval.models import load_model
from lost_update_eval.weights import find_weights
from support.runs import BIN, ROOT
from support.servers import serving

TOKEN = "hf_very_secret"
QUICK = ("--episodes", 1, "--tiers", "T1", "--size", "small")


@pytest.fixture
def run(cli, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run", symlinks=True)
    cli("eval", "run/best", "oracle", *QUICK, "--max-turn-tokens", 5, "--out", "run")
    return tmp_path / "run"


def test_the_folder(cli, run, tmp_path):
    cli("publish", run, "--out", "out", "--merge", "--wandb")
    out = tmp_path / "out"
    assert find_weights(str(out)).digest() == find_weights(str(run / "best")).digest()
    assert {"chat_template.jinja", "tokenizer.json", "training_config.yaml", "report.html"} <= set(os.listdir(out))  # noqa: PTH208
    [result] = ModelCard.load(out / "README.md").data.eval_results
    assert (result.dataset_config, result.dataset_split, result.metric_value) == ("T1", "test", 0)
    assert "replay exactly" in cli("audit", out)
    assert len(list(run.glob("wandb/offline-run-*"))) == 2
    ids = torch.arange(20)[None]
    merged, adapted = (
        AutoModelForCausalLM.from_pretrained(out / "merged"),
        load_model(find_weights(str(out)), torch.float32),
    )
    torch.testing.assert_close(merged(ids).logits, adapted(ids).logits, atol=1e-4, rtol=0)
    assert "not an empty folder" in cli("publish", run, "--out", "out", status=2)


def test_the_card_tells_how_this_adapter_was_trained(cli, run, tmp_path):
    manifest = json.loads((run / "run.json").read_text())
    manifest["config"] |= {"adapter": "runs/x/best", "rival": "self", "dialect": "http", "documents": "not-here"}
    manifest["config"]["stages"] = [{"T1": 1, "lease": 1}]
    (run / "run.json").write_text(json.dumps(manifest))
    cli("publish", run, "--out", "out")
    text = (tmp_path / "out/README.md").read_text()
    assert "steps from an earlier adapter" in text
    assert "had learnt before GRPO" in text
    assert "on T1, lease, with its author's own documents and a model as the rival" in text
    assert 'dialect="http")' in text


def test_an_evaluation_of_other_weights_is_refused(cli, run, tiny, tmp_path):
    cli("eval", tiny, *QUICK, "--max-turn-tokens", 5, "--out", "other")
    assert "different weights" in cli("publish", run, "--eval", "other", "--out", "out", status=2)
    assert "holds no evaluation" in cli("publish", run, "--eval", ".", "--out", "out", status=2)
    assert not (tmp_path / "out").exists()


def test_a_missing_token_comes_before_any_work(cli, monkeypatch):
    monkeypatch.setattr("lost_update_train.publish.get_token", lambda: None)
    assert "HF_TOKEN" in cli("publish", "no-such-run", "--repo", "me/model", status=2)


def test_the_cards_snippet_plays_an_episode_with_a_real_model(cli, run, tmp_path):
    shutil.copytree(ROOT / "results/warm-start", run / "best", dirs_exist_ok=True)
    manifest = json.loads((run / "run.json").read_text())
    manifest["config"]["max_turn_tokens"] = 200
    (run / "run.json").write_text(json.dumps(manifest))
    cli("eval", "run/best", *QUICK, "--budget", 1, "--out", "real")
    cli("publish", run, "--eval", "real", "--out", "out")
    card = ModelCard.load(tmp_path / "out/README.md")
    assert (card.data.base_model, card.data.license) == ("HuggingFaceTB/SmolLM2-135M-Instruct", "apache-2.0")
    snippet = card.text.split("```python\n")[1].split("```")[0]
    lines = subprocess.check_output([sys.executable, "-c", snippet], text=True).splitlines()
    assert [lines[index].split()[0] for index in (0, -2, -1)] == ["read", "submit", "reward"]


class Hub:
    """As much of the Hub as an upload needs."""

    def __init__(self, private):
        self.private, self.url, self.created, self.commits, self.blobs, self.keys = private, "", [], [], {}, set()

    def __call__(self, method, path, headers, body):
        if path.startswith("/blobs/"):
            self.blobs[path.split("/")[-1]] = body
            return 200, {}
        self.keys.add(headers["Authorization"])
        if path == "/api/repos/create":
            self.created.append(json.loads(body))
            return 200, {"url": f"{self.url}/me/model"}
        if "/preupload/" in path:
            modes = {
                each["path"]: "lfs" if each["path"].endswith("safetensors") else "regular"
                for each in json.loads(body)["files"]
            }
            return 200, {
                "files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]
            }
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            return 200, {
                "objects": [o | {"actions": {"upload": {"href": f"{self.url}/blobs/{o['oid']}"}}} for o in objects]
            }
        if "/commit/" in path:
            self.commits.append([json.loads(line) for line in body.splitlines()])
            return 200, {"commitUrl": f"{self.url}/me/model/commit/abc", "commitOid": "abc"}
        return 200, {"id": "me/model", "private": self.private, "siblings": [{"rfilename": "merged/model.safetensors"}]}


def upload(run, hub):
    with serving(hub) as hub.url:
        env = os.environ | {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0"}
        command = [BIN / "lost-update", "publish", run, "--repo", "me/model"]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_an_upload_is_one_private_commit_through_the_real_client(run):
    done = upload(run, hub := Hub(private=True))
    assert done.returncode == 0, done.stderr
    assert [each.get("private") or each.get("visibility") == "private" for each in hub.created] == [True]
    [commit] = hub.commits
    files = {line["value"]["path"]: line["value"] | {"kind": line["key"]} for line in commit[1:]}
    assert hub.blobs[files["adapter_model.safetensors"]["oid"]] == (run / "best/adapter_model.safetensors").read_bytes()
    assert files["merged/model.safetensors"]["kind"] == "deletedFile"
    assert 'adapter = "me/model"' in base64.b64decode(files["README.md"]["content"]).decode()
    assert f"Bearer {TOKEN}" in hub.keys
    assert not any(TOKEN.encode() in base64.b64decode(each.get("content", "")) for each in files.values())


def test_a_public_repository_needs_the_flag(run):
    done = upload(run, hub := Hub(private=False))
    assert (done.returncode, hub.commits) == (2, [])
    assert "exists and is public" in done.stderr
