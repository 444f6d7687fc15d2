"""The rows of `lost-update transfer`. Each is an evaluation in a folder of its own."""

from pathlib import Path
from typing import Any, NamedTuple

from lost_update_runtime.shipped import shipped

FOLDER = "transfer"
FILESYSTEM_SERVER = "npx --yes @modelcontextprotocol/server-filesystem@2026.8.31 {folder}"
FILESYSTEM_TOOLS = ("read_text_file", "edit_file", "write_file")


class SuiteRow(NamedTuple):
    description: str
    options: dict[str, Any]
    tiers: str = "T1,T2,T3"
    seeds: int = 34
    """For each task. A row then has at least 100 episodes."""
    server: str | None = None
    """The command of an MCP server. It downloads a program, so the row is played only by name."""
    tools: tuple[str, ...] | None = None


def _in_checkout(relative: str) -> str:
    """Records hold this path, so it is relative where it can be."""
    path = shipped(relative)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def rows() -> dict[str, SuiteRow]:
    small = {"size": "small"}
    files = {"documents": _in_checkout("examples"), "all_documents": True}
    return {
        "small": SuiteRow("The default tools, on JSON of five fields", small),
        "http": SuiteRow("Tools with ETags, as in HTTP", small | {"dialect": "http"}),
        "mcp": SuiteRow("Tools as in a draft for MCP", small | {"dialect": "mcp"}),
        "etcd": SuiteRow("Tools as in etcd", small | {"dialect": "etcd"}),
        "kubernetes": SuiteRow("The revision inside the document, as in Kubernetes", small | {"dialect": "kubernetes"}),
        **{
            name.lower(): SuiteRow(f"The schemas of {name}'s tools", small | {"dialect": name.lower()})
            for name in ("GitHub", "GitLab", "Confluence", "Consul")
        },
        "filesystem": SuiteRow(
            "A real file, through the MCP filesystem server", small, server=FILESYSTEM_SERVER, tools=FILESYSTEM_TOOLS
        ),
        "random": SuiteRow("Tools with random names", small | {"dialect": "random"}),
        "random-edit": SuiteRow("Text-editing tools with random names", small | {"dialect": "random-edit"}),
        "random-api": SuiteRow("Tools with random names and schemas", small | {"dialect": "random-api"}),
        "random-api-edit": SuiteRow("The same, for text edits", small | {"dialect": "random-api-edit"}),
        "unseen": SuiteRow("New kinds of document, and new wordings", small | {"unseen": True}),
        "standard": SuiteRow("Larger JSON, with up to two edits", {}),
        "yaml": SuiteRow("Larger YAML, written back whole", {"format": "yaml"}),
        "yaml-edit": SuiteRow("Larger YAML, with a text-editing tool", {"format": "yaml", "dialect": "edit"}),
        "markdown": SuiteRow("Larger Markdown, written back whole", {"format": "markdown"}),
        "markdown-edit": SuiteRow(
            "Larger Markdown, with a text-editing tool", {"format": "markdown", "dialect": "edit"}
        ),
        "hazards": SuiteRow("Hazards, such as a write that times out", small, "hazards", 16),
        "sharing": SuiteRow("Other ways to share state, such as leases", small, "sharing", 13),
        # Last, since an adapter that was trained on these files is refused, which ends the suite.
        "examples": SuiteRow("The files in examples/, written back whole", files),
        "examples-edit": SuiteRow("The files in examples/, with a text-editing tool", files | {"dialect": "edit"}),
    }


def default_rows() -> list[str]:
    return [name for name, row in rows().items() if not row.server]


def row_folders(out: Path) -> list[Path]:
    return [out / FOLDER / name for name in rows()]
