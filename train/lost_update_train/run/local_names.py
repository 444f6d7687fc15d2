"""The names that replace local paths in published files and in what goes to wandb."""

import os
import re
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from lost_update_env.options import public_dialect
from lost_update_eval.policy import ENDPOINT
from lost_update_eval.results.records import Record
from lost_update_runtime.weights import ADAPTER_CONFIG, Weights

OWN_DOCUMENTS = "own-documents"
OWN_SERVER = "own-server {folder}"
THIS_ADAPTER = "this adapter"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PATH_KEYS = ("adapter", "rival", "warm_start_episodes", "run_name", "deepspeed", "fsdp_config", "accelerator_config")
_MACHINE_KEYS = ("output_dir", "vllm_server_base_url", "vllm_server_host")


def public_name(name: str) -> str:
    """A path's last part. `runs/demo` reads like a Hub name, but a Hub model that was used here is in the cache."""
    if name.startswith(ENDPOINT):  # a server names a local model by its path
        return ENDPOINT + public_name(name.removeprefix(ENDPOINT))
    return name if "/" not in name or _on_hub(name) else Path(name).name or "model"


def _on_hub(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and any(
        isinstance(try_to_load_from_cache(name, file), str) for file in ("config.json", ADAPTER_CONFIG)
    )


def public_base(weights: Weights) -> str:
    base = Path(weights.base)
    return base.name if base.is_absolute() else weights.base


def public_variations(figures: dict[str, Any]) -> dict[str, Any]:
    """Keyed by labels such as `dialect=PATH`."""
    parts = (label.partition("=") for label in figures)
    labels = (f"{name}={public_dialect(value) if name == 'dialect' else value}" for name, _, value in parts)
    return dict(zip(labels, figures.values(), strict=True))


def public_config(config: dict[str, Any]) -> dict[str, Any]:
    shown = {key: public_value(key, value) for key, value in config.items() if key not in _MACHINE_KEYS}
    return shown | {"documents": OWN_DOCUMENTS} if config.get("documents") else shown


def public_value(key: str, value: Any) -> Any:
    if key == "mcp_server":  # its words may be paths
        return value and OWN_SERVER
    if isinstance(value, list):
        return [public_value(key, item) for item in value]
    if key == "dialect" and isinstance(value, dict):
        return {public_dialect(name): weight for name, weight in value.items()}
    if key == "dialect":
        return public_dialect(value)
    if isinstance(value, dict):
        return {inner: public_value(str(inner), item) for inner, item in value.items()}
    return public_name(value) if isinstance(value, str) and _is_path(key, value) else value


def _is_path(key: str, value: str) -> bool:
    named = key in _PATH_KEYS or key.endswith(("_dir", "_path", "_file"))
    return named or value.startswith(("/", "~", "./", "../")) or os.path.exists(value)  # noqa: PTH110  # of any text


def public_records(records: list[Record], digest: str) -> list[Record]:
    """`digest` is that of the adapter that they come with. Policies whose names differed still differ."""
    policies = dict.fromkeys((record.policy, record.weights) for record in records)
    names = {policy: policy[0] for policy in policies if public_name(policy[0]) == policy[0]}
    for name, weights in [policy for policy in policies if policy not in names]:
        short = THIS_ADAPTER if weights == digest else public_name(name)
        numbered = [short, *(f"{short} ({number})" for number in range(2, len(policies) + 1))]
        names[name, weights] = next(each for each in numbered if each not in names.values())
    return [
        record.model_copy(
            update={
                "policy": names[record.policy, record.weights],
                "source": record.source and public_name(record.source),
                "dialect": public_dialect(record.dialect),
                "documents": record.documents and OWN_DOCUMENTS,
                "error": record.error and "an infrastructure error",  # its text may quote a path or a URL
            }
        )
        for record in records
    ]
