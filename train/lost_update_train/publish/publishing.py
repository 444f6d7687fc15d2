"""Handing an adapter to others, with its tokenizer, config, report and card."""

import gzip
import json
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml
from huggingface_hub import get_token

from lost_update_env.errors import BadInput
from lost_update_env.terminal import say
from lost_update_eval.jsonl import as_line
from lost_update_eval.report.curves import read_curve
from lost_update_eval.report.files import FILES, write_files
from lost_update_eval.results.merging import merged_by_number
from lost_update_eval.results.mistakes import Mistake, mistake_in
from lost_update_eval.results.records import Record, episodes_file, read_records
from lost_update_eval.results.runs import VALIDATION
from lost_update_eval.results.suite import row_folders
from lost_update_eval.results.summary import Section, summarise
from lost_update_eval.results.trained_on import save_trained_on
from lost_update_runtime.weights import ADAPTER_CONFIG, adapter_config

from ..run.local_names import THIS_ADAPTER, public_base, public_config, public_records, public_variations
from . import hub
from .measurements import measurements_of
from .origin import GRPO_STEPS, Origin, origin_of
from .staging import check_empty, staged

_SOURCE = re.compile(r"https://[\w.:-]+/[\w./~-]+(@[\w./-]+)?", re.ASCII)


def publish(
    name: str,
    evaluations: list[Path],
    repo: str | None,
    out: Path | None,
    *,
    source: str | None,
    public: bool,
    merge: bool,
    to_wandb: bool,
    transcripts: bool,
) -> None:
    """`name` is a run or an adapter. `transcripts` lets out the episodes that quote a user's own material."""
    if repo is None and out is None:
        raise BadInput("pass --repo USER/NAME to upload, or --out DIR to write a folder")
    if repo is not None:
        hub.check_repo_name(repo)
    if out is None and not get_token():
        raise BadInput("no Hugging Face token was found: set HF_TOKEN, or run `hf auth login`")
    if out is not None:
        check_empty(out)
    if source is not None and not _SOURCE.fullmatch(source):
        raise BadInput("--source must be the https:// URL of a git repository, with no user name or password in it")
    origin = origin_of(name)
    weights, run = origin.weights, origin.run
    evaluations = evaluations or [origin.folder]
    local = _evaluation_of(origin, evaluations)
    records = public_records(local, origin.digest)
    if out is None and repo is not None:
        hub.check_repo(repo, public)

    from .card import make_card  # these load torch
    from .merged import save_merged

    private = any(record.holds_own_material for record in records)
    if scores_only := private and not transcripts:
        say("The episodes quote your own material, so only their scores are published. --transcripts adds them.")
    sections = summarise(records)
    measured = measurements_of(origin, sections, evaluations)
    location = repo or Path(str(out)).resolve().name
    card = make_card(
        origin, measured, location, uploaded=out is None, source=source, merged=merge, transcripts=not scores_only
    )
    if out is None:
        hub.check_card(card, location)

    with staged(out) if out else tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _copy_adapter(origin, folder)
        (folder / hub.CARD).write_text(card, encoding="utf-8")
        config = public_config(origin.config or {}) | {"model_name_or_path": public_base(weights)}
        (folder / hub.TRAINING_CONFIG).write_text(yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
        if not scores_only:
            with gzip.open(folder / hub.STORED_EPISODES, "wt", encoding="utf-8") as file:
                file.writelines(as_line(record.stored()) for record in records)
        curve = read_curve(run) if run else None
        curves = [replace(curve, name=THIS_ADAPTER, variations=public_variations(curve.variations))] if curve else []
        reported = _report_sections(local, measured.transfer_records, origin.digest)
        write_files(reported, curves, folder, lambda each: transcripts or not (private or each.holds_own_material))
        if merge:
            save_merged(weights, origin.chat, folder / hub.MERGED)
            save_trained_on(folder / hub.MERGED, like=folder)
        if out is None:
            say(f"Uploaded {hub.upload(folder, location, public)}")
        if to_wandb and out is None:
            _log_report(folder, origin.folder, location)
    if out is not None:
        say(f"Wrote {out}.")
        if to_wandb:
            _log_report(out, origin.folder, location)


def _report_sections(evaluated: list[Record], transferred: list[Record], digest: str) -> list[Section]:
    """Under public names, with one name for each model. A replay still finds the documents where they are."""
    folders = {record.documents_digest: record.documents for record in evaluated + transferred}
    public = public_records(evaluated, digest)
    names = {(record.weights, record.temperature): record.policy for record in public}
    rows = [
        record.model_copy(update={"policy": names.get((record.weights, record.temperature), record.policy)})
        for record in public_records(transferred, digest)
    ]

    def find_mistake(record: Record) -> Mistake:
        return mistake_in(record.model_copy(update={"documents": folders[record.documents_digest]}))

    return [
        replace(section, rows=[replace(row, find_mistake=find_mistake) for row in section.rows])
        for section in summarise(merged_by_number([public, rows]))
    ]


def _copy_adapter(origin: Origin, folder: Path) -> None:
    """A checkpoint's optimiser stays behind, and so does whatever else its owner keeps in the folder."""
    from lost_update_runtime.models import save_chat

    weights = origin.weights
    for file in filter(Path.is_file, (Path(str(weights.adapter), name) for name in hub.ADAPTER_FILES)):
        shutil.copyfile(file, folder / file.name)
    save_chat(origin.chat, folder, **({GRPO_STEPS: origin.step} if origin.config else {}))
    save_trained_on(folder, like=Path(str(weights.adapter)))
    if (folder / VALIDATION).exists():
        validation = json.loads((folder / VALIDATION).read_bytes())
        variations = public_variations(validation.get("variations", {}))
        (folder / VALIDATION).write_text(json.dumps(validation | {"variations": variations}))
    if (base := public_base(weights)) != weights.base:
        say(f"The base model is a local folder, so the files name it only as {base}.")
        config = adapter_config(folder) | {"base_model_name_or_path": base}
        (folder / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2))


def _evaluation_of(origin: Origin, folders: list[Path]) -> list[Record]:
    weights, size = origin.weights, (origin.config or {}).get("size")
    flags = f" --size {size}" if isinstance(size, str) else ""
    remedy = f"Run: lost-update eval {weights.adapter}{flags} --out DIR, and pass --eval DIR."
    sources = {str(folder): read_records(folder) for folder in folders if episodes_file(folder)}
    for folder in folders:
        if not sources or not any(map(episodes_file, [folder, *row_folders(folder)])):
            raise BadInput(f"{folder} holds no evaluation. {remedy}")
    records = merged_by_number(sources.values())
    if not any(record.weights == origin.digest and record.reward is not None for record in records):
        raise BadInput(
            f"the evaluation in {', '.join(sources)} is of different weights than {weights.adapter}. {remedy}"
        )
    if setups := {record.setup for record in records if record.weights == origin.digest and record.setup}:
        from lost_update_runtime.models import setup_digest

        if setup_digest(weights, origin.chat) not in setups:
            raise BadInput(f"the base model, config or tokenizer of {weights.adapter} has changed since. {remedy}")
    return records


def _log_report(folder: Path, home: Path, location: str) -> None:
    import wandb

    from ..run.logger import init_wandb

    with init_wandb(dir=home, name=f"{Path(location).name}-report", job_type="report") as session:
        artifact = wandb.Artifact("lost-update-report", type="report")
        for file in FILES:
            artifact.add_file(str(folder / file))
        session.log_artifact(artifact)
