"""Handing an adapter to others, with its tokenizer, config, report and card."""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.utils import httpx, validate_repo_id  # type: ignore[attr-defined]

from lost_update_eval.errors import BadInput, writing_to
from lost_update_eval.jsonl import as_line
from lost_update_eval.records import EPISODES, Record, episodes_file, read_records
from lost_update_eval.report import FILES, write_files
from lost_update_eval.report.curves import read_curve
from lost_update_eval.runs import VALIDATION, Run
from lost_update_eval.summary import summarise
from lost_update_eval.terminal import say
from lost_update_eval.weights import Weights, find_weights

from .card import make_card

MERGED = "merged"


def publish(
    run: Run, evaluation: Path, repo: str | None, out: Path | None, *, public: bool, merge: bool, to_wandb: bool
) -> None:
    if repo is None and out is None:
        raise BadInput("pass --repo USER/NAME to upload, or --out DIR to write a folder")
    if repo is not None:
        _check_repo_name(repo)
    if out is None and not get_token():
        raise BadInput("no Hugging Face token was found: set HF_TOKEN, or run `hf auth login`")
    if out is not None and out.exists() and (out.is_file() or any(out.iterdir())):
        raise BadInput(f"{out} is not an empty folder")
    weights, step = _chosen_adapter(run)
    records = _evaluation_of(weights, run, evaluation)
    if out is not None:
        with writing_to(out):
            out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        shutil.copytree(str(weights.adapter), folder)
        shutil.copy(run.config, folder / "training_config.yaml")
        with gzip.open(folder / f"{EPISODES}.gz", "wt", encoding="utf-8") as file:
            file.writelines(as_line(record.model_dump()) for record in records)
        sections = summarise(records)
        write_files(sections, [curve] if (curve := read_curve(run)) else [], folder)
        card = make_card(weights, run.read_manifest(), step, sections, repo or str(out), merge)
        (folder / "README.md").write_text(card, encoding="utf-8")
        if merge:
            _save_merged(weights, folder / MERGED)
        if out is not None:
            shutil.copytree(folder, out, dirs_exist_ok=True)
            say(f"Wrote {out}.")
        elif repo is not None:
            say(f"Uploaded {_upload(folder, repo, public)}")
        if to_wandb:
            _log_report(folder, run)


def _check_repo_name(repo: str) -> None:
    try:
        validate_repo_id(repo)
    except ValueError as error:
        raise BadInput(f"--repo: {error}") from error
    if "/" not in repo:
        raise BadInput(f"--repo must be USER/NAME, not {repo!r}")


def _chosen_adapter(run: Run) -> tuple[Weights, int]:
    """The best on validation, with its step. A run without validation has only its final adapter."""
    if not run.exists():
        raise BadInput(f"{run.folder} is not a run's folder: it has no {run.manifest.name}")
    if run.best.is_dir():
        return find_weights(str(run.best)), json.loads((run.best / VALIDATION).read_bytes())["step"]
    if run.final.is_dir():
        return find_weights(str(run.final)), run.read_manifest()["config"]["max_steps"]
    raise BadInput(f"{run.folder} has no adapter to publish yet: it has been neither validated nor finished")


def _evaluation_of(weights: Weights, run: Run, evaluation: Path) -> list[Record]:
    size = run.read_manifest()["config"]["size"]
    remedy = f"Run: lost-update eval {weights.adapter} --size {size} --out DIR, and pass --eval DIR."
    if not episodes_file(evaluation):
        raise BadInput(f"{evaluation} holds no evaluation. {remedy}")
    records = read_records(evaluation)
    digest = weights.digest()
    if not any(record.weights == digest and record.reward is not None for record in records):
        raise BadInput(f"the evaluation in {evaluation} is of different weights than {weights.adapter}. {remedy}")
    return records


def _save_merged(weights: Weights, folder: Path) -> None:
    """In float32, since bfloat16 would round away much of a small adapter."""
    from lost_update_eval.models import load_chat, load_model, pick_dtype, save_chat

    load_model(weights, pick_dtype("float32")).merge_and_unload().save_pretrained(folder)
    save_chat(load_chat(weights), folder)


def _upload(folder: Path, repo: str, public: bool) -> str:
    """One commit, so that nobody fetches new weights beside an old card."""
    api = HfApi()
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    try:
        api.create_repo(repo, private=not public, exist_ok=True)
        existing = api.model_info(repo)
        if not public and not existing.private:
            raise BadInput(f"{repo} exists and is public: pass --public to upload to it")
        names = [each.rfilename for each in existing.siblings or ()]
        stale = [CommitOperationDelete(name) for name in names if name.startswith(f"{MERGED}/") and name not in files]
        added = [CommitOperationAdd(name, path) for name, path in files.items()]
        return str(api.create_commit(repo, [*stale, *added], commit_message="Publish adapter and report").commit_url)
    except (httpx.HTTPError, OSError) as error:
        raise BadInput(f"the upload to {repo} failed: {str(error).replace(get_token() or '', '[token]')}") from None


def _log_report(folder: Path, run: Run) -> None:
    import wandb

    from .logbook import init_wandb

    with init_wandb(dir=run.folder, name=f"{run.folder.resolve().name}-report", job_type="report") as session:
        artifact = wandb.Artifact("lost-update-report", type="report")
        for name in FILES:
            artifact.add_file(str(folder / name))
        session.log_artifact(artifact)
