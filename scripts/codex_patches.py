"""Hold the `apply-patch` dialect against Codex's own tool, on random patches. It needs no model and no network."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from lost_update_env import make_env
from lost_update_env.dialects.patches import BEGIN, END, END_OF_FILE
from lost_update_env.tools.tool_set import last_result, step

INSTALLED = Path(__file__).parents[1] / ".venv-agents/node_modules/@openai"


def random_patch(dice: Random, name: str, lines: list[str]) -> str:
    """Mostly one that nearly fits."""

    def hunk(start: int) -> list[str]:
        own = [
            dice.choice((line, line, line, line.strip(), f"{line} "))
            for line in lines[start : start + dice.randrange(4)]
        ]
        body = [dice.choice(" -") + line for line in own + ["gone"] * (dice.random() < 0.1)]
        for _ in range(dice.randrange(3)):
            body.insert(dice.randint(0, len(body)), dice.choice(("+new", "+  new: 1", "+")))
        heading = dice.choice(("@@", "@@", "@@", f"@@ {dice.choice(lines or ['x']).strip() or 'x'}"))
        return [heading, *body, *dice.choice(([],) * 12 + ([END_OF_FILE], [""], ["junk"]))]

    starts = sorted(dice.randrange(len(lines) + 1) for _ in range(dice.choice((1, 1, 2, 3))))
    update = [f"*** Update File: {name}", *(line for start in starts for line in hunk(start))]
    others: tuple[list[str], ...] = (
        [f"*** Add File: {name}", "+one", "+two"],
        [f"*** Delete File: {name}"],
        ["*** Update File: no", "@@", "-a"],
        [],
    )
    return "\n".join([BEGIN, *(update if dice.random() < 0.9 else dice.choice(others)), END])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codex", type=Path, default=next(INSTALLED.glob("codex-*/vendor/*/bin/codex"), "codex"))
    parser.add_argument("--sequences", type=int, default=1000, help="of three patches each")
    args = parser.parse_args()
    env, counts = make_env("T0", dialect="apply-patch", format="yaml", size="small"), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(args.sequences):
            env.reset(seed)
            dice, cat, file = (
                Random(seed),
                {"command": f"cat {env.episode.uri}"},
                Path(folder, Path(env.episode.uri).name),
            )
            file.write_text(step(env, "shell", cat).text)
            for _ in range(3):
                patch = random_patch(dice, file.name, file.read_text().splitlines() if file.exists() else [])
                command = [args.codex, "--codex-run-as-apply-patch", patch]
                worked = not subprocess.run(command, cwd=folder, env={"HOME": folder}, capture_output=True).returncode
                theirs = worked, file.read_text() if file.exists() else None
                ours = tuple(
                    last_result(env, step(env, *call).text)
                    for call in (("apply_patch", {"input": patch}), ("shell", cat))
                )
                if (ours[0]["ok"], ours[1].get("content")) != theirs:
                    counts["differ"] += 1
                    print(f"seed {seed}: Codex gives {theirs}, and the dialect {ours}, for\n{patch}")
                    break
                counts["applied by both" if worked else "refused by both"] += 1
    print(dict(counts))
    sys.exit(bool(counts["differ"]))


if __name__ == "__main__":
    main()
