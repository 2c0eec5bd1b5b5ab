"""Sends the verifier's own model call, which upstream tau2 makes on retail, to the grader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic import BaseModel

from crucible_tau2 import library as tau2
from crucible_tau2.metering import Models
from geode_runtime import Message, Request

_episode: ContextVar[tuple[Models, Any]] = ContextVar("episode")


class _Grade(BaseModel):
    expectedOutcome: str
    metExpectation: bool
    reasoning: str


class _Grades(BaseModel):
    results: list[_Grade]


@contextmanager
def graded_by(models: Models, task: Any) -> Iterator[None]:
    token = _episode.set((models, task))
    try:
        yield
    finally:
        _episode.reset(token)


def _generate(messages: Sequence[Any], **_: Any) -> Any:
    models, task = _episode.get()
    prompt = [Message(message.role, message.content) for message in messages]

    def ask(seed: int) -> _Grades:
        text = models.complete("grader", Request(prompt, seed=seed)).text
        grades = _Grades.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        # tau2 would count a statement that got no grade as met.
        if len(grades.results) != len(task.evaluation_criteria.nl_assertions):
            raise ValueError("it did not grade each statement once")
        return grades

    content = models.insist("grader", ask).model_dump_json()
    return tau2.AssistantMessage(role="assistant", content=content)


tau2.evaluator_nl_assertions.generate = _generate
