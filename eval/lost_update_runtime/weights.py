"""Finding a model or an adapter by name, without loading it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from lost_update_env.errors import BadInput, suggestion

from .shipped import ADAPTERS, shipped

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
CHAT_SETTINGS = "lost_update.json"
"""Beside an adapter: what its template needs to render the tokens that it was trained on."""

_SMALL_FILES = ["README.md", "*.json", "*.jinja", "*.txt", "*.model"]


@dataclass(frozen=True)
class Weights:
    """A base model, and perhaps an adapter on it."""

    base: str
    adapter: Path | None = None

    @property
    def tokenizer(self) -> str:
        """An adapter's own tokenizer holds the template that it was trained with."""
        own = self.adapter is not None and (self.adapter / "tokenizer_config.json").is_file()
        return str(self.adapter) if own else self.base

    @property
    def thinking(self) -> bool:
        settings = (self.adapter or Path(self.base)) / CHAT_SETTINGS
        return settings.is_file() and bool(json.loads(settings.read_bytes())["thinking"])

    def with_adapter(self, adapter: Path | None) -> "Weights":
        """Unchanged for None."""
        return Weights(self.base, adapter or self.adapter)

    def digest(self) -> str:
        """The SHA-256 of the adapter's weights, or of the model's where there is no adapter."""
        digest = _digest_of([self.adapter / ADAPTER_WEIGHTS]) if self.adapter else model_digest(self.base)
        if digest is None:
            raise BadInput(f"{self.base} has no safetensors weights")
        return digest


def adapter_config(adapter: Path) -> Any:
    return json.loads((adapter / ADAPTER_CONFIG).read_bytes())


def model_digest(base: str, pattern: str = "*.safetensors") -> str | None:
    """None for a model whose weights are in another format."""
    files = sorted(folder_of(base, [pattern]).glob(pattern))
    return _digest_as_of(tuple((file, file.stat().st_ctime_ns) for file in files)) if files else None


@cache
def _digest_as_of(files: tuple[tuple[Path, int], ...]) -> str:
    """Gigabytes are read once for all the adapters of a model, unless a file has been written since."""
    return _digest_of([file for file, _ in files])


def _digest_of(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()


def folder_of(name: str, patterns: list[str] = _SMALL_FILES) -> Path:
    """A local folder, a shipped adapter, or the cached copy of a Hub repository's matching files."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    if name in ADAPTERS:
        return shipped(ADAPTERS[name])
    if name.count("/") != 1 or name[0] in "./~":
        raise BadInput(f"no model or adapter at {name!r}.{suggestion(name, ADAPTERS)}")
    try:
        return Path(snapshot_download(name, revision=_loaded_commit(name), allow_patterns=patterns))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise BadInput(f"{name!r} is no folder, and could not be fetched from the Hub: {cause}") from error


def _loaded_commit(name: str) -> str | None:
    """The commit that transformers will load a model from. A branch can move between two requests."""
    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except EntryNotFoundError:
        return None


def is_withheld(name: str) -> bool:
    """Whether the Hub answers that this model is not to be had, and no copy is here. A failing network is no answer."""
    if isinstance(try_to_load_from_cache(name, "config.json"), str):
        return False
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
    except HfHubHTTPError as error:
        return error.response.status_code in (401, 403, 404)
    except (OSError, httpx.TransportError):
        return False
    return False


def find_weights(name: str) -> Weights:
    folder = folder_of(name)
    if (folder / ADAPTER_CONFIG).is_file():
        folder = folder_of(name, [*_SMALL_FILES, ADAPTER_WEIGHTS])
        if not (folder / ADAPTER_WEIGHTS).is_file():
            raise BadInput(f"the adapter {name!r} has no {ADAPTER_WEIGHTS}")
        try:
            base = adapter_config(folder)["base_model_name_or_path"].strip()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BadInput(f"{folder / ADAPTER_CONFIG} names no base model") from error
        return Weights(find_weights(base).base, folder)
    if not (folder / "config.json").is_file():
        raise BadInput(f"{name!r} holds no model and no adapter: it has neither config.json nor {ADAPTER_CONFIG}")
    return Weights(str(folder.resolve()) if Path(name).expanduser().is_dir() else name)
