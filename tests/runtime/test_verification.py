import json
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from geode_runtime import (
    Agent,
    Choice,
    Continue,
    Hooks,
    Limits,
    LLMJudge,
    Reply,
    Session,
    Strengthen,
    Tool,
    hooks,
)
from geode_runtime.errors import BadKey, GeodeError, ProviderUnavailable
from tests.runtime.scripted import Scripted, calling

WORK = Tool("work", "", {}, lambda _: "done")


def raises(*_):
    raise RuntimeError("broken")


def late(*_):
    return None


def answering(answer):
    return lambda *_: answer


# The actor's steps, the round limit, the stop and the structural miss.
STOPS = [
    (["answer"], 9, "natural", None),
    ([" "], 9, "natural", "empty_turn"),
    ([Reply("answ", finish="length")], 9, "natural", "model_action_required"),
    (["answer"], 1, "forced_text", None),
    ([""], 1, "forced_text", "empty_turn"),
    ([Reply("no", finish="refusal")], 1, "forced_text", "model_action_required"),
    ([calling("work"), ""], 9, "actionable_partial", None),
    ([calling("work"), Reply(finish="length")], 9, "actionable_partial", "model_action_required"),
    ([calling("work")], 2, "round_limit", None),
    ([ProviderUnavailable("down")], 9, "provider_unavailable", None),
]
JUDGES = {
    "pass": '{"passed": true}',
    "retry": '{"passed": false, "retry": true}',
    "final": '{"passed": false, "retry": false}',
    "unusable": "Looks good to me!",
    "timeout": ProviderUnavailable("timed out"),
}
BROKEN = {"raises": [raises], "late": [late]}
PRE = {
    "none": [],
    "requires": [answering(Strengthen(("Be brief.",)))],
    "misses": [answering(Strengthen((), ("too_long",)))],
    **BROKEN,
}
POST = {
    "none": [],
    **{
        actions: [answering(Choice(action)) for action in actions.split()]
        for actions in ("accept", "revise", "escalate", "accept revise", "escalate revise accept")
    },
    **BROKEN,
}
STOP = {"none": [], "continue": [answering(Continue("More."))], **BROKEN}


def expected_decision(miss, judge, pre, post, stop):
    """The rules, stated a second time."""
    judged = miss != "model_action_required" and judge not in ("unusable", "timeout")
    flawed = miss == "empty_turn" or pre == "misses"
    passed = judged and judge == "pass" and not flawed
    repairable = judged and (flawed or judge == "retry")
    if pre in BROKEN or post in BROKEN or stop in BROKEN or "escalate" in post:
        return "escalate"
    if "revise" in post or (post == "none" and repairable):
        return "escalate_budget_exhausted"
    if not passed:
        return "escalate"
    return "escalate_budget_exhausted" if stop == "continue" else "accept"


@pytest.mark.parametrize(("steps", "rounds", "stop_kind", "miss"), STOPS)
def test_nothing_completes_unverified_but_a_control_workflow(
    steps, rounds, stop_kind, miss, monkeypatch
):
    # `late` times out without the wait; the next test lets a real hook hang.
    def ask(hook, arguments, kind, seconds):
        if hook is late:
            raise hooks.VerificationError("late")
        return hooks.ask(hook, arguments, kind, seconds)

    monkeypatch.setattr("geode_runtime.verify.ask", ask)
    seen = Counter()
    for judge, pre, post, stop, repairs, verify in product(
        JUDGES, PRE, POST, STOP, (0, 2), (True, False)
    ):
        case = judge, pre, post, stop, repairs, verify
        model = Scripted(*steps, verdict=JUDGES[judge])
        limits = Limits(max_rounds=rounds, max_repairs=repairs)
        agent = Agent(model, "", [WORK], None, Hooks(PRE[pre], POST[post], STOP[stop]), limits)
        result = agent.run("task", verify=verify)
        seen[result.state] += 1
        if stop_kind in ("round_limit", "provider_unavailable"):
            assert (result.state, result.reason, model.cases) == ("stopped", stop_kind, []), case
        elif not verify:
            assert (result.state, result.reason) == ("completed", stop_kind), case
            assert not result.verified and not model.cases, case
        else:
            decision = expected_decision(miss, judge, pre, post, stop)
            assert result.decision == decision, case
            if decision == "accept":
                assert (result.state, result.reason) == ("completed", stop_kind), case
                assert result.verified and judge == "pass" and not miss, case
            else:
                assert (result.state, result.text) == ("held", ""), case
                assert result.reason == "external_verification_required", case
                assert result.pending_text is not None
            candidates = 1 + repairs if "budget" in decision and rounds > 1 else 1
            skipped = miss == "model_action_required" or pre in BROKEN
            assert len(model.cases) == (0 if skipped else candidates), case
            assert miss is None or miss in result.verdict.miss_codes, case
    assert seen.total() == 3200


