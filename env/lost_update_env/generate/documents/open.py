"""Documents of the open vocabulary: any names, nesting and kinds of value, as in the files of a real project."""

from typing import Any

from ...state.content import compact
from ...state.leaves import Document
from ..rng import Rng
from ..vocabulary import draw_word, styled
from .fixed import SCALES
from .lifelike import CHOICES, SENTENCES

LEAVES = {"small": (2, 4), "standard": (4, 20), "large": (90, 130)}
"""Besides the two numbers, the string and the list that every document has."""
MAX_CHARACTERS = 600
"""As compact JSON, so that five attempts on T2 fit into a context of 8,192 tokens."""
_STRINGS = (
    *(
        "{a}",
        "{a}",
        "{a}",
        "{a}-{b}",
        "{A} {B}",
        "{A}",
        "{a}_{b}",
        "{a}é{b}",
        "{n}.{m}.{k}",
        "^{n}.{m}.{k}",
        "v{n}.{k}.{m}",
    ),
    *(">={n}.{m}.{k}", "{a}>={n}.{k}", "{k}0m", "{n}{m}Mi", "{k}s", "{k} minutes", "/{a}/{b}", "./{a}", "{a}/**/*.{b}"),
    *("https://{a}.example.com/{b}", "{a}@example.org", "{a}.{b}.local", "{a}/{b}:{n}.{k}", "{a} --{b}", "@{a}/{b}"),
)


def draw_open_document(rng: Rng, size: str, split: str, format: str) -> Any:
    """An object, or in JSONC now and then an array of objects that are alike."""
    is_array = format == "jsonc" and size == "standard" and rng.chance(0.2)
    while True:
        drawing = _Drawing(rng, "small" if is_array else size, split, format)
        first = drawing.document()
        document = [first, *(drawing.like(first) for _ in range(rng.between(1, 2)))] if is_array else first
        if size == "large" or len(compact(document)) <= MAX_CHARACTERS:
            return document


class _Drawing:
    def __init__(self, rng: Rng, size: str, split: str, format: str) -> None:
        self._rng, self._size, self._split = rng, size, split
        own = ("sentence",) * 8 if format == "markdown" else ()
        self._style = rng.pick(("snake", "snake", "camel", "camel", "camel", "kebab", "upper", *own))
        self._dotted = format in ("json", "jsonc") and rng.chance(0.15)
        self._keys: list[str] = []

    def document(self) -> Document:
        rng = self._rng
        sections: list[Document] = [{}]
        self._fill(sections[0], rng.between(*LEAVES[self._size]), sections)
        for value in (self._integer(), self._integer(), self._string(rng.pick(_STRINGS)), self._strings()):
            section = rng.pick(sections)
            pairs = list(section.items())
            pairs.insert(rng.between(0, len(pairs)), (self._key(section), value))
            section.clear()
            section.update(pairs)
        return sections[0]

    def _fill(self, section: Document, leaves: int, sections: list[Document], depth: int = 0) -> Document:
        """`sections` collects the objects that lie in no array."""
        rng = self._rng
        while leaves > 0:
            inner = rng.between(1, min(leaves, 12)) if depth < 4 and rng.chance(0.4 - 0.3 * self._dotted) else 0
            key = self._key(section, short=inner > 0)
            if inner > 1 and rng.chance(0.22):
                count = rng.between(1, min(3, inner // 2))
                first = self._fill({}, inner // count, [], depth + rng.pick((1, 4)))
                section[key] = [first, *(self.like(first) for _ in range(count - 1))]
            elif inner:
                sections.append(child := section.setdefault(key, {}))
                self._fill(child, inner, sections, depth + 1)
                if inner < 4 and rng.chance(0.2):  # a twin, so that only the whole path tells two keys apart
                    section[self._key(section, short=True)] = self.like(child)
            else:
                section[key] = self._leaf()
            leaves -= inner or 1
        return section

    def like(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.like(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.like(item) for item in value]
        if type(value) is int:
            return value if self._rng.chance(0.2) else self._integer()
        return self._word() if isinstance(value, str) and not self._rng.chance(0.2) else value

    def _key(self, section: Document, short: bool = False) -> str:
        rng = self._rng
        while True:
            key = styled([self._word() for _ in range(rng.pick((1, 1, 2) if short else (1, 1, 2, 2, 3)))], self._style)
            if self._keys and rng.chance(0.15):
                key = rng.pick(self._keys)
            elif self._dotted:
                key = f"{rng.pick(self._keys).split('.')[0] if self._keys and rng.chance(0.6) else self._word()}.{key}"
            if key not in section:
                self._keys.append(key)
                return key

    def _leaf(self) -> Any:
        rng = self._rng
        match rng.pick(("integer",) * 5 + ("string",) * 6 + ("boolean",) * 3 + ("list", "list", "choice", "other")):
            case "integer":
                return self._integer()
            case "string":
                return self._string(rng.pick(_STRINGS))
            case "boolean":
                return rng.chance(0.5)
            case "list":
                return self._strings()
            case "choice":
                return rng.pick(rng.pick(CHOICES))
        return rng.pick((None, {}, rng.between(1, 99) / 10, self._sentence()))

    def _integer(self) -> int:
        top = SCALES[self._size].integer if self._size == "small" else self._rng.pick((9, 9, 99, 99, 999, 9999))
        number = self._rng.between(1, top)
        return number - number % 10 if number > 20 and self._rng.chance(0.3) else number

    def _strings(self) -> list[str]:
        shape = self._rng.pick(_STRINGS) if self._rng.chance(0.85) else None
        box = self._rng.pick(("", "", "", "[ ] "))
        items = (self._string(shape) if shape else box + self._sentence() for _ in range(self._rng.between(1, 4)))
        return list(dict.fromkeys(items))

    def _string(self, shape: str) -> str:
        a, b, between = self._word(), self._word(), self._rng.between
        return shape.format(a=a, b=b, A=a.title(), B=b.title(), n=between(1, 9), m=between(0, 9), k=between(1, 40))

    def _sentence(self) -> str:
        if self._rng.chance(0.3):
            return self._rng.pick(SENTENCES).format(self._word())
        return draw_prose(self._rng, self._split).rstrip(".")

    def _word(self) -> str:
        return draw_word(self._rng, self._split)


_PROSE = (
    *("The {} of each {} is kept here.", "Do not change the {} without a {}.", "See `{}` for the {} in use."),
    *("Set by the {} team, for every {}.", "How long a {} waits for its {}.", "TODO: move the {} to the {}."),
    *("Raise this when the {} is busy (see {}).", 'Use "{}" unless the {} needs more.', "Each {} gets one {} at most."),
    *("{} settings for the {}", "Only the {} reads this; the {} doesn't.", "Keep {} and {} in step!", "{} / {}"),
)


def draw_prose(rng: Rng, split: str) -> str:
    text = rng.pick(_PROSE).format(draw_word(rng, split), draw_word(rng, split))
    return text[0].upper() + text[1:]
