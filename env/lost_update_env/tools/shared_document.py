"""The default tool set: seven tools on one document."""

from ..core.engine import UNUSED, Engine
from .tool_set import SYSTEM_PROMPT, ToolSet
from .wording import tool_names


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
        return content


ToolSet.standard_tools = frozenset(getattr(SharedDocument, name) for name in tool_names(SharedDocument))


def playing(engine: Engine) -> SharedDocument:
    """The seven tools on an engine that was set up by hand."""
    env = SharedDocument()
    env._playing = engine
    return env
