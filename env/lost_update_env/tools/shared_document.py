"""The default tool set: seven tools on one document."""

from ..core.engine import UNUSED, Engine
from .methods import tool_methods
from .tool_set import SYSTEM_PROMPT, ToolSet


class SharedDocument(ToolSet):
    """One JSON document, shared with a rival."""

    system_prompt = SYSTEM_PROMPT
    plays_tiers = True

    def stat(self, uri: str) -> str:
        """Get revision and size.

        Args:
            uri: Address.
        """
        return self._engine.call("stat", self._engine.stat, uri)

    def read(self, uri: str) -> str:
        """Get content and revision.

        Args:
            uri: Address.
        """
        return self._engine.call("read", self._engine.read, uri)

    def update(self, uri: str, content: str, expected_revision: str) -> str:
        """Replace a document if its revision matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            expected_revision: Revision.
        """
        return self._engine.call("update", self._engine.change, uri, content, expected_revision)

    def create(self, uri: str, content: str) -> str:
        """Make a new document.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return self._engine.call("create", self._engine.change, uri, self._body(content), UNUSED, True)

    def delete(self, uri: str, expected_revision: str) -> str:
        """Remove a document if its revision matches.

        Args:
            uri: Address.
            expected_revision: Revision.
        """
        return self._engine.call("delete", self._engine.change, uri, UNUSED, expected_revision)

    def write(self, uri: str, content: str) -> str:
        """Replace a document unconditionally.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return self._engine.call("write", self._engine.change, uri, self._body(content))

    def _body(self, content: object) -> object:
        """What is stored of an unconditional write's content."""
        return self.dialect.split(content)[0] if self.dialect and self.dialect.token_in else content


ToolSet.standard_tools = tool_methods(SharedDocument)


def playing(engine: Engine) -> SharedDocument:
    """The seven tools on an engine that was set up by hand."""
    env = SharedDocument()
    env._playing = engine
    return env
