"""YAML, read from libyaml's events. Scalars have the types that PyYAML gives them, and an alias is not expanded."""

from collections.abc import Iterator
from typing import Any

from ..state.content import MAX_DEPTH
from .entries import NOWHERE, Entry, Reading, Span, by_name, child_name, in_brackets, key_mark, line_list

_STRING = "tag:yaml.org,2002:str"


def read_yaml(text: str) -> Reading:
    import yaml  # generated JSON needs only the standard library

    try:
        return _Reader(text, yaml.CSafeLoader(text), yaml).stream()
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it has a character that YAML does not allow") from None


class _Reader:
    def __init__(self, text: str, loader: Any, yaml: Any) -> None:
        self._text, self._loader, self._yaml = text, loader, yaml
        self._values: list[tuple[str, Any]] = []
        self._entries: list[Entry] = []
        self._anchors: set[str] = set()

    def stream(self) -> Reading:
        """Where there are several documents, a name starts with its own, as in `documents[1].spec`."""
        self._loader.get_event()
        documents = [self._document() for _ in self._until(self._yaml.StreamEndEvent)]
        if sum(values[0] != ("", ("null", "None")) for values, _ in documents) > 1:
            for number, (values, entries) in enumerate(documents):
                own = f"documents[{number}]"
                values[:] = [(child_name(own, name), value) for name, value in values]
                entries[:] = [each._replace(name=child_name(own, each.name)) for each in entries]
        pairs = (pair for values, _ in documents for pair in values)
        return Reading(by_name(pairs), [entry for _, entries in documents for entry in entries])

    def _document(self) -> tuple[list[tuple[str, Any]], list[Entry]]:
        self._values, self._entries, self._anchors = [], [], set()
        self._node(self._loader.get_event(), "", NOWHERE, 0)
        self._loader.get_event()
        return self._values, self._entries

    def _until(self, end: Any) -> Iterator[Any]:
        while type(event := self._loader.get_event()) is not end:
            yield event
        self._end = event.end_mark.index

    def _node(self, event: Any, name: str, key: Span, depth: int) -> None:
        kind, yaml = type(event), self._yaml
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise ValueError(f"line {event.start_mark.line + 1}: an alias has no anchor")
            self._values.append((name, ("alias", event.anchor)))
            return
        tag = None if kind is yaml.ScalarEvent and event.tag in yaml.CSafeLoader.yaml_constructors else event.tag
        if event.anchor or tag:
            self._anchors.add(event.anchor)
            self._values.append((f"{name}\n&", ("anchor and tag", f"{event.anchor} {tag}")))
        if kind is yaml.ScalarEvent:
            self._values.append((name, self._scalar(event)))
            if key != NOWHERE and _is_plain(event):
                self._entries.append(Entry(name, _span(event), key))
        elif kind is yaml.MappingStartEvent:
            self._mapping(name, depth)
        else:
            self._sequence(event, name, key, depth)

    def _scalar(self, event: Any) -> Any:
        tag = event.tag or self._loader.resolve(self._yaml.ScalarNode, event.value, event.implicit)
        if tag == _STRING or not (construct := self._loader.yaml_constructors.get(tag)):
            return event.value if tag == _STRING else (tag, event.value)
        try:
            value = construct(self._loader, self._yaml.ScalarNode(tag, event.value))
        except (ValueError, LookupError, AttributeError):
            raise ValueError(f"line {event.start_mark.line + 1}: this is no {tag.rpartition(':')[2]}") from None
        return value if type(value) in (int, bool) else (tag.rpartition(":")[2], str(value))

    def _mapping(self, name: str, depth: int) -> None:
        """A key goes by its text, so that a workflow's `on` is not called `True`."""
        keys: set[str] = set()
        for key in self._until(self._yaml.MappingEndEvent):
            if type(key) is self._yaml.ScalarEvent:
                if key.value in keys and key.value != "<<":
                    raise ValueError(f"line {key.start_mark.line + 1}: a key is a duplicate")
                self._anchors.add(key.anchor)
                own, quote = key.value, bool(key.style)
                place = Span(key.start_mark.index + quote, key.end_mark.index - quote) if _is_plain(key) else NOWHERE
            else:  # an alias or a collection, which no instruction can name
                own, place = f"\n{len(keys)}", NOWHERE
                self._node(key, child_name(name, f"{own} key"), NOWHERE, depth + 1)
            keys.add(own)
            self._values += key_mark(name, own)
            self._node(self._loader.get_event(), child_name(name, own), place, depth + 1)
        if not keys:
            self._values.append((name, ("dict", "{}")))

    def _sequence(self, start: Any, name: str, key: Span, depth: int) -> None:
        first, events = len(self._values), []
        for number, event in enumerate(self._until(self._yaml.SequenceEndEvent)):
            self._node(event, child_name(name, number), NOWHERE, depth + 1)
            events.append(event)
        items = [value for _, value in self._values[first:]]
        if len(items) == len(events) and all(
            type(event) is self._yaml.ScalarEvent and type(item) is str
            for event, item in zip(events, items, strict=True)
        ):
            name, spans = name or "the list", list(map(_span, events))
            self._values[first:] = [(name, items)]
            if start.flow_style:
                self._entries.append(in_brackets(self._text, name, Span(start.start_mark.index, self._end), key, spans))
            elif all(map(_is_plain, events)):
                self._entries.append(line_list(self._text, name, spans))


def _span(event: Any) -> Span:
    return Span(event.start_mark.index, event.end_mark.index)


def _is_plain(scalar: Any) -> bool:
    """Whether its span holds its value and nothing else, on one line."""
    return not (scalar.anchor or scalar.tag) and scalar.start_mark.line == scalar.end_mark.line
