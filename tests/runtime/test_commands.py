import json
import signal
import sqlite3
import threading

import pytest

from tests.runtime.loopback import STALL, Loopback, call, fail, raw, say, verdict
from tests.runtime.scripted import configure, geode, geode_json, on, start

DOUBT = verdict(False, miss_codes=["unsupported"], reflection="SECRET is unproven", retry=False)


def test_a_task_is_done_in_the_folder_and_the_conversation_goes_on(folder):
    steps = [call("write_file", path="a.txt", content="hi"), say("Written."), say("a.txt")]
    with Loopback(steps) as server:
        first = geode_json("run", "Write hi.", *on(server), "--judge-model", "strict")
        assert (first["state"], first["reason"], first["text"]) == (
            "completed",
            "natural",
            "Written.",
        )
        assert "nothing left" in geode("resume", first["session"], code=2).stderr
        assert geode("resume", first["session"], "Where?").stdout == "a.txt\n"
    assert (folder / "a.txt").read_text() == "hi" and first["cost_usd"] is None
    assert [seen.body["model"] for seen in server.seen if seen.is_judge] == ["strict", "strict"]
    assert first["session"] in geode("sessions").stdout


def test_a_held_answer_shows_only_in_review_until_it_is_approved():
    with Loopback([say("SECRET\x1b[2J")], judge=[DOUBT]) as server:
        held = geode("run", "Answer.", *on(server), code=1)
        session = geode_json("sessions")["session"]
        replies = [held, geode("sessions"), geode("sessions", "--json")]
        replies += [geode("result", session, code=1), geode("result", session, "--json", code=1)]
        replies += [geode("resume", session, code=2), geode("resume", session, "Repeat.", code=2)]
    assert not any("SECRET" in reply.output for reply in replies)
    assert "SECRET\\x1b[2J" in geode("review", session).stdout
    approved = geode_json("review", session, "--approve")
    assert (approved["text"], approved["verified"]) == ("SECRET\x1b[2J", False)
    assert geode_json("result", session) == approved
    assert "holds no answer" in geode("review", session, "--reject", code=2).stderr


def test_a_revised_answer_is_verified_again_and_a_rejected_one_is_forgotten():
    steps = [say("SECRET 1"), say("SECRET 2"), say("Other.")]
    with Loopback(steps, judge=[DOUBT, DOUBT, verdict()]) as server:
        session = geode_json("run", "Answer.", *on(server), code=1)["session"]
        assert geode_json("review", session, "--revise", "Cite it.", code=1)["text"] == ""
        assert "Cite it." in server.seen[-1].messages[-1][1]
        assert geode_json("review", session, "--reject", code=3)["reason"] == "rejected"
        geode("resume", session, code=2)
        assert geode_json("resume", session, "Something else.")["text"] == "Other."
    assert "SECRET" not in json.dumps(server.seen[-2].body)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_session_resumes_without_repeating_a_tool_call(folder, how, monkeypatch):
    (folder / "count").write_text("x")
    steps = iter([call("edit_file", path="count", old="x", new="x1"), STALL, say("Done.")])
    waiting = threading.Event()

    def script(_):
        if (step := next(steps)) == STALL:
            waiting.set()
        return step

    with Loopback(script) as server, start("run", "Count.", *on(server)) as process:
        assert waiting.wait(60)
        session = geode_json("sessions")["session"]
        assert "already running" in geode("resume", session, code=2).stderr
        process.send_signal(how)
        assert process.wait() == (3 if how == signal.SIGINT else -9)
        state = "stopped" if how == signal.SIGINT else "interrupted"
        assert geode_json("sessions")["state"] == state
        monkeypatch.chdir(folder.parent)
        assert geode_json("resume", session)["text"] == "Done."
    assert (folder / "count").read_text() == "x1"
    assert server.seen[-2].messages[-1] == ("tool", "Edited count.")


def test_a_stopped_run_resumes_with_corrected_flags():
    with Loopback([fail(404, "no such model"), say("hi")]) as server:
        stopped = geode_json("run", "Greet.", *on(server), code=3)
        assert stopped["reason"] == "provider_refused" and "no such model" in stopped["error"]
        assert geode_json("resume", stopped["session"], "--model", "right")["verified"]
    assert [seen.body["model"] for seen in server.seen] == ["scripted", "right", "right"]


def test_hooks_come_from_the_settings_and_are_out_of_the_agents_reach(folder, monkeypatch):
    monkeypatch.setenv("GEODE_HOME", str(folder / "state"))
    (folder / "my.toml").write_text('[hooks]\nstop = ["checks.py:signed"]')
    (folder / "checks.py").write_text(
        "from geode_runtime import Continue\n"
        "def signed(candidate, verdict):\n"
        "    print('noise')\n"
        "    return None if candidate.text.endswith('G.') else Continue('Sign it.')\n"
    )
    with Loopback([call("list_files"), say("Hi."), say("Hi. G.")]) as server:
        assert geode_json("run", "Greet.", *on(server), "--config", "my.toml")["text"] == "Hi. G."
    assert server.seen[1].messages[-1] == ("tool", "Nothing found.")


