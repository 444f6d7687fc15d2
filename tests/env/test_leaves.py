"""Flattening a document from an earlier version of it."""

from itertools import product

import pytest

from lost_update_env.edits import Append, Delete, Increase, Set, Together
from lost_update_env.state.leaves import leaves, leaves_after

VALUES = [1, True, 1.0, 1000, "a", None, [], ["a", "b"], ["b", "a"], [1], [True], [{"n": 1}], [{"n": True}], {}]
VALUES += [{"n": 1}, {"n": True}, {"m": 1}, {"n": {}}, {"n": {"k": 1}}]


def test_it_gives_what_flattening_anew_does():
    documents = [{}, {"other": 1}, *({"key": value, "same": ["x"]} for value in VALUES)]
    for earlier, document in product(documents, repeat=2):
        assert leaves_after(document, earlier, leaves(earlier)) == leaves(document)


DOCUMENT = {"jobs": [{"n": 1}, {"n": 2}], "name": "x"}


def test_a_path_goes_into_a_list():
    assert Increase(("jobs", 1, "n"), 5).apply(DOCUMENT) == {"jobs": [{"n": 1}, {"n": 7}], "name": "x"}
    assert Set(("jobs", 0), 3).apply(DOCUMENT)["jobs"] == [3, {"n": 2}]
    assert DOCUMENT["jobs"] == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    "edit",
    [
        *(Set(path, 1) for path in [("jobs", "0", "n"), ("jobs", 2), ("jobs", -1), ("name", "a"), ("gone", 0), ()]),
        *(Increase(("name",), 1), Append(("name",), 1), Delete(("jobs", 0)), Together((), (Increase(("jobs",), 1),))),
    ],
    ids=str,
)
def test_an_edit_that_does_not_fit_is_an_error(edit):
    with pytest.raises(ValueError, match="cannot apply"):
        edit.apply(DOCUMENT)
