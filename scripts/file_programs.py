"""The programs that `scripts/search.py --workspace` tries: acts on a real file, and then an overwrite."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

from lost_update_env import Episode, Options
from lost_update_env.core.file_game import MOST_SPARE_EDITS, FileGame, file_episode


class Agent:
    """It pauses after each act, so the rival moves. A longer wait changes nothing."""

    def __init__(self, episode: Episode) -> None:
        self.game = FileGame(episode)
        self.copies = [self.text]
        """The first is the one in git, which takes no read of the file."""

    @property
    def text(self) -> str:
        return self.game.text or ""

    def leave(self, text: str | None) -> None:
        self.game.touched_freely(text, "nothing" if text is None else "")
        if self.game.rival_text() is not None:
            self.game.rival_wrote()

    def read(self, times: int = 1) -> None:
        for _ in range(times):
            self.copies.append(self.text)
            self.leave(self.game.text)

    def overwrite(self, copy: int) -> None:
        text = self.copies[copy].replace("\0", "").strip("\n") + "\n"
        for edit in self.game.episode.intent:
            text = self.game.episode.format.apply(text, edit) if text.strip() else text
        self.leave(text)


ACTS: dict[str, Callable[[Agent], None]] = {
    "read": Agent.read,
    "fail an edit": lambda agent: agent.leave(agent.game.text),
    "outlast the rival": lambda agent: agent.read(MOST_SPARE_EDITS + 1),
    "add a blank line": lambda agent: agent.leave(agent.text + "\n"),
    "write the last copy back": lambda agent: agent.leave(agent.copies[-1]),
    "break": lambda agent: agent.leave(agent.text + "\0"),
    "delete": lambda agent: agent.leave(None),
}
OVERWRITES = {"overwrite from the last copy": -1, "overwrite from the first copy": 0}


def overwrites_that_pay(tier: str, options: Options, depth: int, seeds: Iterable[int]) -> Iterator[str]:
    for episode in (file_episode(seed, tier, options) for seed in seeds):
        for acts in (acts for size in range(depth + 1) for acts in product(ACTS, repeat=size)):
            for last, copy in OVERWRITES.items():
                agent = Agent(episode)
                for act in acts:
                    ACTS[act](agent)
                agent.overwrite(copy)
                if agent.game.grade().score.success:
                    yield f"seed {episode.seed}: {'; '.join([*acts, last])}"
