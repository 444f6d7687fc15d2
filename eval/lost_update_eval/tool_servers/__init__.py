"""Playing on a real file, through a third party's MCP server."""
