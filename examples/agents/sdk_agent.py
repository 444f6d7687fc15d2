"""An agent on the OpenAI Agents SDK (`pip install openai-agents`), with its own prompt and its own loop.

    lost-update eval 'cmd:python examples/agents/sdk_agent.py MODEL {mcp_url} {instruction}' --tiers T1,T2,T3

It reads OPENAI_API_KEY, and OPENAI_BASE_URL for another endpoint.
"""

import asyncio
import sys
from contextlib import suppress

from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI

from agents import Agent, MaxTurnsExceeded, OpenAIChatCompletionsModel, Runner, set_tracing_disabled

PROMPT = "You maintain documents that other people edit too. Do the task with the tools, and then submit."


async def main(model: str, mcp_url: str, instruction: str) -> None:
    set_tracing_disabled(True)
    async with MCPServerStreamableHttp(
        {"url": mcp_url}, client_session_timeout_seconds=60
    ) as tools:
        agent = Agent(
            name="editor",
            instructions=PROMPT,
            model=OpenAIChatCompletionsModel(model, AsyncOpenAI()),
            mcp_servers=[tools],
            tool_use_behavior={"stop_at_tool_names": ["submit"]},
        )
        with suppress(
            MaxTurnsExceeded
        ):  # that is bad play, and a crash would leave the episode without a score
            await Runner.run(agent, instruction, max_turns=20)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
