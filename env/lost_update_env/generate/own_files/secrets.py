"""Masking the secrets in a user's text, before a model, a server or a result file sees it.

detect-secrets supplies the forms of known keys, the words that name a secret, and the limits of entropy. Nothing is
sent anywhere to verify a find.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from ...text.entries import QUOTED, Span, lines_of
from ...text.outline import Outline, outline, spliced
from ...text.syntaxes import PLAIN, Syntax
from ..documents.lifelike import MASK

MOST_SECRETS = 200
_MORE_WORDS = (
    "(api|auth|access)?token|passphrase|passcode|requirepass|authorization|credential",
    "(access|secret|signing|encryption|license|master|app|ssh|session)_?key(_id)?",
)
_WEAK_WORDS = re.compile(r"(^|_)(pass|pw|auth|cookie|dsn|salt)$")
"""These name a secret only where the value looks like one, or the key is a variable's."""
_ABOUT_A_SECRET = re.compile(
    r"_(file|path|dir|url|uri|endpoint|name|names|id|ids|ref|env|var|type|kind|field|header|prefix|suffix|pattern|regex|"
    r"length|len|size|count|limit|min|max|ttl|timeout|expiry|expires|lifetime|seconds|minutes|days|enabled|required|"
    r"provider|backend|method|mode|policy|store|manager|helper|class|label|prompt|message|error|reset|usage|budget)s?(_|$)"
)
"""After a secret's word, these make a key about the secret, as in `password_file`."""
_NO_SECRET = re.compile(
    rf"(?i:|true|false|yes|no|on|off|null|none|nil|read|write|inherit|required|optional|\d{{1,3}}|0+|[*x.]+)|{MASK}|"
    r"\$\{.*\}|\$\(.*\)|\$[A-Z_]+|\{\{.*\}\}|<.*>|%\(\w+\)s|[|>\[{(][-+]?|[~^<>=v]*\d{1,3}(\.\d{1,3}){1,2}"
)
_KEY, _STRING = r"(?<![\w.-])(?P<key>[\w.-]{2,80}+)", rf"{QUOTED}|`[^`\n]++`"
_ASSIGNMENTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"^(?:export )?{_KEY}=(?P<value>[^\s\"'#$`][^\s;&|]*+(?: [^\s#;&|\\]++)++)$",
        rf"""{_KEY}["'\]*`]*+(?:: \w++(?= =)| (?:for|of|to|on) [\w .-]{{1,40}}+(?=:))?"""
        rf"(?:[ \t]*+(?::=|:-|=>|[:=](?!=))\**+| is(?= \S{{0,80}}\d))[ \t]*+"
        rf"""(?=(?:Bearer |Basic |[bfru](?=["']))?(?:""(?=")|\'\'(?=\'))?(?P<value>{_STRING}|[^\s"']{{1,500}}+))""",
        rf"(?:(?<!\S)--|#define |^ENV )(?P<key>[\w-]++) ++(?=(?P<value>{QUOTED}|[^\s\"'-]\S*+))",
        # A default, or the next of a command's arguments.
        rf"""(?<![\w-])(?P<key>[A-Z][A-Z_\d]++|--[\w-]++)["'\])]*+\s*+(?:,|\|\||\?\?|or)\s*+(?=(?P<value>{_STRING}))""",
        r"<(?P<key>[\w.-]++)>(?P<value>[^<\n]++)</",
        rf'variable "(?P<key>[\w-]++)" \{{[^}}]{{0,300}}?default *= *(?P<value>{QUOTED})',
    )
]
_HEADERS = re.compile(
    r"\bBearer ([\w.~+/=-]{12,}+)|://[^\s:/@]*+:(?!\d++/)([^\s\"']{1,200})@|://([\w-]{16,}+)@|"
    r"\bmysql\w* [^\n]{0,200}?(?<= )-p([^\s\"']++)|"
    r"\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) [\"']?[^\s:]++:([^\s\"']++)"
)
_COMPOSE_REFERENCE = re.compile(r"(^|\.)secrets\.[^.]+\.(file|name|environment)$|services\.[^.]+\.secrets$")
_TO_THE_END_OF_A_KEY = re.compile(r"[^\s\"'=:].*?[\w.+/=-]*+(?<![\s\"'])")
_TOKEN = re.compile(r"(?<![\w@+/-])[A-Za-z0-9+/_-]{24,}+=*")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")


