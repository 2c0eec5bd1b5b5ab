import itertools
import json
import random
import subprocess
import sys
import time

import pytest

from geode_runtime import Agent, Limits, Reply, Session, Tool, ToolCall, ToolResult, Usage, Watch
from geode_runtime.errors import (
    ContextOverflow,
    GeodeError,
    Outage,
    QuotaExhausted,
    ToolError,
    UnparsableToolCall,
)
from geode_runtime.store import Store
from tests.runtime.scripted import Scripted, calling

NUMBERS = itertools.count()


def fails(_):
    raise ToolError(f"failure {next(NUMBERS)}")


TOOLS = [
    Tool("same", "", {}, lambda _: "same"),
    Tool("new", "", {}, lambda _: str(next(NUMBERS))),
    Tool("fails", "", {}, fails),
    Tool("slow", "", {}, lambda _: time.sleep(0.02) or "late"),
]


@pytest.mark.parametrize(
    ("step", "limits", "reason", "calls"),
    [
        (calling("new"), {}, "round_limit", 50),
        (calling("same"), {}, "no_progress", 5),
        (lambda r: calling("same", f'{{"n": {len(r.messages) % 4}}}'), {}, "no_progress", 6),
        (calling("fails"), {}, "repeated_failure", 5),
        (calling("new", usage=Usage(1, cost_usd=2.0)), {}, "cost_limit", 3),
        (calling("new", usage=Usage(1, 3_000_000, cost_usd=None)), {}, "cost_limit", 2),
        (calling("new", text="x" * 1_000_000), {}, "context_limit", 2),
        (calling("slow"), {"max_seconds": 0.01}, "time_limit", None),
        (calling("nope"), {"max_invalid_calls": 0}, "invalid_tool_call", 1),
        (ContextOverflow("long"), {}, "context_limit", 1),
        (UnparsableToolCall("bad"), {}, "invalid_tool_call", 1),
        (Outage("down"), {}, "provider_unavailable", 1),
        (QuotaExhausted("broke"), {}, "provider_refused", 1),
    ],
)
def test_guards(step, limits, reason, calls):
    model = Scripted(step)
    result = Agent(model, tools=TOOLS, limits=Limits(**limits)).run("task")
    assert (result.state, result.reason, result.text, model.cases) == ("stopped", reason, "", [])
    assert calls in (None, len(model.requests))
    assert result.error is (step if isinstance(step, Exception) else None)


def test_the_last_round_forbids_tools():
    model = Scripted(lambda request: "Here." if request.text_only else calling("new"))
    result = Agent(model, tools=TOOLS, limits=Limits(max_rounds=3)).run("task")
    assert (result.reason, result.rounds, result.verified) == ("forced_text", 3, True)


def test_a_caller_owns_the_tools_over_many_turns():
    batch = Reply(tool_calls=(ToolCall("", "ask", '{"q": 1}'), ToolCall("", "ask", "")))
    model = Scripted(batch, "first", calling("ask"), "second")
    agent, session = Agent(model, "policy", [Tool("ask", "", {})]), Session()
    calls = agent.send(session, "one")
    assert [json.loads(call.arguments) for call in calls] == [{"q": 1}, {}] and not model.cases
    with pytest.raises(GeodeError, match="waits for"):
        agent.submit(session, [ToolResult(calls[0].id, "only one")])
    assert agent.submit(session, [ToolResult(call.id, "real") for call in calls]).text == "first"
    (call,) = agent.send(session, "two", verify=False)
    result = agent.submit(session, [ToolResult(call.id, "real")])
    assert (result.text, result.decision, len(model.cases)) == ("second", "unverified", 1)
    roles = " ".join(message.role for message in model.requests[-1].messages)
    assert roles == "system user assistant tool tool assistant user assistant tool"


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (calling("nope"), "unknown_tool"),
        (calling("new", '{"a": '), "malformed_arguments"),
        (calling("new", "[1]"), "malformed_arguments"),
        (calling("new", "[" * 100_000), "malformed_arguments"),
        (Reply(reasoning=({"type": "reasoning"},)), "reasoning_only"),
        (Reply(), "empty_reply"),
    ],
)
def test_the_actors_slips_are_noted_and_can_be_recovered_from(step, fault):
    model = Scripted(step, "Sorry.")
    result = Agent(model, tools=TOOLS).run("task")
    assert (result.text, result.faults) == ("Sorry.", (fault,))
    assert all(c.arguments == "{}" for m in model.requests[1].messages for c in m.tool_calls)


