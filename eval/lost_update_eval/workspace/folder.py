"""The scratch folder of one episode or round."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from lost_update_env import TIERS, Options
from lost_update_env.errors import BadInput

from ..commands import filled_in, from_anywhere, named_path
from ..environment_keys import without_keys
from ..own_code import python_module
from .guardian import GUARDIAN, remove
from .process import Process
from .watched import Contents, WatchedFile

MOST_BYTES, MOST_ENTRIES = 256 << 20, 20_000
SECONDS_BETWEEN_WEIGHINGS = 0.2
AGE = 3600
"""Of the file at the start. Git reads a file that is as new as its index to see whether it has changed."""
README = "# Settings\n\nThe files of a small service.\n"
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts")
"""The agent itself may be kept among the documents."""
_GIT = (
    ("init", "--quiet", "--template=", "--initial-branch=main"),
    ("config", "core.trustctime", "false"),  # setting the access time moves that one
    ("add", "--force", "."),
    ("-c", "user.name=Project", "-c", "user.email=project@example.com", "commit", "--quiet", "--message=Start"),
)


class Workspace:
    def __init__(self, name: str, text: str, repository: bool = False) -> None:
        self.folder, self._public = GUARDIAN.new_folder(), text
        self.path = self.folder / name
        if repository:
            (self.folder / "README.md").write_text(README)
        self.path.write_bytes(text.encode(errors="replace"))
        os.utime(self.path, (time.time() - AGE,) * 2)
        if repository and shutil.which("git"):
            plain = _without_git() | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
            for step in _GIT:
                subprocess.run(
                    ["git", "-c", "maintenance.auto=false", *step], cwd=self.folder, env=plain, capture_output=True
                )
        self.file = WatchedFile(self.path)
        self._weighed = time.monotonic()

    def close(self) -> None:
        self.file.close()
        remove(self.folder)

    def start(self, words: list[str], timeout: float, piped: bool = False, **values: str) -> Process:
        """In this folder, so that a relative path in a tool's call never reaches the user's own files."""
        variables = _without_git() | {"PWD": str(self.folder)}
        imports = [os.curdir] * bool(python_module(words)) + variables.get("PYTHONPATH", "").split(os.pathsep)
        if imports := [os.path.abspath(each) for each in imports if each]:  # noqa: PTH100
            variables["PYTHONPATH"] = os.pathsep.join(imports)
        words = filled_in(from_anywhere(words, self.path.name), folder=str(self.folder), file=str(self.path), **values)
        return Process(words, timeout, self.folder, variables, piped)

    def contents(self) -> Contents:
        text, left = self.file.contents()
        return Contents(text and without_keys(text, self._public), left)

    def overflow(self, now: bool = False) -> str | None:
        """The fault of a folder that holds too much. Unless `now`, it is weighed only every so often."""
        if not now and time.monotonic() < self._weighed + SECONDS_BETWEEN_WEIGHINGS:
            return None
        size, count, waiting = 0, 0, [str(self.folder)]
        while waiting:
            with suppress(OSError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    size, count = size + 512 * entry.stat(follow_symlinks=False).st_blocks, count + 1
                    if size > MOST_BYTES or count > MOST_ENTRIES:
                        return f"the scratch folder was filled past {MOST_BYTES >> 20} MB or {MOST_ENTRIES:,} files"
                    waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        self._weighed = time.monotonic()
        return None


def _without_git() -> dict[str, str]:
    """In a git hook, these variables point to the user's own repository."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def check_playable(who: str, words: list[str], options: Options, tiers: Sequence[str]) -> None:
    named = list(filter(None, map(named_path, words[1:])))
    for path in named[bool(named) and named[0].suffix in _SCRIPTS :] if options.documents else ():
        if path.resolve().is_relative_to(Path(options.documents or "").expanduser().resolve()):
            raise BadInput(
                f"{who} names {path}, which is among your documents: for the copy, write {{file}} or {{folder}}"
            )
    if options.dialect not in ("default", "edit") or options.conflict_detail != "revision":
        raise BadInput(f"{who} brings its own tools and their answers: drop --dialect and --conflict-detail")
    if scenarios := [tier for tier in tiers if tier not in TIERS]:
        raise BadInput(f"{who} plays only {', '.join(TIERS)}, and not {scenarios[0]}")
    with closing(Workspace("probe", "text")) as workspace:
        workspace.path.read_bytes()
        if not workspace.file.touched():
            raise BadInput(
                f"reads cannot be seen in {tempfile.gettempdir()}, which keeps no access times: "
                "set TMPDIR to a folder that does, such as /dev/shm"
            )
