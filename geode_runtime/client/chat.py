"""The Chat Completions wire format."""

import json

from geode_runtime.client.config import GOOGLE, OPENAI, ModelConfig
from geode_runtime.client.faults import Transient
from geode_runtime.client.prices import metered
from geode_runtime.model import Finish, Json, Message, Reply, Request, ToolCall

PATH = "chat/completions"
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
_FINISHES: dict[object, Finish] = {"length": "length", "content_filter": "refusal"}


def encode(config: ModelConfig, request: Request) -> Json:
    messages = [m for m in request.messages if m.role != "assistant" or m.text or m.tool_calls]
    body: Json = {"model": config.model, "messages": [_message(m) for m in messages]}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters,
                },
            }
            for t in request.tools
        ]
        if request.text_only:
            body["tool_choice"] = "none"
    if request.schema and config.structured_output:
        body["response_format"] = response_format(request.schema)
    if request.seed is not None and config.host != GOOGLE:  # Google has refused the field.
        body["seed"] = request.seed
    if config.effort:
        body["reasoning_effort"] = config.effort
    if config.temperature is not None:
        body["temperature"] = config.temperature
    if limit := config.max_output_tokens:
        body["max_completion_tokens" if config.host == OPENAI else "max_tokens"] = limit
    return body


def response_format(schema: Json) -> Json:
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": schema},
    }


def _message(message: Message) -> Json:
    wire: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    elif message.tool_calls:
        wire["content"] = message.text or None
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **(call.signature or {}),
            }
            for call in message.tool_calls
        ]
        for item in message.reasoning:
            wire |= {name: item[name] for name in _REASONING_FIELDS if name in item}
    return wire


def decode(config: ModelConfig, body: Json) -> Reply:
    choice = body["choices"][0]
    if choice.get("finish_reason") == "error":
        raise Transient(f"{config.model} failed in the middle of its reply.")
    message, usage = choice["message"], body.get("usage") or {}
    text = message.get("content") or message.get("refusal") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    reasoning = {name: message[name] for name in _REASONING_FIELDS if message.get(name)}
    finish = _FINISHES.get(choice.get("finish_reason"), "stop")
    sent, received = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if sent and usage.get("total_tokens"):  # Google counts thinking in the total alone.
        received = max(received or 0, usage["total_tokens"] - sent)
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Reply(
        text,
        tuple(_call(call) for call in message.get("tool_calls") or ()),
        (reasoning,) if reasoning else (),
        metered(config, sent, received, cached),
        "refusal" if message.get("refusal") else finish,
    )


def _call(wire: Json) -> ToolCall:
    arguments = wire["function"].get("arguments") or ""
    return ToolCall(
        str(wire.get("id") or ""),
        str(wire["function"].get("name") or ""),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
        {"extra_content": wire["extra_content"]} if "extra_content" in wire else None,
    )