@pytest.mark.parametrize("engine", ["off", "rule_based"])
def test_no_setting_turns_the_judge_off(engine):
    configure(f'judgment_engine = "{engine}"')
    with Loopback([say("hi")], judge=[DOUBT]) as server:
        geode("run", "Greet.", *on(server), code=1)


def test_the_settings_key_does_not_follow_a_flag_to_another_endpoint(monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    with Loopback([say("hi")]) as usual, Loopback([say("hi")]) as other:
        table = f'[model]\nmodel = "m"\nbase_url = "{usual.url}"\napi_key_env = "KEY"\n'
        configure(table + '[judge]\neffort = "low"')
        geode("run", "-", input="Greet.")
        geode("run", "Greet.", *on(other))
    assert [seen.headers["authorization"] for seen in usual.seen] == ["Bearer secret"] * 2
    assert "secret" not in str(other.seen)


def jev(choice, fit, incorrect, incomplete=0.0):
    chances = {"fit": fit, "incorrect": incorrect, "incomplete": incomplete}
    chances |= {"unsupported": 0, "instruction_violated": 0}
    answer = {"type": "choice", "choice": choice, "probabilities": chances, "confidence": 0.5}
    return raw({"answers": {"verdict": answer}, "usage": {"input_tokens": 9, "output_tokens": 1}})


@pytest.mark.parametrize(
    ("reply", "decision"),
    [
        (jev("fit", 0.9, 0.09), "accept"),
        (jev("incorrect", 0.1, 0.9), "escalate_budget_exhausted"),
        (jev("fit", 0.4, 0.3, 0.3), "escalate_budget_exhausted"),
        (jev("incorrect", 0.9, 0.1), "escalate"),
        (jev("fit", 0.3, 0.1), "escalate"),
        (raw({"answers": []}), "escalate"),
        (fail(401), "escalate"),
    ],
)
def test_jev_judges(reply, decision, monkeypatch):
    monkeypatch.setenv("JEV_KEY", "key")
    with Loopback(lambda _: say("hi")) as actor, Loopback(lambda _: reply) as judge:
        table = f'[judge]\nbase_url = "{judge.url}"\napi_key_env = "JEV_KEY"'
        configure(f'judgment_engine = "jev"\n{table}')
        result = geode_json("run", "Greet.", *on(actor), code=int(decision != "accept"))
    seen = judge.seen[0]
    assert result["decision"] == decision
    assert (seen.path, seen.headers["authorization"]) == ("/v1/systemone", "Bearer key")
    assert (seen.body["model"], seen.body["state"]["answer"]) == ("jev-latest", "hi")


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ('judgment_engine = "jev"', [], "set TYPESAFE_API_KEY"),
        (
            "[limits]\nmax_round = 3",
            [],
            "limits: unknown key `max_round`. Did you mean `max_rounds`",
        ),
        ("limits = 3", [], "must be a table"),
        ("[limits", [], "not valid TOML"),
        ('[hooks]\nstop = ["gone.py:f"]', [], "cannot load the hook gone.py:f"),
        ('[tools]\npersonal = ["mail"]', [], "mail is not one of"),
        ('[mcp.x]\ncommand = ["./no-such-program"]', [], "MCP server x"),
        ("[mcp.x]", [], "either `command` or `url`"),
        ("", ["--max-cost-usd", "1"], "price of scripted is unknown"),
        ("", ["--max-seconds", "inf"], "limits.max_seconds"),
        ("", ["--base-url", "localhost"], "must be a URL"),
        ("", ["--config", "gone.toml"], "No such file"),
    ],
)
def test_bad_settings_get_one_message_and_cost_nothing(settings, flags, message):
    configure(settings)
    with Loopback([]) as server:
        error = geode("run", "Greet.", *on(server), *flags, code=2).stderr
    assert message in error and error.count("\n") == 1
    assert server.seen == [] and "No sessions" in geode("sessions").stdout


def test_wrong_usage(monkeypatch):
    assert "--model" in geode("run", "Greet.", code=2).stderr
    assert "OPENAI_API_KEY" in geode("run", "Greet.", "--model", "m", code=2).stderr
    assert "empty" in geode("run", " ", "--model", "m", code=2).stderr
    assert "no session" in geode("resume", "../nope", code=2).stderr
    monkeypatch.setattr("geode_runtime.app.find_spec", lambda _: None)
    for command in ["mcp"], ["serve"], ["schedule", "list"]:
        assert "crucible-kernel[geode]" in geode(*command, code=2).stderr


def test_a_store_from_a_later_release_is_left_alone():
    db = sqlite3.connect(configure("") / "geode.db")
    db.execute("PRAGMA user_version = 99")
    db.close()
    assert "upgrade" in geode("sessions", code=2).stderr
