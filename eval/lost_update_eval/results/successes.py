"""The stored episodes that are fit to learn from."""

from pathlib import Path

from lost_update_env import split_of
from lost_update_env.errors import BadInput
from lost_update_env.options import OPTIONS, RULES_VERSION

from .records import Record, read_records
from .replay import carried_over


def successes(folder: Path) -> list[Record]:
    """Those with a full reward, no clobber and no malformed call. A folder with anything held out is refused."""
    records = read_records(folder)
    for record in records:
        options = vars(record.conditions.options)
        if (split := split_of(record.seed)) != "train":
            raise BadInput(f"{folder} holds episodes on {split} seeds: play those to learn from with --split train")
        if held_out := [name for name, option in OPTIONS.items() if not option.in_training and options[name]]:
            raise BadInput(f"{folder} holds episodes with {held_out[0]}, which plays what training must never see")
    if any(record.tool_server for record in records):
        raise BadInput(f"{folder} was played on a tool server, whose schemas an episode does not keep")
    if any(record.in_folder for record in records):
        raise BadInput(f"{folder} was played by an agent with tools of its own, whose calls an episode does not keep")
    today = {(record.policy, record.key): record for record in records if record.rules_version == RULES_VERSION}
    earlier = {(each.policy, each.key): each for each in records if (each.policy, each.key) not in today}
    current = [*today.values(), *filter(None, (carried_over(each) for each in earlier.values() if each.reward == 1))]
    kept = [
        each for each in current if each.reward == 1 and not (each.clobbers or each.malformed_calls or each.truncated)
    ]
    if not kept:
        raise BadInput(f"none of the {len(records)} episodes in {folder} is a clean success under today's rules")
    return kept
