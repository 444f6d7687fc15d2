"""The command that starts a dialect file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lost_update_env.errors import BadInput, writing_to
from lost_update_env.terminal import printable
from lost_update_eval.commands import command_words
from lost_update_eval.dialect_draft import draft, tools_in
from lost_update_runtime.options import ModelOptions


def dialect(
    out: Annotated[Path, Argument(metavar="FILE", help="The YAML file to write. It must not exist.")],
    mcp_server: Annotated[str | None, Option(metavar="COMMAND", help="Ask this server for its tools.")] = None,
    source: Annotated[Path | None, Option("--from", help="Or read OpenAI's or MCP's tools from this JSON.")] = None,
    tools: Annotated[str | None, Option(help="Those to keep, separated by commas. Default: all.")] = None,
) -> None:
    """Write a dialect file for your own tools, with their roles left to fill in."""
    if (mcp_server is None) == (source is None):
        raise BadInput("give one of --mcp-server and --from")
    if out.exists():
        raise BadInput(f"{out} exists already")
    chosen = (tools or "").replace(",", " ").split()
    if source:
        text = draft(tools_in(source, chosen))
    else:
        from lost_update_eval.tool_servers.server import listed_tools
        from lost_update_eval.tool_servers.session import Launcher

        launcher = Launcher(command_words(mcp_server or "", "--mcp-server"), ModelOptions.timeout)
        text = draft(listed_tools(launcher, chosen)[1])
    with writing_to(out.parent):
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
    print(printable(f"Wrote {out}. Fill in what each tool does, as its first lines say."))
