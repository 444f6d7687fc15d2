"""A tool class that plays on an OpenEnv server. Pass it as the `environment_factory` of TRL's GRPOTrainer."""

import json
from typing import Any

from lost_update_env import LostUpdateEnv
from openenv.core import CallToolAction


class RemoteDocument:
    def __init__(self) -> None:
        self.client = LostUpdateEnv(base_url="http://127.0.0.1:8000").sync().connect()

    def reset(self, seed: int, tier: str, **row: Any) -> Any:
        self.fault: Exception | None = None
        return self.client.reset(
            seed=seed, tier=tier, rules="strict", size="small"
        ).observation.metadata["instruction"]

    def get_reward(self) -> Any:
        if (
            self.fault
        ):  # TRL swallows what a tool raises, and a lost server must not pass for reward 0
            raise RuntimeError("this episode has no score") from self.fault
        return self.client.step(
            CallToolAction(tool_name="submit")
        ).reward  # also once the episode is over

    def _call(self, name: str, /, **arguments: str) -> str:
        try:
            return json.dumps(self.client.call_tool(name, **arguments))
        except Exception as fault:
            self.fault = fault
            raise

    def read(self, uri: str) -> str:
        """Get content and revision.

        Args:
            uri: Address.
        """
        return self._call("read", uri=uri)

    def update(self, uri: str, content: str, expected_revision: str) -> str:
        """Replace a document if its revision matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            expected_revision: Revision.
        """
        return self._call("update", uri=uri, content=content, expected_revision=expected_revision)

    def submit(self) -> str:
        """Finish the task."""
        return self._call("submit")
