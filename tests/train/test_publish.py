import base64
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch
import yaml
from huggingface_hub import ModelCard
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from lost_update_env import SharedDocument
from lost_update_eval.results.records import read_records
from lost_update_eval.results.summary import summarise
from lost_update_runtime.backends import plain_generate, turn_end
from lost_update_runtime.models import load_chat, load_model, save_chat
from lost_update_runtime.weights import Weights, find_weights
from lost_update_train.publish.card import base_licence
from lost_update_train.publish.origin import Origin, origin_of
from lost_update_train.publish.publishing import _report_sections
from lost_update_train.run.local_names import public_records
from support.families import save_family
from support.models import with_adapter
from support.runs import BIN, ROOT
from support.servers import serving

TOKEN = "hf_very_secret"
QUICK = ("--episodes", 1, "--tiers", "T1", "--size", "small")


@pytest.fixture
def run(cli, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run", symlinks=True)
    cli("eval", "run/best", "oracle", *QUICK, "--max-turn-tokens", 5, "--out", "run")
    return tmp_path / "run"


def test_the_folder(cli, run, tiny, tmp_path):
    Path(Path(tiny).name).symlink_to(tiny)  # the files know a local base model only by its folder's name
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


def test_a_publish_that_fails_or_meets_another_leaves_no_half_folder(cli, run, monkeypatch):
    def second_one_and_a_fault(*_):
        assert "another process is writing" in cli("publish", run, "--out", "out", status=2)
        raise OSError("a fault")

    with monkeypatch.context() as patch:
        patch.setattr("lost_update_train.publish.merged.save_merged", second_one_and_a_fault)
        assert "a fault" in cli("publish", run, "--out", "out", "--merge", status=4)
    assert not list(Path("out").glob("[!.]*"))
    Path("out/.publish.partial/merged").mkdir(parents=True)  # as after a kill
    cli("publish", run, "--out", "out")
    assert not [*Path("out").glob(".*"), *Path("out").glob("merged")]


def test_a_licence_of_the_base_models_own_keeps_its_name_and_link(tmp_path, monkeypatch):
    (tmp_path / "README.md").write_text("---\nlicense: other\nlicense_name: acme\nlicense_link: LICENSE\n---\n")
    monkeypatch.setattr("lost_update_train.publish.card.folder_of", lambda *_: tmp_path)
    link = "https://huggingface.co/acme/model/blob/main/LICENSE"
    assert base_licence("acme/model") == {"license": "other", "license_name": "acme", "license_link": link}


def everything_in(folder):
    """The bytes of its files, with what they hold compressed."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    whole = b"".join(gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files)
    packed = re.findall(rb'type="application/gzip"[^>]*>([^<]+)<', whole)
    return whole + b"".join(gzip.decompress(base64.b64decode(each)) for each in packed)


def test_a_users_documents_and_paths_stay_at_home(cli, run, finished_run, tiny, tmp_path):
    documents = tmp_path / "payroll-files"
    documents.mkdir()
    for number in range(3):
        (documents / f"{number}.json").write_text(json.dumps({"port": number, "memo": "hunter2", "user": "x"}))
    config = yaml.safe_load((run / "config.yaml").read_text())
    config |= {"documents": str(documents), "adapter": "acme-lab/best", "deepspeed": {"nvme_path": "/acme-lab/swap"}}
    (run / "config.yaml").write_text(yaml.safe_dump(config | {"vllm_server_base_url": "http://me:pw@acme-lab"}))
    with_adapter(tiny).save_pretrained("acme-lab/other")
    with_adapter(tiny, seed=1).save_pretrained("acme-lab/2/other")
    policies = (run / "best", "acme-lab/other", "acme-lab/2/other", tiny, "oracle")
    cli("eval", *policies, *QUICK, "--max-turn-tokens", 5, "--documents", documents, "--out", "own")

    said = cli("publish", run, "--eval", "own", "--out", tmp_path / "out", "--merge")
    published = everything_in(tmp_path / "out")
    assert b"hunter2" not in published
    assert "only their scores are published" in said
    [section] = json.loads(Path("out/report.json").read_text())["sections"]
    assert {row["policy"]: row["tiers"]["T1"]["reward"]["mean"] for row in section["policies"]} == {
        "this adapter": 0, "other": 0, "other (2)": 0, "tiny": 0, "oracle": 1
    }  # fmt: skip
    assert "episodes.jsonl.gz" not in Path("out/README.md").read_text()

    cli("publish", run, "--eval", "own", "--out", "asked", "--transcripts")
    asked = everything_in(tmp_path / "asked")
    assert b"hunter2" in asked
    for local in (tmp_path, finished_run.parent, tiny, documents.name, "acme-lab"):
        assert str(local).encode() not in published + asked
    documents.rename("own-documents")
    assert "replay exactly" in cli("audit", "asked")


def test_the_path_of_a_dialect_in_a_mix_stays_at_home(cli, run):
    varied = {"variations": {"dialect=/srv/acme/tools.yaml": {"rollouts": 2, "reward": 0.5}}}
    for file in (run / "metrics.jsonl", run / "best/validation.json"):
        file.write_text("".join(json.dumps(json.loads(line) | varied) + "\n" for line in file.read_text().splitlines()))
    cli("publish", run, "--out", "out")
    assert b"acme" not in everything_in(Path("out"))
    assert "dialect=./tools.yaml" in Path("out/report.md").read_text()


def test_two_evaluations_of_the_adapter_are_told_apart(cli, run, tiny):
    for folder, temperature in (("acme/cold", 0), ("acme/hot", 1)):
        flags = ("--max-turn-tokens", 5, "--temperature", temperature, "--out", folder)
        cli("eval", "run/best", tiny, *QUICK, *flags)
        cli("transfer", "run/best", "--rows", "http", "--episodes", 1, *flags)
    cli("publish", run, "--eval", "acme/cold", "--eval", "acme/hot", "--out", "out")
    card = Path("out/README.md").read_text()
    assert "| tiny (evaluation 2) |" in card
    assert "| this adapter (evaluation 2) at temperature 1 |" in card


def test_earlier_weights_under_the_same_name_are_not_this_adapter(run):
    record = read_records(run)[0]
    earlier = record.model_copy(update={"weights": "0" * 64})
    for records in ([earlier, record], [record, earlier]):
        names = {each.weights: each.policy for each in public_records(records, record.weights)}
        assert names == {record.weights: "this adapter", earlier.weights: "best"}


@pytest.mark.parametrize("own", [{"tool_server": "server"}, {"tier": "a-scenario-of-mine"}])
def test_a_users_server_and_scenario_are_their_own_material(run, own):
    record = read_records(run)[0]
    assert not record.holds_own_material
    assert record.model_copy(update=own).holds_own_material


def test_a_stored_error_is_not_published(cli, run):
    [first, *_] = lines = [record.model_dump() for record in read_records(run)]
    failed = {
        "policy": "openai:/srv/acme/m",
        "reward": None,
        "outcome": "infrastructure_error",
        "error": "No /srv/acme",
    }
    (run / "episodes.jsonl").write_text("\n".join(map(json.dumps, [*lines, first | failed | {"weights": None}])))
    cli("publish", run, "--out", "out")
    assert b"acme" not in everything_in(Path("out"))
    assert read_records(Path("out"))[-1].policy == "openai:m"


def test_the_merged_model_plays_as_the_adapter_whatever_its_base_would_do(cli, run, tiny, tmp_path):
    base = tmp_path / "base"
    shutil.copytree(tiny, base)
    AutoModelForCausalLM.from_pretrained(tiny, dtype=torch.bfloat16).save_pretrained(base)
    (base / "generation_config.json").write_text('{"temperature": 0.7, "repetition_penalty": 3.0, "eos_token_id": 0}')
    file = run / "best/adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"base_model_name_or_path": str(base)}))
    cli("eval", run / "best", "--episodes", 1, "--tiers", "T0", "--max-turn-tokens", 1, "--out", "scores")
    cli("publish", run, "--eval", "scores", "--out", "out", "--merge")

    weights = find_weights(str(run / "best"))
    chat, adapted = load_chat(weights), load_model(weights, torch.float32)
    merged = AutoModelForCausalLM.from_pretrained("out/merged")
    turn = turn_end(chat, weights, 100)
    prompt = chat.prompt_ids([{"role": "user", "content": "Set it."}], SharedDocument())
    ids = torch.tensor([prompt])
    written = merged.generate(ids, max_new_tokens=100)[0, len(prompt) :].tolist()
    assert [written] == plain_generate(adapted, turn, 0)([prompt], [0])
    assert chat.tokenizer.eos_token_id in merged.generation_config.eos_token_id
    torch.testing.assert_close(merged(ids).logits, adapted(ids).logits, atol=1e-4, rtol=0)


def test_the_card_and_the_merged_model_follow_a_multimodal_family(cli, run, tiny, tmp_path, capsys):
    base = save_family(tmp_path / "base", tiny, "Qwen3.5")
    Path(base, "preprocessor_config.json").write_text("{}")
    lora = LoraConfig(r=2, target_modules=["up_proj"], task_type="CAUSAL_LM", init_lora_weights=False)
    get_peft_model(AutoModelForImageTextToText.from_pretrained(base), lora).save_pretrained(run / "best")
    save_chat(load_chat(Weights(base)), run / "best")
    cli("eval", "run/best", *QUICK, "--max-turn-tokens", 2, "--out", "scores")
    cli("publish", run, "--eval", "scores", "--out", "out", "--merge")

    card = Path("out/README.md").read_text()
    assert "--tool-call-parser qwen3_coder" in card
    assert Path("out/merged/preprocessor_config.json").is_file()
    snippet = card.split("```python\n")[1].split("```")[0]
    with chdir("out"):
        Path("base").symlink_to(base)
        exec(re.sub(r"max_new_tokens=\d+", "max_new_tokens=2", snippet), names := {})
    assert "reward 0" in capsys.readouterr().out
    ids, merged = torch.arange(20)[None], AutoModelForImageTextToText.from_pretrained("out/merged")
    torch.testing.assert_close(merged(ids).logits, names["model"](ids).logits, atol=1e-4, rtol=0)


def test_the_card_tells_how_this_adapter_was_trained(cli, run, tmp_path):
    manifest = json.loads((run / "run.json").read_text())
    manifest["config"] |= {"adapter": "runs/x/best", "rival": "self", "dialect": "http", "documents": "not-here"}
    manifest["config"]["stages"] = [{"T1": 1, "lease": 1}]
    (run / "run.json").write_text(json.dumps(manifest))
    cli("publish", run, "--out", "out")
    text = (tmp_path / "out/README.md").read_text()
    assert "steps from an earlier adapter" in text
    assert "had learnt before GRPO" in text
    # T0, T2 and T3 are its warm start's.
    assert "played T0, T1, T2, T3, lease, with its author's own documents and a model as the rival" in text
    assert 'dialect="http")' in text

    mixed = manifest | {"config": manifest["config"] | {"dialect": {"default": 1, "random": 9}}}
    (run / "run.json").write_text(json.dumps(mixed))
    cli("publish", run, "--out", "mixed")
    assert "dialect=" not in re.search(r"env = make_env.*", (tmp_path / "mixed/README.md").read_text())[0]
    (run / "run.json").write_text(json.dumps(manifest))

    cli("eval", "run/warm-start", *QUICK, "--max-turn-tokens", 5, "--out", "run")
    cli("publish", "run/warm-start", "--out", "before")
    text = (tmp_path / "before/README.md").read_text()
    assert "No GRPO, only an earlier adapter and a warm start" in text
    assert "played T0, T1, T2, T3, with its author's own documents and a scripted rival" in text


def test_an_extended_runs_earlier_final_keeps_its_record(run):
    origin = origin_of(str((run / "final").rename(run / "final-1")))
    assert (origin.step, origin.folder) == (1, run)
    assert origin.config


def test_the_card_gives_the_verdict_the_base_model_and_other_tools_and_its_commands_run(cli, run, tiny):
    said = cli("publish", run, "--out", "bare")
    assert "lost-update transfer" in said
    assert "no row for the base model" in said
    assert Path("bare/README.md").read_text().lower().count("not measured") == 3

    cli("eval", tiny, *QUICK, "--max-turn-tokens", 5, "--out", "base")
    cli("transfer", "run/best", "oracle", "--rows", "http,examples-edit", "--episodes", 1, "--out", "other")
    folders = ("--eval", run, "--eval", "base", "--eval", "other")
    assert "no user name" in cli("publish", run, "--source", "https://me:pw@example.org/a", "--out", "out", status=2)
    cli("publish", run, *folders, "--source", "https://example.org/me/recipe", "--out", "out")
    card = Path("out/README.md").read_text()
    assert "**this adapter:** It never met a conflict" in card
    assert "| tiny | 0.00" in card
    assert "| http | Tools with ETags, as in HTTP | this adapter | 3 | 0.00" in card
    assert "Not measured: small, mcp" in card
    assert "pip install git+https://example.org/me/recipe" in card

    audit, again, suite = (shlex.split(line, comments=True) for line in re.findall(r"^lost-update (.*)", card, re.M))
    with chdir("out"):
        Path("tiny").symlink_to(tiny)
        assert "replay exactly" in cli(*audit)
        cli(*again)
        [stored], [fresh] = (read_records(Path(folder))[:1] for folder in (".", "check"))
        assert (fresh.conditions, fresh.weights, fresh.messages) == (stored.conditions, stored.weights, stored.messages)
        assert "etcd" in cli(*suite, "--rows", "etcd", "--episodes", 1)


def test_an_evaluation_of_other_weights_is_refused(cli, run, tiny, tmp_path):
    cli("eval", tiny, *QUICK, "--max-turn-tokens", 5, "--out", "other")
    assert "different weights" in cli("publish", run, "--eval", "other", "--out", "out", status=2)
    assert "holds no evaluation" in cli("publish", run, "--eval", ".", "--out", "out", status=2)
    assert not (tmp_path / "out").exists()


def test_a_missing_token_comes_before_any_work(cli, monkeypatch):
    monkeypatch.setattr("lost_update_train.publish.publishing.get_token", lambda: None)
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
    lines = subprocess.check_output([sys.executable, "-c", snippet], text=True, cwd="out").splitlines()
    assert [lines[index].split()[0] for index in (0, -2, -1)] == ["read", "submit", "reward"]
    assert 'make_env("T1"' in snippet
    assert any('"status":412' in line for line in lines)
    assert lines[-1] == "reward 1.0"


PUBLISHED = ("README.md", "lost_update.json", "report.json", "training_config.yaml", "merged/model.safetensors")


class Hub:
    """As much of the Hub as an upload needs."""

    def __init__(self, private, files=PUBLISHED, card_fault=None):
        """`files` is None where there is no repository yet."""
        self.private, self.url, self.created, self.commits, self.blobs, self.keys = private, "", [], [], {}, set()
        self.files, self.card_fault = files, card_fault

    def __call__(self, method, path, headers, body):
        if path.startswith("/blobs/"):
            self.blobs[path.split("/")[-1]] = body
            return 200, {}
        self.keys.add(headers["Authorization"])
        if path == "/api/repos/create":
            self.created.append(json.loads(body))
            self.files = self.files or [".gitattributes"]
            return 200, {"url": f"{self.url}/me/model"}
        if path == "/api/validate-yaml":
            return (400, {"errors": [{"message": self.card_fault}]}) if self.card_fault else (200, {})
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
        if self.files is None:
            return 404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        siblings = [{"rfilename": name} for name in self.files]
        return 200, {"id": "me/model", "sha": "0" * 40, "private": self.private, "siblings": siblings}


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


@pytest.fixture
def upload_here(cli, run, monkeypatch):
    """Through the real client too, without the cost of a process."""

    def send(hub, *flags, status=0):
        with serving(hub) as hub.url:
            for name, value in {"ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}.items():
                monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
            monkeypatch.setenv("HF_TOKEN", TOKEN)
            return cli("publish", run, "--repo", "me/model", *flags, status=status)

    return send


@pytest.mark.parametrize(
    "files", [["README.md"], ["README.md", "adapter_config.json", "tokenizer.json", "merged/model.safetensors"]]
)
def test_another_models_repository_is_left_alone(upload_here, files):
    assert "did not write" in upload_here(hub := Hub(private=True, files=files), status=2)
    assert (hub.commits, hub.blobs) == ([], {})


@pytest.mark.parametrize("files", [None, [".gitattributes"]])
def test_a_new_or_empty_repository_is_filled(upload_here, files):
    upload_here(hub := Hub(private=True, files=files))
    [[header, *lines]] = hub.commits
    assert header["value"]["parentCommit"] == "0" * 40
    assert "deletedFile" not in {line["key"] for line in lines}


def test_transcripts_of_an_earlier_upload_do_not_stay_beside_scores_alone(upload_here, run):
    own = {"documents": "gone", "documents_digest": "0" * 16}
    (run / "episodes.jsonl").write_text("\n".join([json.dumps(r.model_dump() | own) for r in read_records(run)]))
    upload_here(hub := Hub(private=True, files=[*PUBLISHED, "episodes.jsonl.gz", "vocab.json", "NOTES.md"]))
    deleted = {line["value"]["path"] for line in hub.commits[0] if line["key"] == "deletedFile"}
    assert deleted == {"episodes.jsonl.gz", "vocab.json", "merged/model.safetensors"}


def test_a_card_that_the_hub_refuses_makes_no_repository(upload_here):
    hub = Hub(private=True, files=None, card_fault="license must be one of")
    assert "license must be one of" in upload_here(hub, status=2)
    assert (hub.created, hub.commits) == ([], [])


def test_a_public_repository_needs_the_flag(run):
    done = upload(run, hub := Hub(private=False))
    assert (done.returncode, hub.commits) == (2, [])
    assert "exists and is public" in done.stderr


def test_any_adapter_is_published_without_what_lies_beside_it(cli, finished_run, tiny, tmp_path):
    Path("tiny").symlink_to(tiny)  # a published adapter names a local base model by its folder's name alone
    checkpoint = finished_run / "checkpoint-2"
    foreign = tmp_path / "foreign"
    foreign.mkdir()
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        shutil.copy(checkpoint / name, foreign)
    (foreign / ".env").write_text("HF_TOKEN=secret")
    assert "holds no evaluation" in cli("publish", foreign, "--out", "none", status=2)
    cli(
        "eval",
        checkpoint,
        "--size",
        "small",
        "--tiers",
        "T0",
        "--episodes",
        1,
        "--max-turn-tokens",
        4,
        "--out",
        "scores",
    )
    for adapter, training in ((checkpoint, "2 GRPO steps"), (foreign, "no record of its training")):
        cli("publish", adapter, "--eval", "scores", "--out", out := tmp_path / f"from-{adapter.name}")
        files = {file.name for file in out.iterdir()}
        assert {"adapter_model.safetensors", "tokenizer.json", "chat_template.jinja", "lost_update.json"} <= files
        assert not {"optimizer.pt", "training_args.bin", "trainer_state.json", ".env"} & files
        assert training in (out / "README.md").read_text()
        cli("publish", out, "--eval", "scores", "--out", again := tmp_path / f"again-{adapter.name}")
        assert training in (again / "README.md").read_text()
    assert "That run played" not in (out / "README.md").read_text()


def test_the_published_report_has_the_local_ones_causes_and_one_column_for_the_adapter():
    shipped = ROOT / "results/generalist"
    with chdir(ROOT):  # its records name examples/
        evaluated, examples = read_records(shipped)[:4], read_records(shipped / "transfer/examples")
        [local] = summarise(examples)[0].rows
        renamed = [record.model_copy(update={"policy": "this adapter"}) for record in examples]
        first, second = _report_sections(evaluated, renamed, local.weights)
        assert second.rows[0].mistakes == local.mistakes
    assert any(mistake.expected for mistake in local.mistakes.values())
    assert first.rows[0].label == second.rows[0].label == "generalist"
    assert second.conditions.options.documents != "examples"


def test_the_experts_steps_are_not_counted_as_grpo():
    origins = (Origin(None, Path(), config={"expert_steps": 60}, step=step) for step in (20, 60, 100))
    assert [(each.expert_steps, each.grpo_steps) for each in origins] == [(20, 0), (60, 0), (60, 40)]
