"""Uploading a folder to the Hugging Face Hub, without replacing another model's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, ModelInfo, get_token
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import httpx, validate_repo_id  # type: ignore[attr-defined]

from lost_update_env.errors import BadInput
from lost_update_eval.drift.measure import DRIFT
from lost_update_eval.results.records import EPISODES
from lost_update_eval.results.runs import VALIDATION
from lost_update_eval.results.trained_on import TRAINED_ON
from lost_update_runtime.weights import ADAPTER_CONFIG, ADAPTER_WEIGHTS, CHAT_SETTINGS

from ..settings.inputs import TOKENIZER_FILES

CARD, TRAINING_CONFIG, STORED_EPISODES, MERGED = "README.md", "training_config.yaml", f"{EPISODES}.gz", "merged"
ADAPTER_FILES = (ADAPTER_CONFIG, ADAPTER_WEIGHTS, VALIDATION, DRIFT, *TOKENIZER_FILES)

_ALWAYS_PUBLISHED = {CHAT_SETTINGS, TRAINING_CONFIG, "report.json"}
_OPTIONAL = {STORED_EPISODES, TRAINED_ON, *ADAPTER_FILES}
_IN_A_NEW_REPO = {".gitattributes"}


def check_repo_name(repo: str) -> None:
    try:
        validate_repo_id(repo)
    except ValueError as error:
        raise BadInput(f"--repo: {error}") from error
    if "/" not in repo:
        raise BadInput(f"--repo must be USER/NAME, not {repo!r}")


def check_repo(repo: str, public: bool) -> ModelInfo | None:
    """Refuse a repository that an upload would damage or expose. None if there is none yet."""
    with _talking_to_hub(repo):
        try:
            existing = HfApi().model_info(repo)
        except RepositoryNotFoundError:
            return None
    if not public and not existing.private:
        raise BadInput(f"{repo} exists and is public: pass --public to upload to it")
    names = _file_names(existing) - _IN_A_NEW_REPO
    if names and not names >= _ALWAYS_PUBLISHED:
        some = ", ".join(sorted(names)[:3])
        raise BadInput(f"{repo} holds files that `publish` did not write, such as {some}: name a new or empty one")
    return existing


def check_card(card: str, repo: str) -> None:
    """The upload would check it too, but only once the repository has been made."""
    with _talking_to_hub(repo):
        try:
            ModelCard(card).validate()
        except ValueError as error:
            remedy = "Write the folder with --out, correct its README.md, and send it with `hf upload`."
            raise BadInput(f"the Hub refuses the card: {str(error).strip()[:1000]}\n{remedy}") from None


def upload(folder: Path, repo: str, public: bool) -> str:
    """One commit, so that nobody fetches new weights beside an old card. Returns its URL."""
    api = HfApi()
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    with _talking_to_hub(repo):
        api.create_repo(repo, private=not public, exist_ok=True)
        if (existing := check_repo(repo, public)) is None:
            raise BadInput(f"{repo} cannot be read with this token")
        # What an earlier upload may have held, and would now stand beside other weights.
        optional = [name for name in _file_names(existing) if name.startswith(f"{MERGED}/") or name in _OPTIONAL]
        operations = [
            *(CommitOperationDelete(name) for name in sorted(optional) if name not in files),
            *(CommitOperationAdd(name, path) for name, path in files.items()),
        ]
        commit = api.create_commit(
            repo,
            operations,  # type: ignore[arg-type]
            commit_message="Publish adapter and report",
            parent_commit=existing.sha,  # the check above holds only for this one
        )
    return str(commit.commit_url)


def _file_names(info: ModelInfo) -> set[str]:
    return {each.rfilename for each in info.siblings or ()}


@contextmanager
def _talking_to_hub(repo: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except (httpx.HTTPError, OSError, ValueError) as error:
        cause = str(error).replace(token, "[token]") if (token := get_token()) else str(error)
        raise BadInput(f"the upload to {repo} failed: {cause}") from None
