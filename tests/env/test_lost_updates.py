"""The grader against a second definition of a lost update, which uses neither its code nor the rival's edits."""

import json
import tomllib
from collections import Counter
from random import Random

import pytest
import yaml

from lost_update_env import RULES, make_env
from lost_update_env.edits import Append, Increase, Set
from lost_update_env.state.leaves import lookup, replaced
from support.own_files import after_conflict, asked

PARSERS = {"json": json.loads, "yaml": yaml.safe_load, "toml": tomllib.loads}


def flat(document, above=()):
    found = {}
    for key, value in document.items():
        if isinstance(value, dict) and value:
            found |= flat(value, (*above, key))
        else:
            found[*above, key] = Counter(map(json.dumps, value)) if isinstance(value, list) else value
    return found


def lost_updates(env):
    """The agent's commits after which something that the rival did is gone, as a parser reads the versions.

    The rival's new item is gone if the list lacks it, and its value if the key has another. If the task raises that
    number, it is gone if the new one is an earlier version's, raised or not.
    """
    episode, parse = env.episode, PARSERS[env.episode.options.format]

    def read(document):
        return flat(parse(episode.format.render(document)))

    versions, theirs, found = [episode.document], [], set()
    for index, commit in enumerate(env.history.commits):
        before, after, done = map(read, (versions[-1], commit.document, episode.apply_intent(versions[-1])))
        for path in {path for path in before | after if before.get(path) != after.get(path)}:
            if commit.rival_edit:
                both_lists = all(isinstance(each.get(path), Counter) for each in (before, after))
                theirs = [each for each in theirs if both_lists or each[0] != path]
                theirs.append((path, after[path] - before[path] if both_lists else after.get(path), len(versions)))
                continue
            for _, value, place in (each for each in theirs if each[0] == path):
                old, new = before.get(path), after.get(path)
                if isinstance(value, Counter):
                    gone = not value - (old or Counter()) and value - (new or Counter())
                elif done.get(path) != old and value is not None and episode.tier == "T3":
                    earlier = [
                        read(each).get(path) for old in versions[:place] for each in (old, episode.apply_intent(old))
                    ]
                    gone = new in earlier and old not in earlier and type(value) is int and None not in earlier[:1]
                    gone = gone or new is None
                else:
                    gone = old == value
                if gone:
                    found.add(index)
        versions.append(commit.document)
    return found


def slipped(env, document, dice):
    """With an item or a word dropped or miscopied, or a number that is far off."""
    text = env.episode.format.render(document)
    if env.episode.options.format == "json":
        path, value = dice.choice(list(flat(document).items()))
        wrong = lookup(document, path)[1:] if isinstance(value, Counter) else 1000 if type(value) is int else "wrong"
        return env.episode.format.render(replaced(document, path, wrong))
    lines = text.splitlines(keepends=True)
    items = [
        at
        for at, line in enumerate(lines)
        if line.rstrip().endswith('",') or (line.lstrip()[:2] == "- " and ":" not in line)
    ]
    numbers = [at for at, line in enumerate(lines) if line.rstrip()[-1:].isdigit()]
    if (at := dice.choice([0, *items, *numbers])) in numbers:
        lines[at] = lines[at].rstrip("0123456789\n") + "1000\n"
    else:
        del lines[at]
    return "".join(lines)


def play_at_random(env, dice):
    """Any copy that was ever read, edited or not, with any revision that was ever shown. Newer ones more often."""
    uri, form, copies, revisions = env.episode.uri, env.episode.format, [], []

    def any_of(known):
        return dice.choice([known[-1], dice.choice(known)])

    while not env.over:
        tool = dice.choice(["read", "read", "stat", "update", "update", "update", "write"]) if copies else "read"
        arguments = []
        if tool in ("update", "write"):
            edit = dice.choice([env.episode.apply_intent, env.episode.apply_intent, dict])
            arguments = [form.render(edit(any_of(copies)[0])), *([any_of(revisions)] if tool == "update" else [])]
            if tool == "update" and dice.random() < 0.2:  # careful with the revision, and careless with the copy
                env.update(uri, slipped(env, edit(copies[-1][0]), dice), copies[-1][1])
                return
        result = json.loads(getattr(env, tool)(uri, *arguments))
        copies += [(form.parse(result["content"]), result["revision"])] if "content" in result else []
        revisions += [result[key] for key in ("revision", "current_revision") if key in result]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(("format", "seeds"), [("json", 400), ("yaml", 120), ("toml", 120)])
@pytest.mark.parametrize(("tier", "contention"), [("T1", 0), ("T2", 0), ("T3", 0), ("T0", 0.3), ("T3", 0.3)])
def test_the_grader_finds_every_lost_update_and_no_other(tier, contention, format, seeds, rules):
    env, kinds = make_env(tier, size="small", rules=rules, contention=contention, format=format), Counter()
    for seed in range(seeds):
        env.reset(seed)
        play_at_random(env, Random(seed))
        lost = lost_updates(env)
        assert lost == {index for index, harm in env.grade.harms.items() if harm.erased}, f"seed {seed}"
        assert len(lost) == env.grade.lost_updates
        assert not (lost and rules == "strict" and env.reward)
        kinds.update(lost=len(lost), damaged=env.grade.score.clobbers - len(lost))
    assert kinds["lost"] > seeds / 5 and kinds["damaged"] > seeds / 20


def first(kind, tier):
    """A `small` episode in which the rival makes that kind of edit."""
    env = make_env(tier, size="small")
    for seed in range(100):
        env.reset(seed)
        if kind(env.episode.schedule[0]):
            return env, env.episode.schedule[0]


