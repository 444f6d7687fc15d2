"""An MCP server for files, with no library. Its arguments are a folder and its quirks."""

import json
import subprocess
import sys
from pathlib import Path

QUIRKS = set(sys.argv[2:])
ARGUMENTS = {
    "list_directory": {"path": "string"},
    "read_text_file": {"path": "string"},
    "write_file": {"path": "string", "content": "string"},
    "edit_file": {"path": "string", "edits": "array"},
    "shell": {"command": "string"},
}
read_at = {}


class Stale(Exception):
    pass


def run(name, path="", content=None, edits=None, command=None):
    file = Path(path)
    if name == "shell":
        return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
    if name == "list_directory":
        return " ".join(each.name for each in file.iterdir())
    if name == "read_text_file":
        text, read_at[path] = file.read_text(), file.stat().st_mtime_ns
        return (
            "".join(f"{n}: {line}" for n, line in enumerate(text.splitlines(True), 1)) if "numbered" in QUIRKS else text
        )
    if "guarded" in QUIRKS and read_at.get(path) != file.stat().st_mtime_ns:
        raise Stale
    if "asks twice" in QUIRKS and not read_at.pop("asked", False):
        read_at["asked"] = True
        raise ValueError("call again to overwrite")
    if name == "edit_file":
        content = file.read_text()
        if edits[0]["oldText"] not in content:
            raise ValueError("no match")
        content = content.replace(edits[0]["oldText"], edits[0]["newText"])
    file.write_text(content + "")
    read_at[path] = file.stat().st_mtime_ns
    return "done"


def answer(method, params):
    info = {"name": "quirky", "version": "1"}
    if "modern" in QUIRKS:
        if params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion") != "2026-07-28":
            return {"error": {"code": -32022, "message": "Unsupported protocol version"}}
        if method == "server/discover":
            return {"result": {"_meta": {"io.modelcontextprotocol/serverInfo": info}}}
    if method == "initialize":
        return {"result": {"serverInfo": info}}
    if method == "tools/list":
        schemas = {
            name: {"type": "object", "properties": {k: {"type": v} for k, v in own.items()}, "required": list(own)}
            for name, own in ARGUMENTS.items()
        }
        return {"result": {"tools": [{"name": name, "inputSchema": each} for name, each in schemas.items()]}}
    try:
        text = run(params["name"], **params["arguments"])
    except Stale:
        return {"error": {"code": -32603, "message": "changed since you read it"}}
    except Exception as error:
        return {"result": {"isError": True, "content": [{"type": "text", "text": repr(error)}]}}
    if "structured" in QUIRKS:
        return {"result": {"content": [], "structuredContent": {"text": text}}}
    return {"result": {"content": [{"type": "text", "text": text}]}}


for line in sys.stdin:
    if "noisy" in QUIRKS:
        print("INFO: got a request")
        print(json.dumps({"jsonrpc": "2.0", "id": "mine", "method": "ping"}) if "method" in line else "[1]")
    if {"id", "method"} <= (request := json.loads(line)).keys():
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request["params"])}))
    sys.stdout.flush()
