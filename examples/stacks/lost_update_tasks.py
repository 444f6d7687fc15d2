"""The game as a taskset of verifiers. docs/own-stack.md has the command."""

from collections.abc import Callable, Iterator
from functools import wraps

import verifiers.v1 as vf
from lost_update_env import SPLITS, make_env, tools_of
from mcp.server.mcpserver import MCPServer

__all__ = ["GameTaskset"]


class GameData(vf.TaskData):
    tier: str
    seed: int


class GameState(vf.State):
    reward: float = 0.0


class GameTools(vf.Toolset[vf.ToolsetConfig, GameState]):
    """Each rollout has a process of its own, which holds the episode."""

    TOOL_PREFIX = None

    async def setup_task(self, task: GameData) -> None:
        self.env = make_env(task.tier)
        self.env.reset(task.seed)

    def register(self, mcp: MCPServer) -> None:
        for name, method in tools_of(self.env).items():
            mcp.add_tool(self._with_state(self._scored(method)), name=name)

    def _scored(self, method: Callable[..., str]) -> Callable[..., str]:
        @wraps(method)
        def call(**arguments: object) -> str:
            result = method(**arguments)
            self.state.reward = self.env.reward
            return result

        return call


class GameTask(vf.Task[GameData, GameState]):
    @classmethod
    def toolsets(cls, config: vf.TaskConfig) -> list[vf.Toolset]:
        return [GameTools(vf.ToolsetConfig())]

    @vf.reward(weight=1.0)
    async def reward(self, trace: vf.Trace) -> float:
        return trace.state.reward


class GameConfig(vf.TasksetConfig):
    tier: str = "T3"
    split: str = "train"
    episodes: int = 1000


class GameTaskset(vf.Taskset[GameTask, GameConfig]):
    def load(self) -> Iterator[GameTask]:
        tier, env = self.config.tier, make_env(self.config.tier)
        for seed in SPLITS[self.config.split][: self.config.episodes]:
            data = GameData(
                prompt=env.reset(seed), system_prompt=env.system_prompt, tier=tier, seed=seed
            )
            yield GameTask(data, self.config.task)


if __name__ == "__main__":
    GameTools.run()