@pytest.mark.parametrize("kind", ["pre_verify", "post_verify", "stop"])
@pytest.mark.parametrize("fault", ["hangs", "exits", "wrong type", "wrong field"])
def test_a_faulty_hook_escalates(kind, fault):
    release = threading.Event()
    hook = {
        "hangs": lambda *_: release.wait() and None,
        "exits": lambda *_: sys.exit(0),
        "wrong type": answering("accept"),
        "wrong field": lambda *_: Strengthen(miss_codes="bad"),
    }[fault]
    agent = Agent(Scripted("hi"), hooks=Hooks(**{kind: [hook]}), limits=Limits(hook_seconds=0.05))
    result = agent.run("task")
    release.set()
    assert (result.state, result.decision, result.verification_error) == ("held", "escalate", True)


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ('```json\n{"passed": true}\n```', "completed"),
        ('{"passed": "true"}', "held"),
        ('{"passed": true, "miss_codes": ["incorrect"]}', "held"),
        ('{"passed": false} {"passed": true}', "held"),
        ("{}", "held"),
        ("", "held"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "held"),
    ],
    ids=range(7),
)
def test_only_a_clear_pass_passes(reply, state):
    assert Agent(Scripted("hi", verdict=reply)).run("task").state == state


def test_a_late_verdict_is_no_verdict_and_the_judge_gets_no_more_than_the_time_left():
    timeouts = []

    def slow(request):
        timeouts.append(request.timeout)
        time.sleep(0.02)
        return '{"passed": true}'

    def run(**limits):
        return Agent(Scripted("hi", verdict=slow), limits=Limits(**limits)).run("task")

    assert run(judge_seconds=0.01).verification_error
    assert run().verified and run(max_seconds=60).verified
    assert timeouts[1] == 120 and timeouts[2] < 60


def test_the_judges_own_error_is_kept():
    result = Agent(Scripted("hi", verdict=BadKey("no"))).run("task")
    assert result.verification_error and isinstance(result.error, BadKey) and result.repairs == 0


def test_a_repair_gets_the_feedback_and_leaves_no_draft_behind():
    long_answer = "word " * 50_000
    model, session = Scripted("draft", long_answer), Session()

    def check(candidate):
        return Strengthen(["Say more."], ["too_short"] if candidate.text == "draft" else [])

    result = Agent(model, hooks=Hooks([check])).send(session, "task")
    assert (result.text, result.repairs, result.usage.calls) == (long_answer, 1, 4)
    feedback = model.requests[1].messages[-1].text
    assert "too_short" in feedback and "Say more." in feedback
    assert model.cases[1]["answer"] == long_answer
    assert model.cases[1]["requirements"] == ["Say more."]
    assert [message.text for message in session.messages] == ["task", long_answer]


def test_personal_observations_never_reach_another_model_even_turns_later():
    mail = Tool("mail", "", {}, lambda _: "private letter", personal=True)
    other, session = Scripted(), Session()
    agent = Agent(Scripted(calling("mail"), "summary"), tools=[mail], judge=LLMJudge(other))
    assert agent.send(session, "read").state == "held"
    session.approve()
    assert agent.send(session, "again").state == "held"
    assert other.cases == []
    assert Agent(Scripted(calling("mail"), "summary"), tools=[mail]).run("read").verified


def test_a_control_workflow_covers_one_run_only():
    failing = '{"passed": false, "retry": false}'
    agent, session = Agent(Scripted(RuntimeError("bug"), "hi", verdict=failing)), Session()
    with pytest.raises(RuntimeError):
        agent.send(session, "task", verify=False)
    assert agent.resume(session).state == "held"
    with pytest.raises(GeodeError, match="is held"):
        agent.send(session, "repeat that", verify=False)

    together = threading.Barrier(8)
    agent = Agent(Scripted(lambda _: str(together.wait()), verdict=failing))
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda verify: agent.run("task", verify=verify), [True, False] * 4)
    assert [result.decision for result in results] == ["escalate", "unverified"] * 4


def test_nothing_in_a_held_result_shows_the_answer():
    result = Agent(Scripted("SECRET", verdict="I think SECRET is fine")).run("task")
    assert result.pending_text == "SECRET"
    assert "SECRET" not in json.dumps(result.public()) + repr(result)