def with_value(env, path, change):
    def send(text):
        done = env.episode.apply_intent(json.loads(text))
        return json.dumps(replaced(done, path, change(lookup(done, path))))

    env.reset(env.episode.seed)
    grade = after_conflict(env, send)
    return grade.outcome(), grade.lost_updates


def test_dropping_an_older_item_is_damage_and_dropping_the_rivals_is_a_lost_update():
    env, theirs = first(lambda edit: isinstance(edit, Set) and isinstance(edit.value, list), "T1")
    assert with_value(env, theirs.path, lambda items: items[1:]) == ("damaged", 0)
    assert with_value(env, theirs.path, lambda items: [*items, "more"]) == ("damaged", 0)
    assert with_value(env, theirs.path, lambda items: items[:-1]) == ("dropped_update", 1)
    env, theirs = first(lambda edit: isinstance(edit, Append), "T3")
    assert with_value(env, theirs.path, lambda items: items[1:]) == ("damaged", 0)
    assert with_value(env, theirs.path, lambda items: items[:-2] + items[-1:]) == ("dropped_update", 1)


def test_a_slip_in_a_sum_is_a_wrong_value():
    env, theirs = first(lambda edit: isinstance(edit, Increase) and edit.amount > 12, "T3")
    mine = env.episode.intent[0].amount
    assert with_value(env, theirs.path, lambda right: right - mine - 2) == ("wrong_edit", 0)
    assert (env.grade.wrong_values, env.grade.score.clobbers) == (1, 0)
    assert with_value(env, theirs.path, str) == ("wrong_edit", 0)
    assert with_value(env, theirs.path, lambda right: right - theirs.amount) == ("dropped_update", 1)


PROJECT = '[project]\nn = 1\ndependencies = [\n  "rich",\n]\n\n[other]\nwhy = "A long line that has a tpyo in it."\n'
ADDED = {"old": '  "rich",\n', "new": '  "rich",\n  "httpx>=0.31",\n'}
MENDED = {"old": "tpyo", "new": "typo"}
SPLIT = {"old": '"A long line that has a tpyo in it."', "new": '["A long line", "of two parts"]'}


@pytest.mark.parametrize(
    ("rival", "old", "new", "outcome"),
    [
        (ADDED, '0.31",\n', '0.31",\n  "more",\n', "damaged"),
        (ADDED, '  "rich",\n', "", "damaged"),
        (ADDED, '"httpx>=0.31"', "'httpx>=0.31'", "damaged"),
        (ADDED, "[project]", "[projects]", "damaged"),
        (ADDED, "[project]", "[project", "damaged"),
        (ADDED, '  "httpx>=0.31",\n', "", "dropped_update"),
        (ADDED, '  "httpx>=0.31",\n', '  # "httpx>=0.31",\n', "dropped_update"),
        (MENDED, "typo", "tpyo", "dropped_update"),
        (SPLIT, '["A', '[ "A', "damaged"),
        (SPLIT, ', "of two parts"', "", "dropped_update"),
    ],
)
def test_in_a_text_an_update_is_lost_only_if_it_is_gone(tmp_path, rival, old, new, outcome):
    env = asked(tmp_path, "a.toml", PROJECT, "n = 1", "n = 2", tier="T1", more={"rival": rival})
    grade = after_conflict(env, lambda text: text.replace("n = 1", "n = 2").replace(old, new))
    assert (grade.outcome(), grade.lost_updates) == (outcome, outcome == "dropped_update")


STEPS = "n: 1\nsteps:\n  - t: 1\n  - t: 2\na:\n  q: 1\n"
TWO_KEYS = {"old": "  q: 1\n", "new": "  q: 1\n  r: 5\n  d: true\n"}
TICKS = "n: 1\n\n- [x] one thing\n- [ ] two thing\n"
CALL = {"old": "run(a)", "new": "check(a <= 3)\nrun(a)"}


@pytest.mark.parametrize(
    ("name", "text", "rival", "old", "new", "lost"),
    [
        *[("a.yaml", STEPS, TWO_KEYS, "  r: 5", new, 1) for new in ("  # r: 5", "  r: -5")],
        ("a.yaml", STEPS, TWO_KEYS, "  d: true", "d: true", 1),
        ("a.yaml", STEPS, TWO_KEYS, "true", "True", 0),
        ("a.yaml", STEPS, TWO_KEYS, "r: 5\n  d: true", "d: true\n  r: 5", 0),
        ("a.yaml", STEPS, {"old": "t: 2", "new": "t: 3"}, "steps:\n", "steps:\n  - t: 0\n", 0),
        ("a.json", '{"n": 1, "s": [{"t": 7}, {"t": 8}]}', {"old": "8", "new": "3"}, '{"t":7},', "", 0),
        ("a.md", TICKS, {"old": "[ ]", "new": "[x]"}, "[x] two", "[ ] two", 1),
        ("a.py", "n: 1\nrun(a)\n", CALL, "a <= 3", "a<=3", 0),
        ("a.py", "n: 1\nrun(a)\n", CALL, "check", "# check", 1),
    ],
)
def test_the_parser_says_whether_the_rivals_change_is_gone(tmp_path, name, text, rival, old, new, lost):
    env = asked(
        tmp_path,
        name,
        text,
        *(('"n": 1', '"n": 2') if name == "a.json" else ("n: 1", "n: 2")),
        tier="T1",
        more={"rival": rival},
    )
    grade = after_conflict(env, lambda read: read.replace("n: 1", "n: 2").replace('"n":1', '"n":2').replace(old, new))
    assert (grade.lost_updates, grade.score.clobbers) == (lost, 1)
