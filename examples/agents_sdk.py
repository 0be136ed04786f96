"""Evaluates an agent that is built on the OpenAI Agents SDK: pip install openai-agents

OPENAI_MODEL names its model, and the SDK reads OPENAI_API_KEY and OPENAI_BASE_URL.
"""

import json
import os
from typing import Any

import agents
import openai

import rigline

agents.set_tracing_disabled(True)
model = agents.OpenAIChatCompletionsModel(os.environ["OPENAI_MODEL"], openai.AsyncOpenAI())


def tool_for(episode: rigline.Episode, tool: dict[str, Any]) -> Any:
    async def call(_: object, arguments: str) -> Any:
        await episode.step({"name": tool["name"], "arguments": json.loads(arguments)})
        return episode.observation["text"]

    name, text, schema = tool["name"], tool["description"], tool["parameters"]
    return agents.FunctionTool(name, text, schema, call, strict_json_schema=False)


async def play(episode: rigline.Episode) -> None:
    agent = agents.Agent(
        "player",
        model=model,
        tools=[tool_for(episode, tool) for tool in episode.tools],
        # A step after the end raises, so the agent calls one tool at a time, and stops there.
        model_settings=agents.ModelSettings(parallel_tool_calls=False),
        tool_use_behavior=lambda *_: agents.ToolsToFinalOutputResult(episode.ended, "Done."),
    )
    await agents.Runner.run(agent, episode.observation["text"], max_turns=100)


if __name__ == "__main__":
    with rigline.serve() as rig:
        print(rig.evaluate("game24", rigline.EpisodePolicy(play, concurrency=16), seeds=range(4)))
