"""A scenario with its own document and tools. Use it with PYTHONPATH=examples LOST_UPDATE_SCENARIOS=job_queue.

A job sits in an array. One tool replaces its `claims`, unless that count has moved on, and the rival gets in first.
"""

import json

from lost_update_env import Call, Episode, Race, Refusal, Scenario, ToolSet, register_scenario
from lost_update_env.baselines import SUBMIT
from lost_update_env.calls import Result
from lost_update_env.core.task import Moves
from lost_update_env.edits import Increase, Set
from lost_update_env.generate.builder import EpisodeBuilder

CLAIMS = ("jobs", 1, "claims")  # a whole number is a place in a list


def draw(builder: EpisodeBuilder) -> Episode:
    jobs = [{"name": name, "claims": builder.dice.between(0, 9)} for name in builder.words(2)]
    return builder.episode(
        "Add one claim to the second job.", [Increase(CLAIMS, 1)], document={"jobs": jobs}
    )


class JobTools(ToolSet):
    system_prompt = "You manage a queue of jobs that others share."

    def jobs(self) -> str:
        """List the jobs."""
        return self.play("list_jobs")

    def set_claims(self, claims: int, was: int) -> str:
        """Set the second job's claims, if they are still as you saw them.

        Args:
            claims: The new number.
            was: The number that you saw, or -1 for no check.
        """
        return self.play("set_claims", claims, was)


class Queue(Race):
    def begin(self) -> None:
        self.rival = [Increase(CLAIMS, self.dice.between(2, 5))]

    def list_jobs(self) -> Result:
        return {"content": self.read(self.episode.uri)["content"]}

    def set_claims(self, claims: int, was: int) -> Result:
        if self.rival:
            self.land(self.rival.pop())
        if was not in (-1, self.document["jobs"][1]["claims"]):
            raise Refusal(412, "claims_changed")
        self.commit_edit(Set(CLAIMS, claims))
        return {}


def claim(check: bool) -> Moves:
    while True:
        seen = json.loads((yield Call("jobs", {}))["content"])["jobs"][1]["claims"]
        yield f"{seen} + 1 = {seen + 1}"  # a note, for the warm start
        if (yield Call("set_claims", {"claims": seen + 1, "was": seen if check else -1}))["ok"]:
            yield SUBMIT


register_scenario(
    Scenario(
        "queue",
        "A claim on a job",
        draw,
        Queue,
        lambda episode: claim(True),
        lambda episode: claim(False),
        JobTools,
    )
)