class Masked(NamedTuple):
    text: str
    secrets: frozenset[str]


class Unmaskable(ValueError):
    """The text holds a secret that cannot be cut out of it."""


class _Detector:
    def __init__(self) -> None:
        from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
        from detect_secrets.plugins.keyword import DENYLIST

        kinds: dict[str, Any] = get_mapping_from_secret_type_to_class()
        plugins: dict[str, Any] = {kind.__name__: kind() for kind in kinds.values()}
        del plugins["IPPublicDetector"]
        self.private_keys = [*plugins.pop("PrivateKeyDetector").denylist, re.compile("BEGIN ENCRYPTED PRIVATE KEY")]
        self.forms = [form for plugin in plugins.values() for form in getattr(plugin, "denylist", ())]
        self._hexadecimal, self._base64 = plugins["HexHighEntropyString"], plugins["Base64HighEntropyString"]
        words = "|".join((*DENYLIST, *_MORE_WORDS))
        self.named = re.compile(rf"((^|_)({words})|password|secret)s?\d*(?=_|$)")

    def is_random(self, token: str) -> bool:
        plugin = self._hexadecimal if re.fullmatch("[0-9a-fA-F]{32,}", token) else self._base64
        return bool(re.search(r"\d", token) and plugin.calculate_shannon_entropy(token) > plugin.entropy_limit)


_detector = cache(_Detector)


def masked(text: str, syntax: Syntax = PLAIN) -> Masked:
    """Raises `Unmaskable`."""
    if any(form.search(text) for form in _detector().private_keys):
        raise Unmaskable("it holds a private key")
    secrets: set[str] = set()
    before = outline(text, syntax)
    named = set(_named_secrets(before))
    text = _blanked(text, _spans_of(text, before, set(islice(named, MOST_SECRETS + 1))), secrets)
    text = _blanked(text, chain(_in_columns(text, syntax), _in_lines(text, syntax)), secrets)
    if max(len(named), len(secrets)) > MOST_SECRETS:
        raise Unmaskable(f"it holds over {MOST_SECRETS} secrets, or strings that look like them")
    text = without(text, {each for each in secrets if len(each) >= 8 and not each.isalpha()})
    after = outline(text, syntax)
    if (after.error and not before.error) or named & set(_named_secrets(after)):
        raise Unmaskable("it holds a secret that cannot be masked")
    return Masked(text, frozenset(secrets))


def without(text: str, secrets: set[str] | frozenset[str]) -> str:
    for secret in sorted(secrets, key=lambda each: (-len(each), each)):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", _mask_for(secret), text)
    return text


def _mask_for(secret: str) -> str:
    """A number stays a number, so that the file still parses."""
    return "0" if secret.isdecimal() else MASK


def _blanked(text: str, spans: Iterable[Span], secrets: set[str]) -> str:
    changes: list[tuple[Span, str]] = []
    for span in sorted(spans, key=lambda each: (each.start, -each.stop)):
        span = Span(span.start + 1, span.stop - 1) if re.fullmatch(_STRING, span.of(text)) else span
        if not _NO_SECRET.fullmatch(secret := span.of(text)) and not (changes and span.start < changes[-1][0].stop):
            secrets.add(secret)
            changes.append((span, _mask_for(secret)))
    return spliced(text, changes)


def _is_secret(key: str, value: str) -> bool:
    is_nested = value and "." in key[:-4] and not key.lower().endswith("key")
    name = _WORD_BREAK.sub("_", key.rpartition(".")[2] if is_nested else key).lower().strip("_")
    if name.endswith("tokens") and value.isdecimal():  # a count, as in max_tokens
        return False
    if _WEAK_WORDS.search(name) and (key.isupper() or re.fullmatch(r"\S*\d\S*|\S{16,}", value) or "pass" in name):
        return True
    looks_like_a_key = len(value) >= 12 and re.fullmatch(r"[\w+/=-]*\d[\w+/=-]*", value.strip("\"'"))
    word = _detector().named.search(name)
    rest = name[word.end() :] if word else ""
    # Further words may say whose secret it is, or make the key a setting. A setting's value is a number or a word.
    named = word and (
        not rest or (not _ABOUT_A_SECRET.search(rest) and (key.isupper() or re.search(r"\D\d|\d\D", value)))
    )
    return bool(named or (looks_like_a_key and f"_{name}".endswith("_key")))


