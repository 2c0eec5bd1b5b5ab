"""GEODE: a harness in which a model's wish to stop is a proposal, and verification completes it."""

from geode_runtime.agent import Agent, Step
from geode_runtime.guards import Limits, Watch
from geode_runtime.hooks import Candidate, Choice, Continue, Hooks, Strengthen
from geode_runtime.judge import Judge, LLMJudge
from geode_runtime.model import Message, Model, Reply, Request, Tool, ToolCall, ToolResult, Usage
from geode_runtime.result import Decision, Fault, Result, State, TerminationReason, Verdict
from geode_runtime.session import Session

__all__ = [
    "Agent",
    "Candidate",
    "Choice",
    "Continue",
    "Decision",
    "Fault",
    "Hooks",
    "Judge",
    "LLMJudge",
    "Limits",
    "Message",
    "Model",
    "Reply",
    "Request",
    "Result",
    "Session",
    "State",
    "Step",
    "Strengthen",
    "TerminationReason",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Usage",
    "Verdict",
    "Watch",
]
