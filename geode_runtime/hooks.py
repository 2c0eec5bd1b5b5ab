"""What hooks see and what they may answer. None of their answers can make a candidate pass."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Literal, TypeVar

from pydantic.dataclasses import dataclass as validated

from geode_runtime.errors import VerificationError
from geode_runtime.model import Message
from geode_runtime.result import TerminationReason, Verdict

Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Candidate:
    session: str
    task: str
    text: str
    stop: TerminationReason
    attempt: int  # From 1.
    instructions: str
    messages: tuple[Message, ...]  # What led to it, without earlier drafts.
    personal: bool
    requirements: tuple[str, ...] = ()


@validated(frozen=True)
class Strengthen:
    """Requirements go to the judge and into any repair. A miss code fails the candidate."""

    requirements: tuple[str, ...] = ()
    miss_codes: tuple[str, ...] = ()


@validated(frozen=True)
class Choice:
    action: Literal["accept", "revise", "escalate"]
    instruction: str = ""


@validated(frozen=True)
class Continue:
    instruction: str


@dataclass(frozen=True, slots=True)
class Hooks:
    pre_verify: Sequence[Callable[[Candidate], Strengthen | None]] = ()
    post_verify: Sequence[Callable[[Candidate, Verdict], Choice | None]] = ()
    stop: Sequence[Callable[[Candidate, Verdict], Continue | None]] = ()


def ask(
    hook: Callable[..., object], arguments: tuple[object, ...], kind: type[Answer], seconds: float
) -> Answer | None:
    """Call a hook. Raises if it does, if it is late, or if it answers anything but a `kind`."""
    name = getattr(hook, "__name__", type(hook).__name__)
    outcome: Future[object] = Future()

    def call() -> None:
        try:
            outcome.set_result(hook(*arguments))
        except BaseException as error:  # Also sys.exit() in a hook.
            outcome.set_exception(error)

    # A daemon thread, since a hook that never returns must not keep the process alive.
    threading.Thread(target=call, daemon=True).start()
    if not wait([outcome], max(seconds, 0)).done:
        raise VerificationError(f"The hook {name} gave no answer within {seconds:.3g} s.")
    if error := outcome.exception():
        raise VerificationError(f"The hook {name} raised {error!r}.") from error
    answer = outcome.result()
    if answer is not None and not isinstance(answer, kind):
        raise VerificationError(f"The hook {name} must return a {kind.__name__} or None.")
    return answer