def _named_secrets(found: Outline) -> Iterator[str]:
    """The names of the values under a secret's key, or beside one as in `{name: DB_PASSWORD, value: ...}`."""
    for whole, value in found.values.items():
        name = whole.partition("\n")[0]
        texts = [each for each in _texts(value) if not _NO_SECRET.fullmatch(each)] if name else []
        refers = _COMPOSE_REFERENCE.search(name)
        if not texts or refers or whole.endswith("\n&") or (isinstance(value, tuple) and value[0] == "key in"):
            continue
        keys = [re.sub(r"\[\d+\]$|\.value$", "", name)]
        if name.endswith(".value"):
            keys += [str(found.values.get(name.removesuffix("value") + each, "")) for each in ("name", "key")]
        inside = re.match(r"(.*?)\b(?:data|stringData)\.", name)
        if (
            any(_is_secret(key, texts[0]) for key in keys)
            or re.search(r"(?i)(^|\.)(secrets|passwords|credentials|tokens|api_?keys)\.", name)
            or (inside and found.values.get(f"{inside[1]}kind") == "Secret")
        ):
            yield whole


def _texts(value: Any) -> list[str]:
    """The lines of a value."""
    if isinstance(value, tuple):
        value = "" if value[0] in ("alias", "dict", "no value") else value[1]
    return [line.strip() for each in (value if isinstance(value, list) else [value]) for line in str(each).split("\n")]


def _spans_of(text: str, found: Outline, names: set[str]) -> Iterator[Span]:
    for name in names:
        if entry := found.entries.get(name):
            yield from entry.items if entry.separator else [entry.span]
            continue
        for line in filter(None, _texts(found.values[name])):
            words = r"\s+".join(map(re.escape, line.split()))
            yield from (Span(*each.span()) for each in re.finditer(rf"(?<![\w-]){words}(?![\w:-])", text))


def _in_columns(text: str, syntax: Syntax) -> Iterator[Span]:
    """The cells under a heading such as `Password`."""
    delimiter = {"csv": ",", "tsv": "\t", "markdown": "|"}.get(syntax.name)
    cell, secret = re.compile(rf'(?:^|[{delimiter}]) *+("(?:[^"]|"")*+"|[^{delimiter}]*+)'), None
    for start, line in lines_of(text) if delimiter else ():
        cells = [
            Span(start + each.start(1), start + each.start(1) + len(each[1].rstrip())) for each in cell.finditer(line)
        ]
        if syntax.prose and len(cells) < 2:
            secret = None
        elif secret is None:
            secret = [place for place, each in enumerate(cells) if _is_secret(each.of(text)[:80], "")]
        else:
            yield from (cells[place] for place in secret if place < len(cells) and cells[place].of(text).strip(":-"))


def _in_lines(text: str, syntax: Syntax) -> Iterator[Span]:
    """What shows without a parser, also in comments and prose."""
    for found in (each for pattern in _ASSIGNMENTS for each in pattern.finditer(text)):
        value, (start, stop) = found["value"], found.span("value")
        if _is_secret(found["key"], value) and not value.startswith(("${", "$(", "{{", "[")):
            ahead = text[max(0, start - 300) : start].rpartition("\n")[2]
            if value[0] in "*&!" and syntax.name == "yaml" and syntax.uncommented(ahead) == ahead:
                continue  # an alias, an anchor or a tag
            if re.fullmatch(_STRING, value):
                yield Span(start, stop)
            elif not syntax.code or syntax.uncommented(ahead) != ahead:
                yield Span(start, start + len(value.rstrip(",;)]}`")))
    for found in (each for form in (_HEADERS, *_detector().forms) for each in form.finditer(text)):
        # A form's group is the secret, unless it is only the prefix by which one is known.
        is_inner = found.lastindex and found.start(found.lastindex) > found.start() + 6
        start, stop = found.span(found.lastindex if found.lastindex and (is_inner or found.re is _HEADERS) else 0)
        if secret := _TO_THE_END_OF_A_KEY.match(text, start + (text[start] in ' \t\n"=:')):
            yield Span(secret.start(), max(secret.end(), stop - (text[stop - 1] in ' \t\n"')))
    yield from (Span(*each.span()) for each in _TOKEN.finditer(text) if _detector().is_random(each[0]))
