"""Compares the assay with stock tau2. `python -m tests.tau2.parity` does so on every base task."""

import copy
import json
import os
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import patch

from crucible_tau2 import library as tau2

from tests.tau2.plays import DOMAINS, Stage, as_reply, catalog, expected_actions, grades, play

_STRAY_WRITES = {
    "telecom": [
        {"name": "connect_vpn", "arguments": {}, "requestor": "user"},
        {
            "name": "refuel_data",
            "arguments": {"customer_id": "C1001", "line_id": "L1002", "gb_amount": 1},
        },
    ],
    "retail": [
        {
            "name": "cancel_pending_order",
            "arguments": {"order_id": "#W5918442", "reason": "no longer needed"},
        }
    ],
    "airline": [
        {"name": "send_certificate", "arguments": {"user_id": "mia_li_3668", "amount": 50}}
    ],
}


def kinds(domain, source):
    actions = expected_actions(source)
    return {
        "correct": actions,
        "truncated": actions[:-1],
        "wrong write": [*actions, *_STRAY_WRITES[domain]],
        "do nothing": None,
    }


def stock(domain, source, lines):
    """tau2's own agent, user, orchestrator, environment and verifier, on scripted replies."""
    lines = lines | {"grader": [grades(source)]}
    requests = {role: [] for role in lines}

    def generate(role):
        def reply(messages, **_):
            asked = requests[role]
            asked.append([(message.role, message.content or "") for message in messages])
            said = as_reply(lines[role][len(asked) - 1], len(asked))
            calls = [
                tau2.ToolCall(id=call.id, name=call.name, arguments=json.loads(call.arguments))
                for call in said.tool_calls
            ]
            return tau2.AssistantMessage(
                role="assistant", content=said.text or None, tool_calls=calls or None
            )

        return reply

    callers = {
        "actor": sys.modules[tau2.LLMAgent.__module__],
        "user": sys.modules[tau2.UserSimulator.__module__],
        "grader": tau2.evaluator_nl_assertions,
    }
    task = tau2.Task.model_validate(copy.deepcopy(source))
    environment = tau2.registry.get_env_constructor(domain)()
    with ExitStack() as stack:
        for role, module in callers.items():
            stack.enter_context(patch.object(module, "generate", generate(role)))
        user_tools = None
        if phone := environment.user_tools:
            # As in a new process: stock tau2 would pass these on from episode to episode.
            details = phone.default_vpn_details.model_copy()
            stack.enter_context(patch.object(type(phone), "default_vpn_details", details))
            user_tools = []
        simulation = tau2.Orchestrator(
            domain=domain,
            agent=tau2.LLMAgent(tools=[], domain_policy=environment.get_policy(), llm="play"),
            user=tau2.UserSimulator(
                tools=user_tools, instructions=str(task.user_scenario), llm="play"
            ),
            environment=environment,
            task=task,
            max_steps=200,
        ).run()
        info = tau2.evaluate_simulation(simulation, task, tau2.EvaluationType.ALL, False, domain)
    return info.model_dump(mode="json", exclude_none=True), requests


def compare(domain, task_ids, seed=0):
    """Each case's name, our reward, and whether all findings and prompts equal stock tau2's."""
    sources = [catalog(domain).source(task_id) for task_id in task_ids]
    cases = [
        (kind, source, play(source, actions))
        for source in sources
        for kind, actions in kinds(domain, source).items()
    ]
    random.Random(seed).shuffle(cases)
    stage = Stage(domain, os.devnull)
    with ThreadPoolExecutor(16) as pool:
        ours = list(pool.map(lambda n: stage.run(*cases[n][1:], seed=n), range(len(cases))))
    for n, ((kind, source, lines), result) in enumerate(zip(cases, ours, strict=True)):
        info, requests = stock(domain, source, lines)
        same = (
            result["reward"] == info["reward"]
            and result["trajectory"]["simulation"]["reward_info"] == info
            and all(stage.requests[n][role] == asked for role, asked in requests.items())
        )
        yield kind, source["id"], result["reward"], same


if __name__ == "__main__":
    differences = 0
    for name in sys.argv[1:] or DOMAINS:
        rows = list(compare(name, catalog(name).split("base")))
        passed = Counter(kind for kind, _, reward, _ in rows if reward)
        differing = [row[:2] for row in rows if not row[3]]
        print(f"{name}: {len(rows) - len(differing)} of {len(rows)} equal; passed: {dict(passed)}")
        print(*differing, sep="\n", end="", flush=True)
        differences += len(differing)
    sys.exit(bool(differences))
