"""The seeded document that a task builds its episode on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..edits import Append, Edit, Increase
from ..options import Options
from ..state.leaves import Document, dotted, lookup
from ..text.formats import OBJECT, Text
from ..text.outline import outline
from ..text.syntaxes import GENERATED, JSON, Syntax
from .dialects.drawing import dialect_of
from .documents.fields import fields_of, spec_of
from .documents.fixed import DocumentSpec, draw_document
from .documents.intents import DRAWS, KINDS, describe, draw_intent, kinds_for
from .documents.open import draw_open_document
from .documents.rendering import SUFFIXES, render
from .episodes import Episode, instruction_for
from .families import SEEN, UNSEEN, WORDS, Field
from .own_files.document import OwnDocument
from .own_files.library import read_library
from .own_files.written_tasks import WrittenTask, after
from .rng import Rng
from .splits import split_of
from .vocabulary import draw_word

OWN_FAMILY = "the scenario's own"


class EpisodeBuilder:
    """A scenario's document extends `document`, which belongs to one split. So no test episode is one of training."""

    def __init__(self, tier: str, seed: int, options: Options, stream: str | None = None) -> None:
        """`stream` is the key of the random draws, by default `tier`."""
        self.tier, self.seed, self.options = tier, seed, options
        self.dice = Rng(f"{stream or tier} {seed} {options.size} {options.unseen}")
        self.kinds: Sequence[type[Edit]] = KINDS
        """The kinds of edit that the document has the fields for."""
        self.written: WrittenTask | None = None
        """A task on a user's file that is no drawn edit of a field."""
        self.syntax: Syntax | None = None
        """None for a JSON object."""
        self.text = ""
        if options.documents is None:
            name, self.spec = self._generated()
        else:
            name, self.spec = self._own(read_library(options).pick(seed))
        self._dialect = dialect_of(options, seed)
        self.uri = self._dialect.uri.replace("{name}", name)
        self.format = Text(self.syntax) if self.syntax else OBJECT
        self.document = self.format.parse(self.text) if self.syntax else self.spec.document

    def _own(self, own: OwnDocument) -> tuple[str, DocumentSpec]:
        spec, self.kinds, self.syntax, self.text = own.spec(self.options.size), own.kinds, own.syntax, own.text or ""
        if own.tasks:
            self.written = self.dice.pick(own.tasks)
        elif own.line_tasks and not (own.kinds and self.dice.chance(0.5)):
            self.written = self.dice.pick(own.line_tasks)(self.dice)
        if self.written and self.written.by_lines:
            self.syntax = own.syntax or JSON
            spec = _beside(self.written, self.syntax, spec if own.syntax else replace(spec, fields=[]))
        return own.name, spec

    def _generated(self) -> tuple[str, DocumentSpec]:
        """The document's name, and its fields. Those of a text are the names of its outline."""
        options, split = self.options, split_of(self.seed)
        if options.vocabulary == "open":
            stem = draw_word(self.dice, split)
            document = draw_open_document(self.dice, options.size, split, options.format)
            spec = spec_of(document, fields_of(document), options.size, "open vocabulary")
        else:
            family = self.dice.pick(UNSEEN if options.unseen else SEEN)
            stem = self.dice.pick(family.stems)
            spec = draw_document(self.dice, family, options.size, split)
        if options.format != "json":
            self.syntax = GENERATED[options.format]
            self.text = render(spec.document, options.format, stem, Rng(f"text {self.seed}"), split)
            spec = _in_outline(spec, outline(self.text, self.syntax).settings)
        if self.text or spec.family.lifelike:
            self.kinds = kinds_for(spec.fields)
        return stem + SUFFIXES[options.format], spec

    def fits(self, edit: Edit) -> bool:
        """Whether a user's text can take this edit, as its parser reads the result."""
        return (
            not (self.syntax and self.options.documents)
            or self.format.apply(self.text, self.format.on_document(edit)) != self.text
        )

    @property
    def even(self) -> bool:
        """A coin that the agent cannot see, and that splits any even run of seeds exactly in half."""
        return self.seed % 2 == 0

    def words(self, count: int) -> list[str]:
        """All different."""
        return self.dice.shuffled(WORDS)[:count]

    def intent(self) -> tuple[Edit, ...]:
        """One edit of any kind, as on T0 to T3."""
        return draw_intent(self.dice, self.spec, 1, self.kinds)

    def deltas(self, count: int) -> tuple[Edit, ...]:
        """An increase, an append or both. They commute with the rival's, so a rival may write at any time."""
        kinds = self.dice.shuffled((Increase, Append))[:count]
        return tuple(DRAWS[kind](self.dice, self.spec, self.spec.fields) for kind in kinds)

    def describe(self, intent: Sequence[Edit]) -> str:
        return describe(self.dice, tuple(intent), self.options)

    def episode(
        self,
        task: str,
        intent: Sequence[Edit],
        extra: Document | None = None,
        *,
        document: Document | None = None,
        **fields: Any,
    ) -> Episode:
        """`extra` is added to the drawn document, and `document` takes its place.

        `fields` are those of `Episode` from `schedule` on.
        """
        family, start = (self.spec.family.name, self.document) if document is None else (OWN_FAMILY, document)
        if self.options.style == "edit" and self.format is OBJECT:
            fields["text"] = self.text or json.dumps(start, indent=2, ensure_ascii=False) + "\n"
        return Episode(
            self.seed,
            self.tier,
            self.options,
            family,
            self.uri,
            start | (extra or {}),
            instruction_for(task, self.options, self._dialect),
            tuple(intent),
            format=self.format,
            **fields,
        )


def _beside(task: WrittenTask, syntax: Syntax, spec: DocumentSpec) -> DocumentSpec:
    """With the fields that the rival can write before or after a change of lines, which may move or rename any."""
    changes = [*task.changes, *filter(None, [task.their_change])]
    was, *results = (outline(text, syntax) for text in (changes[0].original, *map(after, changes)))
    if task.check or any(each.values.keys() != was.values.keys() for each in results):
        return replace(spec, fields=[])
    busy = [change.span.lines(change.original) for change in changes]

    def is_free(field: Field) -> bool:
        span, name = was.entries[field.path[0]].span, field.path[0]
        untouched = all(each.values[name] == was.values[name] for each in results)
        return untouched and not any(span.start < lines.stop and lines.start < span.stop for lines in busy)

    return replace(spec, fields=list(filter(is_free, spec.fields)))


def _in_outline(spec: DocumentSpec, values: Document) -> DocumentSpec:
    """With the fields that the outline of its text has, each under its one name there."""
    fields = [
        Field((name,), dotted((*field.path[:-1], field.synonym)), field.kind)
        for field in spec.fields
        if values.get(name := dotted(field.path)) == lookup(spec.document, field.path)
    ]
    return replace(spec, fields=fields, document=values)
