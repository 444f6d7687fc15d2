"""A bare client on the official `mcp` package. It knows the oracle's calls from a file, and nothing of the game."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def play(url, calls):
    async with streamable_http_client(url) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        tools = (await session.list_tools()).model_dump(by_alias=True)["tools"]
        Path("tools.json").write_text(json.dumps({tool["name"]: tool["inputSchema"] for tool in tools}))
        for name, arguments in calls:
            await session.call_tool(name, arguments)


if __name__ == "__main__":
    url, instruction, ending = sys.argv[1:4]
    asyncio.run(play(url, json.loads(Path("calls.json").read_text())[instruction]))
    if ending == "hang":
        children = [subprocess.Popen(["sleep", "600"], start_new_session=apart).pid for apart in (False, True)]
        Path("children.json").write_text(json.dumps(children))
        time.sleep(600)
    sys.exit(0 if ending == "exit" else f"crashed with {sys.argv[4:]}")
