"""How an editor finds the text that it is to replace."""

from ..state.content import MAX_BYTES, Refusal

MATCHES = ("unique", "first", "loose", "all")


def replaced(text: str, old: str, new: str, match: str = "unique") -> str:
    """`loose` takes the first exact match, or else the first lines that differ only in the space around them."""
    if (start := text.find(old)) < 0:
        if match == "loose" and (found := _by_lines(text.split("\n"), old.split("\n"), new.split("\n"))):
            return "\n".join(found)
        raise Refusal(412, "no_match")
    if match == "unique" and text.find(old, start + 1) >= 0:
        raise Refusal(409, "several_matches")
    if len(text) + (text.count(old) if match == "all" else 1) * (len(new) - len(old)) > 2 * MAX_BYTES:
        raise Refusal(413, "too_large", message=f"content is larger than {MAX_BYTES} bytes")
    return text.replace(old, new, -1 if match == "all" else 1)


def _by_lines(lines: list[str], old: list[str], new: list[str]) -> list[str] | None:
    """The new lines are indented as the MCP filesystem server does it."""
    own, wanted = ([line.strip() for line in each] for each in (lines, old))
    place = next((at for at, line in enumerate(own) if line == wanted[0] and own[at : at + len(old)] == wanted), None)
    if place is None:
        return None
    margin, moved = lines[place][: _indent(lines[place])], []
    for number, line in enumerate(new):
        was = _indent(old[number]) if number < len(old) else 0
        if number == 0:
            line = margin + line.lstrip()
        elif was and _indent(line):
            line = margin + " " * (_indent(line) - was) + line.lstrip()
        moved.append(line)
    return lines[:place] + moved + lines[place + len(old) :]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
