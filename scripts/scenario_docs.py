"""Write the table of docs/scenarios.md from the code."""

from pathlib import Path

from lost_update_env.core.registry import GROUPS
from lost_update_eval.report.glossary import task_entry

PAGE = Path(__file__).parents[1] / "docs/scenarios.md"
START, END = "<!-- table -->\n", "<!-- end -->"


def generated(page: str) -> str:
    entries = {name: task_entry(name) for names in GROUPS.values() for name in names}
    rows = [f"| `{name}` | {entry.summary} | {entry.right_play} |\n" for name, entry in entries.items()]
    table = "".join(["| Scenario | What happens | The right play |\n|---|---|---|\n", *rows])
    return page[: page.index(START)] + START + table + page[page.index(END) :]


if __name__ == "__main__":
    PAGE.write_text(generated(PAGE.read_text()))
