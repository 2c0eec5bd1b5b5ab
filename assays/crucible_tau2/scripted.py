"""Scripted models for telecom. They need no key and measure nothing about a real model.

The actor carries out the policy's lines of this form, in order, and forgets some at random:

    - If `check_network_status` shows "Airplane Mode: ON", use `toggle_airplane_mode`.
    - If the account shows "over the data limit", use `refuel_data(gb_amount=2)`.

It calls its own tools and asks the customer to use any other. Like a real model it sees only
the request, so never a task's expected actions.
"""

import json
import re
from collections.abc import Generator, Mapping
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple
from zlib import crc32

from geode_runtime import Model, Reply, Request, ToolCall, Usage

FORGETS = 0.08
TODAY = "2025-02-25"  # As tau2's telecom policy tells the agent.

_RULE = re.compile(r'^- If (?:the account|`(.+?)`) shows "(.*?)", (.+)$', re.MULTILINE)
_QUOTED = re.compile(r"`(.+?)`")
_ARGUMENT = re.compile(r'(\w+)=("[^"]*"|\d+(?:\.\d+)?)')
_FREE = Usage(calls=1)

# Yields the actor's replies, and is sent the answer of the tool or customer to each.
Script = Generator[Reply, str, Any]


class _Rule(NamedTuple):
    check: str
    sign: str
    steps: list[str]


@lru_cache(maxsize=16)
def _read(prompt: str) -> tuple[list[_Rule], int]:
    found = _RULE.findall(prompt)
    rules = [_Rule(check, sign, _QUOTED.findall(steps)) for check, sign, steps in found]
    return rules, crc32(prompt.encode())


def _say(text: str) -> Reply:
    return Reply(text, usage=_FREE)


def _call(request: Request, name: str, arguments: Mapping[str, Any]) -> Reply:
    call = ToolCall(f"call_{len(request.messages)}", name, json.dumps(arguments))
    return Reply(tool_calls=(call,), usage=_FREE)


def _parse(step: str) -> tuple[str, dict[str, Any]]:
    name, _, arguments = step.partition("(")
    return name, {key: json.loads(value) for key, value in _ARGUMENT.findall(arguments)}


class _Call:
    """The actor's side of one support call."""

    def __init__(self, request: Request, complaint: str) -> None:
        self._request, self._complaint = request, complaint
        self._tools = {tool.name: tool for tool in request.tools}
        self._known: dict[str, Any] = {"summary": "The policy calls for a person."}

    def script(self) -> Script:
        rules, wording = _read(self._request.messages[0].text)
        # Any rewording changes the slips: a shared seed does not make a real model repeat itself.
        chance = Random((self._request.seed or 0) ^ wording)
        seen: dict[str, str] = {}
        for check, sign, steps in rules:
            if chance.random() < FORGETS:
                continue
            if check not in seen:
                seen[check] = yield from (self._use(check) if check else self._account())
            for step in steps if sign in seen[check] else ():
                yield from self._use(step)
                if step == "transfer_to_human_agents":
                    yield _say("You are being transferred to a person.")
        yield _say("That is all that I can do. Goodbye.")

    def _use(self, step: str) -> Script:
        name, arguments = _parse(step)
        if name not in self._tools:
            return (yield _say(f"Please use `{step}` and tell me what you see."))
        wanted = self._tools[name].parameters.get("required", ())
        known = {key: self._known[key] for key in wanted if key in self._known}
        return (yield _call(self._request, name, known | arguments))

    def _account(self) -> Script:
        phone = re.findall(r"\d{3}-\d{3}-\d{4}", self._complaint)[0]
        customer = json.loads(
            (yield from self._use(f'get_customer_by_phone(phone_number="{phone}")'))
        )
        for line_id in customer["line_ids"]:
            line = json.loads((yield from self._use(f'get_details_by_id(id="{line_id}")')))
            if line["phone_number"] == phone:
                break
        self._known |= {"customer_id": customer["customer_id"], "line_id": line_id}
        data = json.loads((yield from self._use("get_data_usage")))
        bills = json.loads((yield from self._use("get_bills_for_customer")))
        overdue = [bill["bill_id"] for bill in bills if bill["status"] == "Overdue"]
        self._known["bill_id"] = overdue[0] if overdue else None
        ended = line["status"] == "Suspended" and (line["contract_end_date"] or TODAY) < TODAY
        findings = {
            "an ended contract": ended,
            "an overdue bill": overdue,
            "no roaming abroad": "abroad" in self._complaint and not line["roaming_enabled"],
            "over the data limit": float(data["data_used_gb"]) >= float(data["data_limit_gb"]),
        }
        return ", ".join(finding for finding, holds in findings.items() if holds)


class ScriptedActor:
    def complete(self, request: Request) -> Reply:
        """It keeps no state: the script is played again through all that it has heard."""
        complaint, *answers = (m.text for m in request.messages if m.role in ("user", "tool"))
        script = _Call(request, complaint).script()
        reply = next(script)
        for answer in answers:
            reply = script.send(answer)
        return reply


class ScriptedCustomer:
    """States the problem, works the phone as asked and reads out what it shows."""

    def complete(self, request: Request) -> Reply:
        scenario, *earlier, last = request.messages
        if not earlier:
            facts = re.findall(r"(?:Reason for call|Known info):\s*(.+)", scenario.text)
            return _say("My notes say: " + " ".join(facts))
        if last.role == "tool":
            return _say(last.text)
        if step := _QUOTED.search(last.text):
            return _call(request, *_parse(step[1]))
        return _say("###TRANSFER###" if "transferred" in last.text else "###STOP###")


class ScriptedJudge:
    """Passes any answer that says something."""

    def complete(self, request: Request) -> Reply:
        answer = json.loads(request.messages[-1].text)["answer"]
        return _say(json.dumps({"passed": bool(answer.strip())}))


MODELS: dict[str, Model] = {
    "actor": ScriptedActor(),
    "user": ScriptedCustomer(),
    "judge": ScriptedJudge(),
}
