"""Write the tables of docs/scenarios.md from the code."""

from pathlib import Path

from lost_update_env import TASKS, SharedDocument, make_env, tools_of
from lost_update_env.core.registry import GROUPS
from lost_update_eval.report.glossary import task_entry

PAGE = Path(__file__).parents[1] / "docs/scenarios.md"


def table() -> str:
    rows = ["| Scenario | What happens | Its own tools | `oracle` |", "|---|---|---|---|"]
    for name in (name for names in GROUPS.values() for name in names):
        scenario, env = TASKS[name], make_env(name)
        if isinstance(env, SharedDocument):
            own = [
                tool for tool in tools_of(env) if getattr(type(env), tool) is not getattr(SharedDocument, tool, None)
            ]
            tools = ", ".join(f"`{tool}`" for tool in own)
        else:
            tools = "Only " + ", ".join(f"`{tool}`" for tool in tools_of(env) if tool != "submit")
        rows.append(f"| `{name}` | {scenario.summary} | {tools} | {task_entry(name).right_play} |")
    return "\n".join(rows)


def checks() -> str:
    rows = [f"| `{name}` | {TASKS[name].check} |" for names in GROUPS.values() for name in names if TASKS[name].check]
    return "\n".join(["| Scenario | The check |", "|---|---|", *rows])


def generated(page: str) -> str:
    parts = {"table": table(), "checks": checks()}
    for marker, text in parts.items():
        before, opening, rest = page.partition(f"<!-- {marker} -->\n")
        page = f"{before}{opening}{text}\n{rest[rest.index('<!-- end -->') :]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(generated(PAGE.read_text()))
