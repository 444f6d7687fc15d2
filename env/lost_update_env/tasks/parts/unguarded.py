"""The tools of the scenarios in which a write has no precondition, and something else keeps it safe."""

from ...tools.tool_set import ToolSet


class Unguarded(ToolSet):
    def read(self, uri: str) -> str:
        """Get content.

        Args:
            uri: Address.
        """
        return self.play("read", uri)

    def write(self, uri: str, content: str) -> str:
        """Replace a document.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return self._engine.call("write", self._engine.change, uri, content)
