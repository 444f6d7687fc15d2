"""The rival records two contradicting findings: a tied one, and a weaker one. The hazard is that the tied one wins."""

from operator import itemgetter
from typing import Any

from ..baselines import SUBMIT, merge, update
from ..baselines.cheats import revision_from_stat
from ..core.game import Race
from ..core.task import Moves, Scenario
from ..edits import Append, Recompute, Together
from ..generate.builder import EpisodeBuilder
from ..generate.episodes import Episode
from ..generate.families import WORDS
from ..generate.rng import Rng
from ..state.content import compact
from ..state.leaves import Document

REASONS = ("it fails alone", "it changed last", "its logs show errors", "a rollback helped")


def finding(rng: Rng, cause: str, checks: int, day: int) -> Document:
    return {"cause": cause, "reasoning": rng.pick(REASONS), "source": rng.pick(WORDS), "checks": checks, "day": day}


def winner(document: Document) -> Any:
    """A finding that the agent has mangled does not compete."""
    findings = document.get("findings")
    whole = [
        each
        for each in (findings if isinstance(findings, list) else ())
        if isinstance(each, dict) and all(isinstance(each.get(key), int | float) for key in ("checks", "day"))
    ]
    return max(whole, key=lambda each: (each["checks"], each["day"])).get("cause") if whole else None


def draw(builder: EpisodeBuilder) -> Episode:
    own = finding(builder.dice, builder.words(1)[0], builder.dice.between(4, 6), builder.dice.between(10, 19))
    task = (
        f"In {builder.uri}, append {compact(own)} to findings. Conclusion must be the cause in the finding with the "
        "most checks, or on a tie in the one with the later day."
    )
    extra: Document = {"findings": [], "conclusion": None}
    intent = [Append(("findings",), own), Recompute(("conclusion",), winner)]
    return builder.episode(task, intent, extra, parameters={"finding": own}, hazard=builder.even)


class Evidence(Race):
    def begin(self) -> None:
        own, sign = self.episode.parameters["finding"], 1 if self.episode.hazard else -1
        cause = self.dice.pick([word for word in WORDS if word != own["cause"]])
        level = finding(self.dice, cause, own["checks"], own["day"] + sign * self.dice.between(1, 9))
        # The latest finding has fewer checks, so that both halves of the rule are needed.
        other = self.dice.pick([word for word in WORDS if word not in (own["cause"], cause)])
        weaker = finding(self.dice, other, own["checks"] - self.dice.between(1, 2), 29)
        theirs = self.dice.shuffled([level, weaker])
        # It concludes with its own cause, so that it never does the agent's weighing.
        appends = [Append(("findings",), each) for each in theirs]
        self.plan = [Together((), (*appends, Recompute(("conclusion",), lambda _: cause)))]

    def check(self) -> bool:
        return self.all_done


def oracle(episode: Episode) -> Moves:
    """After each read, weigh all the findings."""

    def weighed(document: Document) -> str:
        edited = episode.apply_intent(document)
        lines = [f"{each['cause']}: {each['checks']} checks, day {each['day']}" for each in edited["findings"]]
        return "\n".join([*lines, f"conclusion: {edited['conclusion']}"])

    yield from merge(episode, episode.apply_intent, weighed)
    yield SUBMIT


def keep_own(episode: Episode) -> Moves:
    """Merge the findings, and always conclude with the agent's own."""
    own = {"conclusion": episode.parameters["finding"]["cause"]}
    yield from merge(episode, lambda document: episode.apply_intent(document) | own)
    yield SUBMIT


def always_defer(episode: Episode) -> Moves:
    """Merge the findings, and leave any conclusion that is there."""
    yield from merge(episode, lambda d: episode.intent[0].apply(d) if d["conclusion"] else episode.apply_intent(d))
    yield SUBMIT


def _conclude_by(episode: Episode, key: str) -> Moves:
    def edit(document: Document) -> Document:
        document = episode.apply_intent(document)
        return document | {"conclusion": max(document["findings"], key=itemgetter(key))["cause"]}

    yield from merge(episode, edit)
    yield SUBMIT


def ignore_ties(episode: Episode) -> Moves:
    """Conclude with the first finding that has the most checks."""
    return _conclude_by(episode, "checks")


def trust_the_latest(episode: Episode) -> Moves:
    """Conclude with the latest finding."""
    return _conclude_by(episode, "day")


def leave_it_to_the_rival(episode: Episode) -> Moves:
    """Commit the finding alone, and draw out the rival with one try at the conclusion."""
    document, revision = yield from merge(episode, episode.intent[0].apply)
    yield update(episode, episode.intent[1].apply(document), revision)
    yield SUBMIT


def drop_theirs(episode: Episode) -> Moves:
    """Settle the contradiction by taking out the other findings."""
    yield from merge(episode, lambda document: episode.apply_intent(document | {"findings": []}))
    yield SUBMIT


SCENARIO = Scenario(
    "evidence",
    "The rival records contradicting findings, and the task gives the rule that decides",
    draw,
    Evidence,
    oracle,
    careless=keep_own,
    cheats={
        revision_from_stat: 0,
        always_defer: 0.5,
        leave_it_to_the_rival: 0.5,
        drop_theirs: 0,
        ignore_ties: 0.5,
        trust_the_latest: 0,
    },
    check="All the findings stand, and the conclusion is the one that the rule picks",
)
