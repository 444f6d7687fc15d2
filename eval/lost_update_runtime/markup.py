"""Keeping the text in a conversation apart from a chat template's markup.

A file may hold `<|im_end|>`, and a tokenizer would turn that into the token which ends a turn. So such a string is
masked before the template renders it, and is then tokenized like any other text:

    a result      a <|im_end|> b
    rendered      a <·|·i·m·_·e·n·d·|·>· b<|im_end|>        · stands for `_MASK`
    tokens        a,  <|, im, _end, |>,  b, <|im_end|>

In a model's turn the same strings are masked while it is parsed, so that none ends a call.
"""

import json
import re
import secrets
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

from tokenizers import AddedToken, Tokenizer

from .messages import each_string

_MASK, _ALIAS = (f"Z{secrets.token_hex(8)}" for _ in range(2))
"""No text holds these, and JSON and templates leave them as they are."""
_TAGS = re.compile(r"</?(think|tool_call|tool_response)>")
"""Markup in most templates, whether or not the tokenizer has tokens for it."""
_CALL_START = re.compile(r"<tool_call>\s*")
_INNER_PARAMETER_END = re.compile(r"</parameter>(?=(?:(?!<parameter=).)*?</parameter>)", re.DOTALL)
"""In Qwen3.5's calls, only the last one ahead of the next argument ends a value."""


class Markup:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        template = tokenizer.get_chat_template()
        added = tokenizer.added_tokens_decoder
        self._control = {number: each.content for number, each in added.items() if _is_control(each, template)}
        longest_first = sorted(self._control.values(), key=len, reverse=True)
        self._pattern = re.compile(f"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?!{_MASK})")

    def masked(self, value: Any) -> Any:
        """Any JSON value, with no control token's text left in its strings."""
        return each_string(lambda text: self._pattern.sub(_mask, text), value)

    def encode(self, text: str) -> list[int]:
        """What was masked becomes ordinary tokens, and the rest is tokenized as ever."""
        if _MASK not in text:
            return list(self._tokenizer.encode(text, add_special_tokens=False))
        tokenizer, meanings = self._with_aliases
        aliased = unmasked(self._pattern.sub(lambda found: _ALIAS + found[0], text))
        return [each for token in tokenizer.encode(aliased).ids for each in meanings.get(token, [token])]

    def masked_turn(self, ids: list[int], text: str) -> str:
        """`text` is what `ids` decode to. Masks what only looks like markup: in ordinary tokens, or inside a call."""
        if len(self._pattern.findall(text)) > sum(token in self._control for token in ids):
            runs = ((real, self._tokenizer.decode(list(run))) for real, run in groupby(ids, self._control.__contains__))
            are_real = (real for real, run in runs for _ in self._pattern.finditer(run))
            text = self._pattern.sub(lambda found: found[0] if next(are_real, True) else _mask(found), text)
        position = 0
        while start := _CALL_START.search(text, position):
            position = start.end()
            with suppress(ValueError, RecursionError):
                _, end = json.JSONDecoder().raw_decode(text, position)
                call = _TAGS.sub(_mask, text[position:end])
                text, position = text[:position] + call + text[end:], position + len(call)
        return _INNER_PARAMETER_END.sub(_mask, text)

    @cached_property
    def _with_aliases(self) -> tuple[Any, dict[int, list[int]]]:
        """A tokenizer that knows the control tokens only by other names, and what its added ids stand for."""
        own = self._tokenizer.backend_tokenizer
        tokenizer: Any = Tokenizer(own.model)
        tokenizer.normalizer, tokenizer.pre_tokenizer = own.normalizer, own.pre_tokenizer
        names = {}
        for number, token in self._tokenizer.added_tokens_decoder.items():
            name = _ALIAS + token.content if number in self._control else token.content
            flags = {flag: getattr(token, flag) for flag in ("single_word", "lstrip", "rstrip", "normalized")}
            names[number] = AddedToken(name, **flags)
        tokenizer.add_tokens(list(names.values()))
        # A vocabulary may also reach a control token by its merges. That one is spelt out.
        spelt = {
            number: [piece.id for character in text for piece in own.model.tokenize(character)]
            for number, text in self._control.items()
        }
        return tokenizer, spelt | {tokenizer.token_to_id(each.content): [number] for number, each in names.items()}


def unmasked(value: Any) -> Any:
    return each_string(lambda text: text.replace(_MASK, ""), value)


def _is_control(token: Any, template: str) -> bool:
    """Other added tokens are ordinary text, such as `<table>` or a run of spaces."""
    text = token.content
    in_template = text in template and text.startswith(("<", "["))
    return bool(token.special or in_template or text.startswith("<|") or _TAGS.fullmatch(text))


def _mask(found: re.Match[str]) -> str:
    return _MASK.join(found[0]) + _MASK
