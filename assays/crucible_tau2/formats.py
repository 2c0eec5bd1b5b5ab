"""A stored trajectory as text for the operator, and in tau2's own results format."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from crucible_tau2.catalog import Catalog
from crucible_tau2.settings import Settings

TRAJECTORY_FORMAT = 1
_SPEAKERS = {"assistant": "agent", "user": "customer"}


def transcript(trajectory: dict[str, Any]) -> str:
    simulation = trajectory["simulation"]
    lines = [line for message in simulation["messages"] for line in _said(message)]
    info = simulation["reward_info"]
    lines += ["", f"Ended by {simulation['termination_reason']} with reward {info['reward']:g}."]
    if trajectory["note"]:
        lines.append(trajectory["note"])
    if info["reward"] < 1:
        lines += (f"Not met: {finding}" for finding in _unmet(info))
    return "\n".join(lines)


def _said(message: dict[str, Any]) -> Iterator[str]:
    if message["role"] == "tool":
        yield _entry("  error" if message["error"] else "  result", message.get("content", ""))
        return
    speaker = _SPEAKERS[message["role"]]
    if message.get("content"):
        yield _entry(speaker, message["content"])
    for call in message.get("tool_calls", ()):
        yield _entry(f"{speaker} calls", _call(call["name"], call["arguments"]))


def _entry(label: str, text: str) -> str:
    return f"{label}: " + "\n    ".join(text.splitlines())


def _call(name: str, arguments: dict[str, Any]) -> str:
    return f"{name}({json.dumps(arguments, ensure_ascii=False) if arguments else ''})"


def _unmet(info: dict[str, Any]) -> Iterator[str]:
    if info.get("reward_breakdown", {}).get("DB") == 0:
        yield "the database should be as the expected actions leave it"
    for check in info.get("env_assertions", ()):
        if not check["met"]:
            yield _call(check["env_assertion"]["func_name"], check["env_assertion"]["arguments"])
    for check in info.get("action_checks", ()):
        if not check["action_match"]:
            yield "expected " + _call(check["action"]["name"], check["action"]["arguments"])
    for check in (*info.get("communicate_checks", ()), *info.get("nl_assertions", ())):
        if not check["met"]:
            yield check.get("nl_assertion") or f"tell the customer {check['info']!r}"


def results(
    trajectories: Sequence[dict[str, Any]], settings: Settings, catalog: Catalog, policy: str
) -> dict[str, Any]:
    """What `tau2 run` saves. A task's trials are numbered in the order given."""
    trials: Counter[str] = Counter()
    simulations = []
    for trajectory in trajectories:
        task_id = trajectory["simulation"]["task_id"]
        simulations.append(trajectory["simulation"] | {"trial": trials[task_id]})
        trials[task_id] += 1
    info = {
        "git_commit": "unknown",
        "num_trials": max(trials.values(), default=0),
        "max_steps": settings.max_steps,
        "max_errors": settings.max_errors,
        "user_info": {"implementation": "user_simulator", "llm": settings.user.model},
        "agent_info": {"implementation": "geode_runtime", "llm": settings.actor.model},
        "environment_info": {"domain_name": settings.domain, "policy": policy},
    }
    tasks = [catalog.source(task_id) for task_id in trials]
    return {"info": info, "tasks": tasks, "simulations": simulations}
