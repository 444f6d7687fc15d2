"""The default tools in each dialect, and without hints."""

from functools import cache

from .. import dialects
from ..options import Options
from .shared_document import SharedDocument


class Http(SharedDocument):
    dialect, variant = dialects.HTTP, ("http", "full")

    def update(self, uri: str, content: str, if_match: str) -> str:
        """Replace a document if its etag matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            if_match: Etag.
        """
        return super().update(uri, content, if_match)

    def delete(self, uri: str, if_match: str) -> str:
        """Remove a document if its etag matches.

        Args:
            uri: Address.
            if_match: Etag.
        """
        return super().delete(uri, if_match)


class Etcd(SharedDocument):
    dialect, variant = dialects.ETCD, ("etcd", "full")

    def update(self, uri: str, content: str, mod_revision: str) -> str:
        """Replace a document if its mod_revision matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            mod_revision: Revision.
        """
        return super().update(uri, content, mod_revision)

    def delete(self, uri: str, mod_revision: str) -> str:
        """Remove a document if its mod_revision matches.

        Args:
            uri: Address.
            mod_revision: Revision.
        """
        return super().delete(uri, mod_revision)


class Mcp(SharedDocument):
    dialect, variant = dialects.MCP, ("mcp", "full")

    def update(self, uri: str, content: str, ifMatch: str) -> str:
        """Replace a document if its revision matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            ifMatch: Revision.
        """
        return super().update(uri, content, ifMatch)

    def delete(self, uri: str, ifMatch: str) -> str:
        """Remove a document if its revision matches.

        Args:
            uri: Address.
            ifMatch: Revision.
        """
        return super().delete(uri, ifMatch)


class Kubernetes(SharedDocument):
    dialect, variant = dialects.KUBERNETES, ("kubernetes", "full")

    def update(self, uri: str, content: str) -> str:  # type: ignore[override]
        """Replace a document if its metadata.resourceVersion matches.

        Args:
            uri: Address.
            content: Whole JSON text, with metadata.resourceVersion.
        """
        return self._engine.call("update", self._engine.change, uri, *dialects.KUBERNETES.split(content))

    def delete(self, uri: str, resourceVersion: str) -> str:
        """Remove a document if its resourceVersion matches.

        Args:
            uri: Address.
            resourceVersion: Revision.
        """
        return super().delete(uri, resourceVersion)

    def _body(self, content: object) -> object:
        return dialects.KUBERNETES.split(content)[0]


class Unhinted(SharedDocument):
    system_prompt = "You edit JSON documents with tools."

    def write(self, uri: str, content: str) -> str:
        """Replace a document.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return super().write(uri, content)


_BY_DIALECT = {"default": SharedDocument, "http": Http, "kubernetes": Kubernetes, "etcd": Etcd, "mcp": Mcp}


def variant_for(options: Options) -> type[SharedDocument]:
    return _BY_DIALECT[options.dialect] if options.hints == "full" else _unhinted(options.dialect)


@cache
def _unhinted(dialect: str) -> type[SharedDocument]:
    hinted = _BY_DIALECT[dialect]
    return type(f"Unhinted{hinted.__name__}", (Unhinted, hinted), {"variant": (dialect, "none")})
