"""Random dialects with an `api`, which vary in the shape of their calls and results as well as in their words."""

from collections.abc import Sequence
from typing import Any

from ..vocabulary import draw_word
from .naming import Naming
from .words import ARGUMENTS, CONFLICTS, OTHER_TOOLS, PHRASES, SHAPES, TOOLS, URIS, WORDS

Field = tuple[str, dict[str, Any], Any, bool]
"""An argument's name, its schema, its template, and whether it is required."""
Entry = tuple[str, list[Field], dict[str, Any]]
"""An action, its arguments, and the rest of its entry under `does`."""
_OBVIOUS = {word.replace("_", gap) for words, _ in ARGUMENTS.values() for word in words.training for gap in ("_", "")}
"""The names of arguments that a tool's author may leave without a description."""


class Shaping(Naming):
    """Few names are arbitrary words here, so that most of these read like tools that someone wrote."""

    arbitrary = 0.3

    def definition(self) -> dict[str, Any]:
        rng, self._about = self._rng, ""
        self._is_terse, self._is_wordy = rng.chance(0.2), rng.chance(0.25)
        self._is_json = rng.chance(0.35 if self._style == "edit" else 0.7)
        self._address, self._content = self._where(), self._plain("content", "$content")
        self._shown_token = self._name([*self._sometimes(WORDS["token prefix"], 0.35), self._token])
        self._form = rng.pick(("counter", "number", "hash", "hash", "quoted", "short", "counted-hash"))
        self._role = "$number" if self._form in ("counter", "number") and rng.chance(0.8) else "$token"
        self._extras = self._maybe(0.3, "filler", "string", "$any", required=rng.chance(0.7))
        self._extras += self._maybe(0.25, "ignored", "boolean", None)
        kinds = self._editing() if self._style == "edit" else self._replacing()
        api = self._one_tool(kinds) if rng.chance(0.12) else dict(self._tool(*each) for each in kinds.items())
        if rng.chance(0.2):
            api.update([self._tool("submit", [("submit", [], {})])])
        api.update(self._useless() for _ in range(rng.pick((0, 0, 1, 1, 2))))
        hint = f" {self._text(PHRASES['hint'])}" if self._hints == "full" else ""
        error = {self._pick(SHAPES["error key"]): {"code": "$status", "message": "$message"}}
        return {
            "system_prompt": self._text(PHRASES["role"]) + hint,
            "about": self._about or None,
            "uri": self._pick(URIS).format(word=draw_word(rng, self._split), number=rng.between(2, 999)),
            "token": self._form,
            "error": error if self._is_json else rng.pick(("Error: $message", "$status: $message", "Failed. $message")),
            "api": api,
        }

    def _plain(self, kind: str, role: str) -> Field:
        argument = self._argument(kind)
        is_obvious = self._is_terse and argument["name"].lower() in _OBVIOUS
        described = {} if is_obvious else {"description": argument["description"]}
        return argument["name"], {"type": "string"} | described, role, True

    def _field(self, table: str, kind: str, template: Any, required: bool = False) -> Field:
        name, description = self._text(SHAPES[table]).split("|")
        return self._name(name.split("_")), {"type": kind, "description": description}, template, required

    def _maybe(self, chance: float, table: str, kind: str, template: Any, required: bool = False) -> list[Field]:
        return [self._field(table, kind, template, required)] if self._rng.chance(chance) else []

    def _nested(self, table: str, fields: list[Field], required: bool = True, as_list: bool = False) -> Field:
        schema, template = _schema(fields), _template(fields)
        name = self._name(self._text(SHAPES[table]).split("_"))
        if as_list:
            return name, {"type": "array", "items": schema}, [template], True
        return name, schema, template, required

    def _where(self) -> list[Field]:
        fields = [
            self._field("scope", "string", draw_word(self._rng, self._split), True)
            for _ in range(self._rng.pick((0, 0, 0, 1, 1, 2)))
        ]
        if fields:
            scopes = " and ".join(f"{name} {value}" for name, _, value, _ in fields)
            self._about = f"{self._pick(SHAPES['about'])} {scopes}."
        fields.append(self._plain("uri", "$address"))
        return [self._nested("place", fields)] if len(fields) > 1 and self._rng.chance(0.25) else fields

    def _replacing(self) -> dict[str, list[Entry]]:
        rng, base = self._rng, [*self._address, self._content, *self._extras]
        if rng.chance(0.08):
            guarded = {"needs": "fresh_read", "result": self._done(False), "conflict": self._conflict(False)}
            return {"read": [self._read(False)], "write": [("write", base, guarded)]}
        is_next = self._role == "$number" and self._form == "counter" and rng.chance(0.4)
        description = self._text(SHAPES["next token"] if is_next else PHRASES["token argument"])
        schema = {"type": "integer" if self._role == "$number" else "string", "description": description}
        name = self._shown_token if rng.chance(0.35) else self._token_argument()
        required = is_next or rng.chance(0.55)
        token: Field = (name, schema, "$number+1" if is_next else self._role, required)
        if rng.chance(0.25):
            token = self._nested("options", [(*token[:3], True)], required)
        done = {"result": self._done(rng.chance(0.7))}
        update: list[Entry] = [("write", [*base, token], done | {"conflict": self._conflict(rng.chance(0.4))})]
        if not required:
            update.append((rng.pick(("write", "write", "create")), base, done))
        sibling = {"write": [("write", base, done)]} if required and rng.chance(0.6) else {}
        return {"read": [self._read(True)], "update": update} | sibling

    def _editing(self) -> dict[str, list[Entry]]:
        rng = self._rng
        rest = {"result": rng.pick((self._done(False), self._done(False), "$diff")), "conflict": self._conflict(False)}
        pair = [
            self._plain("old_text", "$old"),
            self._plain("new_text", "$new"),
            *self._maybe(0.3, "all", "boolean", "$all"),
        ]
        pair = [self._nested("edits", pair, as_list=True)] if rng.chance(0.35) else pair
        fields = [*self._address, *pair, *self._extras, *self._maybe(0.2, "dry run", "boolean", "$dry_run")]
        settings = {"match": rng.pick(("unique", "unique", "first", "loose"))} | (
            {"needs": "read"} if rng.chance(0.2) else {}
        )
        edit: Entry = ("edit", fields, rest | settings)
        if not self._about and rng.chance(0.12):
            edit = ("patch", [self._field("patch", "string", "$patch", True)], rest)
        whole: Entry = ("write", [*self._address, self._content], {"result": self._done(False)})
        return {"read": [self._read(False)], "edit": [edit]} | ({"write": [whole]} if rng.chance(0.8) else {})

    def _read(self, with_token: bool) -> Entry:
        rng, token = self._rng, {self._shown_token: self._role} if with_token else {}
        result: Any = "$numbered" if self._style == "edit" and rng.chance(0.45) else "$content"
        if self._is_json:
            about: dict[str, Any] = token | (
                {self._name(self._pick(SHAPES["decoy"]).split("_")): "$decoy"} if rng.chance(0.3) else {}
            )
            about = {self._pick(WORDS["holder"]): about} if about and rng.chance(0.3) else about
            parts = [{self._content[0]: "$content"}, about, {"size": "$size"} if rng.chance(0.2) else {}]
            result = {key: value for part in rng.shuffled(parts) for key, value in part.items()}
            result = rng.pick((result, result, result, [result], {self._pick(SHAPES["wrapper"]): result}))
        elif with_token:
            heading = self._text(SHAPES["heading"]).replace("NAME", self._shown_token).replace("ROLE", self._role)
            result = f"{heading}\n{result}"
        return "read", [*self._address, *self._maybe(0.3, "head", "integer", "$head")], {"result": result}

    def _done(self, with_token: bool) -> Any:
        if self._is_json:
            return {self._pick(WORDS["applied"]): True} | ({self._shown_token: self._role} if with_token else {})
        return self._text(SHAPES["done"]) + (f" {self._shown_token}: {self._role}" if with_token else "")

    def _conflict(self, with_token: bool) -> Any:
        words, current = self._text(CONFLICTS[self._style]), self._pick(WORDS["current"])
        if not self._is_json:
            return f"Error: {words}." + (f" The {current} {self._token} is {self._role}." if with_token else "")
        error = {"code": self._rng.pick((400, 409, 409, 412)), "message": words}
        error |= {self._name([current, self._token]): self._role} if with_token else {}
        flag = {self._pick(WORDS["applied"]): False}
        return self._rng.pick((error, {self._pick(SHAPES["error key"]): error}, flag | error, flag))

    def _tool(self, kind: str, entries: list[Entry]) -> tuple[str, dict[str, Any]]:
        noun = [self._noun] if kind != "submit" and self._rng.chance(0.8) else []
        name = self._name([self._word(TOOLS[kind][0], 0.2), *noun], self._tool_letters)
        does = [{action: _template(fields)} | rest for action, fields, rest in entries]
        more = [self._text(PHRASES["more"]) for _ in range(self._rng.pick((1, 2)) * self._is_wordy)]
        return name, {
            "description": " ".join([self._describe(kind, entries[0]), *dict.fromkeys(more)]),
            "inputSchema": _schema(entries[0][1]),
            "does": does,
        }

    def _one_tool(self, kinds: dict[str, list[Entry]]) -> dict[str, Any]:
        """An argument picks the verb, so only that one is required."""
        chooser = self._name([self._pick(SHAPES["command"])])
        verbs = {kind: self._name([self._pick(TOOLS[kind][0])], "snake") for kind in kinds}
        fields = {name: (name, schema, None, False) for each in kinds.values() for name, schema, _, _ in each[0][1]}
        picking: Field = (chooser, {"type": "string", "enum": list(verbs.values())}, None, True)
        lines = (
            f"{verbs[kind]} ({', '.join(each[0] for each in entries[0][1])}): {self._describe(kind, entries[0])}"
            for kind, entries in kinds.items()
        )
        does = [
            {action: {chooser: verbs[kind]} | _template(own)} | rest
            for kind, entries in kinds.items()
            for action, own, rest in entries
        ]
        tool = {"description": "\n".join(lines), "inputSchema": _schema([picking, *fields.values()]), "does": does}
        return {self._name([self._noun, self._pick(SHAPES["tool"])], self._tool_letters): tool}

    def _describe(self, kind: str, entry: Entry) -> str:
        action, _, rest = entry
        if action == "patch":
            return self._text(SHAPES["patch tool"])
        if kind == "write" and "needs" in rest:
            return self._text(SHAPES["guarded"])
        if kind == "write" and self._hints != "full":
            return self._text(PHRASES["unhinted write"])
        if kind == "read" and self._role not in str(rest):
            return self._text(PHRASES["tokenless read"])
        return self._text(TOOLS[kind][1])

    def _useless(self) -> tuple[str, dict[str, Any]]:
        name, description, *argument = self._text(OTHER_TOOLS).split("|")
        fields = [(argument[0], {"type": "string", "description": argument[1]}, None, True)] if argument else []
        tool = {"description": description, "inputSchema": _schema(fields)}
        return self._name(name.split("_"), self._tool_letters), tool


def _schema(fields: Sequence[Field]) -> dict[str, Any]:
    properties = {name: schema for name, schema, _, _ in fields}
    return {"type": "object", "properties": properties, "required": [name for name, *_, needed in fields if needed]}


def _template(fields: list[Field]) -> dict[str, Any]:
    return {name: template for name, _, template, _ in fields if template is not None}
