"""Flattening a document from an earlier version of it."""

from itertools import product

from lost_update_env.state.leaves import leaves, leaves_after

VALUES = [1, True, 1.0, 1000, "a", None, [], ["a", "b"], ["b", "a"], [1], [True], [{"n": 1}], [{"n": True}], {}]
VALUES += [{"n": 1}, {"n": True}, {"m": 1}, {"n": {}}, {"n": {"k": 1}}]


def test_it_gives_what_flattening_anew_does():
    documents = [{}, {"other": 1}, *({"key": value, "same": ["x"]} for value in VALUES)]
    for earlier, document in product(documents, repeat=2):
        assert leaves_after(document, earlier, leaves(earlier)) == leaves(document)
