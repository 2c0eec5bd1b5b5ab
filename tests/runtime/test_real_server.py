"""Opt-in: the wire formats against any real endpoint. It asks nothing of the model's wits.

Set GEODE_TEST_BASE_URL, and if needed GEODE_TEST_OPTIONS: a JSON object of [model] keys.
"""

import json
import os

import pytest

from geode_runtime import Agent, Limits, Message, Request, Session, ToolCall
from geode_runtime.client import ModelConfig, connect
from geode_runtime.tools import tool

URL = os.environ.get("GEODE_TEST_BASE_URL")
pytestmark = pytest.mark.skipif(not URL, reason="GEODE_TEST_BASE_URL is not set")


@pytest.fixture(params=["chat", "responses"])
def model(request):
    options = {"model": "default", "base_url": URL, "api": request.param, "max_output_tokens": 2000}
    return connect(ModelConfig(**options | json.loads(os.environ.get("GEODE_TEST_OPTIONS", "{}"))))


def example(city):
    """Very small models call a tool only after seeing it done."""
    call = ToolCall(f"call_{city}", "get_weather", f'{{"city": "{city}"}}')
    return [
        Message("user", f"What is the weather in {city}?"),
        Message("assistant", tool_calls=(call,)),
        Message("tool", "rainy", call_id=call.id),
        Message("assistant", f"It is rainy in {city}."),
    ]


def test_text_and_usage(model):
    reply = model.complete(Request([Message("user", "Say hello.")]))
    assert reply.text and reply.usage.input_tokens > 0 and reply.usage.output_tokens > 0


def test_a_tool_round_trip_and_the_judge(model):
    asked = []

    def get_weather(city: str) -> str:
        """The weather in a city."""
        asked.append(city)
        return "sunny"

    agent = Agent(model, "Use the tool.", [tool(get_weather)], limits=Limits(max_repairs=0))
    results = []
    for _ in range(5):  # Sampling may lead a small model astray.
        asked.clear()
        session = Session(example("Oslo") + example("Lima"))
        results.append(result := agent.send(session, "What is the weather in Paris?"))
        if asked and result.verdict and not result.error:
            break
    assert asked and result.verdict and not result.error, [r.error for r in results]
    assert result.usage.calls > result.rounds >= 2
    assert result.text or result.pending_text
