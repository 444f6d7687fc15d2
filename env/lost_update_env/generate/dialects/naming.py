"""Drawing the names and the descriptions of a random dialect."""

from ..rng import Rng
from ..vocabulary import LETTER_STYLES, draw_word, styled
from .words import ARGUMENTS, OF_TRAINING, WORDS, Choices

_RESERVED = """
    uri content revision read write update edit stat create delete submit currentRevision
    history reset play grade reward episode over met dialect class global import return yield self
    ok status error message done page pages size code detail value reason to
    read_source read_state write_state receive acquire release renew apply send sync events compact wait owners
"""
"""What no drawn name may be: those of the game's tools, attributes and result keys, and Python's own words."""


class Naming:
    arbitrary = 1.0
    """Scales the chance that a name is any word."""

    def __init__(self, number: int, split: str, style: str, hints: str) -> None:
        self._rng, self._split, self._style, self._hints = Rng(f"dialect {split} {number}"), split, style, hints
        self._taken = set(_RESERVED.split())
        self._letters = self._rng.pick(("snake", "snake", "snake", "camel", "camel", "pascal"))
        self._tool_letters = self._rng.pick((self._letters,) * 6 + LETTER_STYLES[:4])
        self._noun, self._token = self._pick(WORDS["noun"]), self._word(WORDS["token"], 0.25)

    def _argument(self, name: str) -> dict[str, str]:
        words, descriptions = ARGUMENTS[name]
        own = self._word(words, 0.15).replace("NOUN", self._noun).split("_")
        return {"name": self._name(own), "description": self._text(descriptions)}

    def _token_argument(self) -> str:
        word = self._token if self._rng.chance(0.65) else self._word(WORDS["token"], 0.6)
        return self._name([*self._sometimes(WORDS["expected"], 0.85), word])

    def _pick(self, choices: Choices) -> str:
        return self._rng.pick(choices.training if self._split == "train" else choices.held_out)

    def _sometimes(self, choices: Choices, chance: float) -> list[str]:
        return [self._pick(choices)] if self._rng.chance(chance) else []

    def _word(self, choices: Choices, arbitrary: float) -> str:
        """Now and then any word, so that only the description tells what is meant."""
        word = draw_word(self._rng, self._split) if self._rng.chance(arbitrary * self.arbitrary) else None
        return self._pick(choices) if word is None or word in OF_TRAINING else word

    def _text(self, choices: Choices) -> str:
        return self._pick(choices).replace("NOUN", self._noun).replace("TOKEN", self._token)

    def _name(self, words: list[str], letters: str | None = None) -> str:
        while (name := styled(words, letters or self._letters)) in self._taken:
            words = [*words, draw_word(self._rng, self._split)]
        self._taken.add(name)
        return name
