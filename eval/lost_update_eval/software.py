"""Which packages are installed, and which code made a run or an episode."""

import json
import platform
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lost_update_env.errors import BadInput
from lost_update_runtime.shipped import shipped

PACKAGE = "lost-update-grpo"


def versions(packages: Iterable[str]) -> dict[str, str]:
    """Of Python, this package and `packages`."""
    return {"python": platform.python_version()} | {name: _version(name) for name in (PACKAGE, *packages)}


@cache
def _version(name: str) -> str:
    if name == "vllm":
        import vllm  # some builds are distributed under another name

        return str(vllm.__version__)
    return version(name)


@cache
def source_commit() -> str | None:
    """The commit of the checkout, or the one that pip installed from a git URL. A plain wheel has none."""
    root: Path = shipped("")
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    origin: dict[str, Any] = json.loads(distribution(PACKAGE).read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]


def installed(package: str) -> bool:
    return find_spec(package) is not None


def install_hint(extra: str) -> str:
    """Editable, or pip would put a copy in the place of the checkout, and edits to that would do nothing."""
    return f'in the checkout, run pip install -c constraints.txt -e ".[{extra}]"'


def need_openenv() -> None:
    if not installed("openenv"):
        raise BadInput(f"OpenEnv is not installed: {install_hint('server')}, in an environment without vLLM")
