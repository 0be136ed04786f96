"""An agent that knows only MCP plays a curriculum. It needs: pip install openai-agents

OPENAI_MODEL names its model, and the SDK reads OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import asyncio
import os

import agents
import agents.mcp
import openai

import rigline

agents.set_tracing_disabled(True)


async def play(url: str, episodes: int) -> None:
    model = agents.OpenAIChatCompletionsModel(os.environ["OPENAI_MODEL"], openai.AsyncOpenAI())
    for _ in range(episodes):
        # Each connection plays one episode.
        tools = agents.mcp.MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=600)
        async with tools:
            agent = agents.Agent("player", model=model, mcp_servers=[tools])
            await agents.Runner.run(agent, "Get your task, and do it.", max_turns=100)


def train(rig: rigline.Client, curriculum: rigline.Curriculum) -> rigline.Report:
    asyncio.run(play(rig.openenv_url(curriculum) + "/mcp", episodes=2))
    return curriculum.end_epoch(max_steps=1000)


if __name__ == "__main__":
    with rigline.serve(openenv=True) as rig:
        print(train(rig, rig.curriculum("cards", env="game24")))
