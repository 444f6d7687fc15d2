import hashlib
import json
import os
import subprocess
import sys

import pytest

from lost_update_env import BASELINES, SPLITS, TIERS, Options, SharedDocument, make_episode, run_script
from lost_update_env.edits import RENAME_SUFFIX, Append, Derive, Increase, Rename, Set
from lost_update_env.generate.documents.intents import WORDINGS
from lost_update_env.generate.families import SEEN, UNSEEN
from lost_update_env.options import SIZES
from lost_update_env.state.leaves import leaves, lookup


def transcripts_digest():
    digest = hashlib.sha256()
    for size in SIZES:
        env = SharedDocument(rules="strict", size=size)
        for seed in (*range(20), *SPLITS["test"][:20]):
            for tier in TIERS:
                for script in ("oracle", "blind_write"):
                    played = [env.reset(seed=seed, tier=tier), run_script(BASELINES[script], env)]
                    digest.update(json.dumps(played).encode())
    return digest.hexdigest()


def test_transcripts_keep_their_bytes():
    """Stored episodes must replay in every later release, so this digest may never change."""
    assert transcripts_digest() == "db5846691f13b58cbbcd75aaf2ec97277d2d865157d51ac1e312cb67c5893039"


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_another_process_gives_the_same_bytes_with_only_the_standard_library(hash_seed):
    code = (
        "import sys, runpy; before = set(sys.modules); import lost_update_env;"
        "new = {name.split('.')[0] for name in set(sys.modules) - before};"
        "assert new - sys.stdlib_module_names == {'lost_update_env'}, new;"
        f"print(runpy.run_path({__file__!r})['transcripts_digest']())"
    )
    env = os.environ | {"PYTHONHASHSEED": hash_seed}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == transcripts_digest()


@pytest.mark.parametrize("unseen", [False, True])
@pytest.mark.parametrize(("size", "low", "high"), [("small", 5, 5), ("standard", 13, 16), ("large", 140, 160)])
def test_documents_intents_and_rivals(size, low, high, unseen):
    overlaps = set()
    for seed in range(300):
        episodes = {tier: make_episode(seed, tier, Options(size=size, unseen=unseen)) for tier in TIERS}
        assert len({(each.instruction, json.dumps(each.document)) for each in episodes.values()}) == 1
        first = episodes["T0"]
        paths = [path for edit in first.intent for path in edit.paths]
        assert low <= len(leaves(first.document)) <= high
        assert len(set(paths)) == len(paths)
        assert len(first.intent) <= (1 if size == "small" else 2)
        for tier, episode in episodes.items():
            states = [episode.document]
            for edit in episode.schedule:
                assert (edit.path in paths) == (tier == "T3")
                assert not isinstance(lookup(states[-1], edit.path), bool)
                after = edit.apply(states[-1])
                assert all(lookup(after, edit.path) != lookup(state, edit.path) for state in states)
                states.append(after)
            for state in states:
                assert all(leaves(edit.apply(state)) != leaves(state) for edit in episode.intent)
                if size == "small":
                    assert all(leaf < 100 for leaf in leaves(episode.apply_intent(state)).values() if type(leaf) is int)
        mine, theirs = first.intent[0], episodes["T3"].schedule[0]
        assert not isinstance(mine, Increase) or mine.amount != theirs.amount
        overlaps.add((type(mine), type(theirs)))
    assert overlaps == {(Increase, Increase), (Append, Append), (Derive, Set), (Set, Rename)}


def test_no_document_can_be_in_two_splits():
    for remainder, seeds in enumerate(SPLITS.values()):
        for size in SIZES:
            for seed in (*seeds[:100], seeds[-1]):
                document = make_episode(seed, "T0", Options(size=size)).document
                assert sum(leaf for leaf in leaves(document).values() if type(leaf) is int) % 3 == remainder


def test_unseen_shares_no_family_or_wording_with_training():
    families = [
        {make_episode(seed, 0, Options(unseen=unseen)).family for seed in range(99)} for unseen in (False, True)
    ]
    assert [len(names) for names in families] == [4, 2]
    assert not families[0] & families[1]
    assert all(not set(seen) & set(unseen) for seen, unseen in WORDINGS.values())


@pytest.mark.parametrize("family", [*SEEN, *UNSEEN], ids=lambda family: family.name)
def test_a_renamed_key_cannot_be_mistaken_for_another(family):
    fields = family.integers + family.strings + family.booleans + family.lists
    names = [(*field.path[:-1], name) for field in fields for name in (field.path[-1], field.synonym)]
    assert len(set(names)) == len(names)
    assert not any(RENAME_SUFFIX.search(name[-1]) for name in names)


def test_the_rival_never_runs_out_of_new_values():
    for seed in range(8):
        reserve = make_episode(seed, "T1", Options(size="small")).reserve()
        edits = [repr(next(reserve)) for _ in range(1000)]
        assert len(set(edits)) == len(edits)


def test_apply_intent_gives_a_document_of_its_own():
    episode = make_episode(3, "T1")
    before = json.dumps([episode.document, episode.apply_intent(episode.document)])
    result = episode.apply_intent(episode.document)
    for path in leaves(result):
        if isinstance(value := lookup(result, path), list):
            value.clear()
    assert json.dumps([episode.document, episode.apply_intent(episode.document)]) == before


def test_reset():
    env = SharedDocument()
    assert len({env.reset(seed=7, tier=tier) + env.episode.tier for tier in ("T1", "t1", 1, "1")}) == 1
    assert env.episode.options == Options("strict", "standard", False, 16)
    assert {env.reset(seed=seed) and env.episode.tier for seed in range(9)} == {"T1", "T2", "T3"}
    drawn = {env.reset() and env.episode.seed for _ in range(5)}
    assert len(drawn) == 5
    assert all(seed in SPLITS["train"] for seed in drawn)
    env.reset(seed=1, tier=0, size="small", rules="classic", unseen=True, prompt=[], anything=1)
    assert (env.episode.tier, env.episode.options) == ("T0", Options("classic", "small", True))
    env.reset(seed=1, size=None)
    assert env.episode.options == Options()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *[({"tier": tier}, "T0, T1, T2, T3") for tier in ("T4", 4, True, 1.0, "", "TT1")],
        ({"size": "huge"}, "small, standard, large"),
        ({"rules": "easy"}, "classic, strict"),
        ({"unseen": "false"}, "true or false"),
        ({"budget": 0}, "from 1 to 1000"),
        ({"seed": "7"}, "whole number"),
    ],
)
def test_reset_refuses(row, message):
    with pytest.raises(ValueError, match=message):
        SharedDocument().reset(**row)
