"""Write the tables and the transcripts of docs/scenarios.md from the code."""

import json
import re
from pathlib import Path

from lost_update_env import TASKS, Options, SharedDocument, make_env, tools_of
from lost_update_env.core.registry import GROUPS
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.report.glossary import script_entry, task_entry
from lost_update_eval.report.timeline import instruction, timeline
from lost_update_eval.results.records import make_record
from lost_update_runtime.rollout import EpisodeKey, Rollout

PAGE = Path(__file__).parents[1] / "docs/scenarios.md"
SEED = 2
"""Even, so the hazard occurs."""


def table() -> str:
    rows = ["| Scenario | What happens | Tools | `oracle` | `careless` |", "|---|---|---|---|---|"]
    usual = tools_of(SharedDocument())
    for name in (name for names in GROUPS.values() for name in names):
        scenario, env = TASKS[name], make_env(name)
        if isinstance(env, SharedDocument):
            own = [
                tool for tool in tools_of(env) if getattr(type(env), tool) is not getattr(SharedDocument, tool, None)
            ]
            tools = ", ".join(["The seven", *(f"{'its own' if tool in usual else 'and'} `{tool}`" for tool in own)])
        else:
            tools = ", ".join(f"`{tool}`" for tool in tools_of(env) if tool != "submit")
        plays = (task_entry(name).right_play, script_entry("careless", name))
        rows.append(f"| `{name}` | {' | '.join([scenario.summary, tools, *plays])} |")
    return "\n".join(rows)


def checks() -> str:
    rows = [f"| `{name}` | {TASKS[name].check} |" for names in GROUPS.values() for name in names if TASKS[name].check]
    return "\n".join(["| Scenario | The check |", "|---|---|", *rows])


def transcript(name: str) -> str:
    policy = script_policy("oracle")
    [rollout] = policy.play([Rollout(EpisodeKey(name, SEED), Options(size="small"))])
    record = make_record(rollout, policy)
    lines = []
    for event in timeline(record):
        added = [change for change in event.diff if change[0] == "+"]
        changes = "; ".join(added or event.diff)
        if event.author == "rival":
            lines.append(f"rival  {event.text}  {changes}")
            continue
        result = json.loads(event.result)
        call = re.sub(r" content=.*(?= expected_revision)| (content|reason)=.*", "", event.text)
        call = re.sub(r"(uri|expected_revision)=", "", call.replace(f" uri={rollout.env.episode.uri}", ""))
        answer = (
            result.get("revision")
            or result.get("status")
            or (f"reward {result['reward']:g}" if "done" in result else "ok")
        )
        lines.append(f"agent  {call} -> {answer}  {changes}".rstrip())
    task = instruction(record).splitlines()[1]
    return f"### {name}\n\n> `{task}`\n\n```text\n" + "\n".join(lines) + "\n```"


def generated(page: str) -> str:
    parts = {"table": table(), "checks": checks(), "transcripts": "\n\n".join(map(transcript, GROUPS["hazards"]))}
    for marker, text in parts.items():
        before, opening, rest = page.partition(f"<!-- {marker} -->\n")
        page = f"{before}{opening}{text}\n{rest[rest.index('<!-- end -->') :]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(generated(PAGE.read_text()))
