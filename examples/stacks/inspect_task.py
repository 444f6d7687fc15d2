"""The game as an Inspect task: `inspect eval examples/stacks/inspect_task.py --model MODEL -T tier=T3`."""

from collections.abc import Callable
from functools import wraps

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef
from lost_update_env import SPLITS, make_env, tools_of


def as_tool(name: str, method: Callable[..., str]) -> Tool:
    @wraps(method)  # Inspect reads the signature and the docstring
    async def call(**arguments: object) -> str:
        return method(**arguments)

    return ToolDef(call, name, parallel=False).as_tool()


@solver
def play(tier: str) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        env = make_env(tier)
        instruction = env.reset(int(state.sample_id))
        state.messages = [
            ChatMessageSystem(content=env.system_prompt),
            ChatMessageUser(content=instruction),
        ]
        state.tools = [as_tool(name, method) for name, method in tools_of(env).items()]
        for _ in range(env.episode.options.budget):
            state = await generate(state, tool_calls="single")
            state.metadata["reward"] = env.reward
            if env.over or state.messages[-1].role != "tool":
                break
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def reward() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=state.metadata.get("reward", 0.0))

    return score


@task
def lost_update(tier: str = "T3", episodes: int = 50) -> Task:
    samples = [Sample(f"{tier}, seed {seed}", id=seed) for seed in SPLITS["test"][:episodes]]
    return Task(samples, solver=play(tier), scorer=reward())