def test_a_spending_cap_stops_before_the_next_call_and_resuming_verifies_the_same_candidate():
    model, session, roles = Scripted("answer"), Session(), []
    agent = Agent(model, watch=Watch(on_usage=lambda role, _: roles.append(role) or True))
    assert agent.send(session, "task").reason == "cost_limit" and not model.cases
    assert agent.resume(session).verified
    assert roles == ["actor", "judge"]


def test_waiting_on_the_provider_can_be_kept_off_the_clock():
    def queued(request):
        time.sleep(0.2)
        request.on_wait(60)
        return "hi"

    for counted, state in (True, "stopped"), (False, "completed"):
        limits = Limits(max_seconds=0.15, count_waiting=counted)
        assert Agent(Scripted(queued), limits=limits).run("task").state == state


def test_cancelling_skips_the_tools_and_a_new_turn_closes_their_calls():
    model, session = Scripted(calling("new"), "fine"), Session()
    agent = Agent(model, tools=TOOLS, watch=Watch(cancelled=lambda: bool(model.requests)))
    assert agent.send(session, "task").reason == "cancelled"
    assert Agent(model, tools=TOOLS).send(session, "never mind").text == "fine"
    assert session.messages[2].failed


class Killed(BaseException):
    pass


def test_no_call_runs_twice_wherever_the_process_dies(tmp_path):
    class Dying(Store):
        def checkpoint(self, session, events):
            if rng.random() < 0.2 and ran:
                raise Killed
            super().checkpoint(session, events)

    def actor(request):
        done = sum(message.role == "tool" for message in request.messages)
        calls = tuple(ToolCall(f"c{n}", "act", f'{{"n": {done + n}}}') for n in range(3))
        return Reply(tool_calls=calls) if done < 6 else "Done."

    rng, store, deaths = random.Random(0), Dying(tmp_path / "home"), 0
    for _ in range(8):
        ran, session, result = [], Session(), None
        act = Tool("act", "", {}, lambda arguments, ran=ran: ran.append(arguments["n"]) or "ok")
        agent = Agent(Scripted(actor), tools=[act], store=store)
        while result is None:
            try:
                result = agent.resume(session) if ran else agent.send(session, "task")
            except Killed:
                deaths, session = deaths + 1, store.load(session.id)
                result = session.result() if session.turn.state else None
        assert result.verified and ran == list(range(6))
    assert deaths > 15


def test_records_are_written_and_failing_to_write_changes_nothing(tmp_path):
    store = Store(tmp_path / "home")
    Agent(Scripted(calling("new"), "hi", verdict="?"), tools=TOOLS, store=store).run("task")
    with store.transaction() as db:
        kinds = [kind for (kind,) in db.execute("SELECT kind FROM timeline")]
        assert kinds == ["evidence", "evidence", "decision", "pending", "end"]
        assert db.execute("SELECT kind FROM ledger").fetchall() == [("verification_policy",)]
    (store.home / "geode.db").write_text("damaged" * 1000)
    assert Agent(Scripted("hi"), store=store).run("task").verified


def test_scripted_use_imports_nothing_heavy():
    code = "import sys, geode_runtime.client, geode_runtime.tools.files; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "genai_prices", "sqlite3", "mcp", "crucible"} & set(modules)
