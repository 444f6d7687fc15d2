"""The dialect of an episode, which the random ones draw from its seed."""

from functools import lru_cache
from typing import Any

from ...dialects.dialect import Dialect
from ...dialects.parsing import parse_dialect
from ...dialects.shipped import RANDOM, SHAPED
from ...options import Options
from ..splits import VARIANTS, split_of
from ..vocabulary import LETTER_STYLES, draw_word, styled
from .naming import Naming
from .shapes import Shaping
from .words import ARGUMENTS, CONFLICTS, OTHER_TOOLS, PHRASES, TOOLS, URIS, WORDS


def dialect_of(options: Options, seed: int, token_in_body: bool = False) -> Dialect:
    """`token_in_body` says whether the task can take that. A dialect is otherwise the same either way."""
    if options.dialect in SHAPED:
        return _shaped(seed % VARIANTS, split_of(seed), options.style, options.hints)
    if options.dialect in RANDOM:
        in_body = token_in_body and (options.style, options.format, options.documents) == ("replace", "json", None)
        return _drawn(seed % VARIANTS, split_of(seed), options.style, options.hints, in_body)
    if (dialect := options.fixed_dialect) is None:
        raise ValueError(f"the dialect file {options.dialect} has not been read: play it through make_env")
    return dialect


@lru_cache(maxsize=2048)
def _drawn(number: int, split: str, style: str, hints: str, in_body: bool) -> Dialect:
    return parse_dialect(_Drawing(number, split, style, hints).definition(in_body))


@lru_cache(maxsize=2048)
def _shaped(number: int, split: str, style: str, hints: str) -> Dialect:
    return parse_dialect(Shaping(number + VARIANTS, split, style, hints).definition())


class _Drawing(Naming):
    def __init__(self, number: int, split: str, style: str, hints: str) -> None:
        super().__init__(number, split, style, hints)
        # Real stores often differ from ours in a few names only. A held-out dialect keeps none.
        self._renaming = self._rng.pick((0.15, 0.6, 1, 1)) if split == "train" else 1
        # Many arbitrary names in training, or a model learns the verbs by heart and never reads a description.
        self._arbitrary_verbs = self._rng.pick((0.12, 0.35, 0.7)) if split == "train" else 0.12

    def definition(self, in_body: bool) -> dict[str, Any]:
        rng = self._rng
        token = self._name([*self._sometimes(WORDS["token prefix"], 0.35), self._token])
        results = {"revision": token} if self._split != "train" or rng.chance(0.85) else {}
        arguments = {name: self._argument(name) for name in ARGUMENTS if self._renames()}
        expected = token if rng.chance(0.3) else self._token_argument()
        arguments["expected_revision"] = {"name": expected, "description": self._text(PHRASES["token argument"])}
        if self._renames():
            same = "content" in arguments and rng.chance(0.6)
            results["content"] = (arguments["content"] if same else self._argument("content"))["name"]
        data = {"style": self._style, "tools": self._tools(arguments), "results": results, **self._conflict()}
        if rng.chance(0.45):
            results["current_revision"] = self._name([self._pick(WORDS["current"]), self._token])
        if self._renames():
            data["token"] = rng.pick(("number", "hash", "quoted", "short"))
        if self._renames():
            data["uri"] = self._pick(URIS).format(word=draw_word(rng, self._split), number=rng.between(2, 999))
        if self._renames():
            hint = self._text(PHRASES["hint"])
            data["system_prompt"] = self._text(PHRASES["role"]) + (f" {hint}" if self._hints == "full" else "")
        data["other_tools"] = dict(self._other_tool() for _ in range(rng.pick((0, 0, 0, 1, 1, 2))))
        if in_body and data.get("token") != "number" and rng.chance(0.12):
            data["token_in"] = self._name([self._word(WORDS["holder"], 0.3)])
            update = data["tools"]["update"]
            update["description"] = None
            update["arguments"].pop("expected_revision")
            update["arguments"].get("content", {}).pop("description", None)
        return data

    def _tools(self, arguments: dict[str, Any]) -> dict[str, Any]:
        tools: dict[str, Any] = {}
        for tool, (verbs, descriptions, own) in TOOLS.items():
            tools[tool] = {"arguments": {name: dict(arguments[name]) for name in own if name in arguments}}
            if self._renames():
                noun = [self._noun] if tool not in ("submit", "decline") and self._rng.chance(0.7) else []
                verb = self._word(verbs, self._arbitrary_verbs)
                words = [*noun, verb] if self._rng.chance(0.12) else [verb, *noun]
                more = f" {self._text(PHRASES['more'])}" if self._rng.chance(0.1) else ""
                unhinted = PHRASES["unhinted write"] if tool == "write" and self._hints == "none" else descriptions
                tokenless = PHRASES["tokenless read"] if tool == "read" and self._style == "edit" else unhinted
                tools[tool] |= {
                    "name": self._name(words, self._tool_letters),
                    "description": self._text(tokenless) + more,
                }
            if tool in ("stat", "create", "delete") and self._rng.chance(0.4 + 0.4 * self._renaming):
                tools[tool] = None
        del tools["update" if self._style == "edit" else "edit"]
        return tools

    def _conflict(self) -> dict[str, Any]:
        rng = self._rng
        if self._split == "train" and rng.chance(0.15):
            return {}
        if rng.chance(0.2):  # the call itself went well, and a flag says that nothing was written
            flag = self._name([self._word(WORDS["applied"], 0.3)])
            return {"conflict": {"ok": True, flag: False}, "success": {flag: True}}
        words = self._text(CONFLICTS[self._style]).split()
        cause = styled(words, rng.pick(("sentence", "sentence", *LETTER_STYLES)))
        code = {
            rng.pick(("status", "code")): rng.pick((409, 412, 409, 428, rng.between(1, 99), -rng.between(1000, 31999)))
        }
        parts: list[dict[str, Any]] = [
            {rng.pick(("error", "error", "message", "reason", "detail")): cause},
            code if rng.chance(0.7) else {},
        ]
        first, second = rng.shuffled(parts)
        return {"conflict": first | second}

    def _other_tool(self) -> tuple[str, dict[str, Any]]:
        name, description, *argument = self._text(OTHER_TOOLS).split("|")
        arguments = {argument[0]: {"description": argument[1]}} if argument else {}
        return self._name(name.split("_"), self._tool_letters), {"description": description, "arguments": arguments}

    def _renames(self) -> bool:
        return self._rng.chance(self._renaming)
