"""Playing a file that a test has written."""

import json
from itertools import count

from lost_update_env import make_env

_FOLDERS = count()


def folder_with(parent, files, *tasks):
    """A new one each time, since a process reads a folder once."""
    folder = parent / f"files-{next(_FOLDERS)}"
    for name, text in (files | ({"tasks.yaml": json.dumps(tasks, ensure_ascii=False)} if tasks else {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def started(folder, tier="T0", seed=0, **options):
    env = make_env(tier, documents=folder, all_documents=True, **options)
    env.reset(seed)
    return env


def asked(parent, name, text, old, new, instruction="Do it.", tier="T0", more=None, **options):
    """An episode whose task is to put `new` in the place of `old`."""
    task = {"file": name, "instruction": instruction, "change": {"old": old, "new": new}} | (more or {})
    return started(folder_with(parent, {name: text}, task), tier, **options)


def outcome_of(env, text):
    """Of writing `text`, in a new start of the same episode."""
    env.reset(env.episode.seed)
    env.write(env.episode.uri, text)
    assert (env.reward == 1) == (env.grade.outcome() == "success")
    return env.grade.outcome()


def after_conflict(env, change):
    """Meets the rival, reads again, and sends `change` of that text."""
    uri = env.episode.uri
    seen = json.loads(env.read(uri))
    form = env.episode.format
    first = form.render(env.episode.apply_intent(form.parse(seen["content"])))
    assert not json.loads(env.update(uri, first, seen["revision"]))["ok"]
    seen = json.loads(env.read(uri))
    assert json.loads(env.update(uri, change(seen["content"]), seen["revision"]))["ok"]
    return env.grade
