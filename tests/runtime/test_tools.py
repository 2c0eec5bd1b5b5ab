import gzip
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from geode_runtime.errors import ToolError
from geode_runtime.tools.files import file_tools
from geode_runtime.tools.web import MAX_BYTES, is_public, web_tool
from tests.runtime.loopback import Loopback, call, say
from tests.runtime.scripted import MCP_SERVER, configure, geode, geode_json, on


@pytest.fixture
def use(folder):
    tools = {tool.name: tool for tool in file_tools(folder)}
    return lambda name, **arguments: tools[name].run(arguments)


def test_files_are_written_found_edited_and_read(use, folder):
    use("write_file", path="notes/é.md", content="one\nTwo (2)\n")
    assert use("list_files") == "notes/é.md"
    assert use("search_files", text="two (") == "notes/é.md:2: Two (2)"
    use("edit_file", path=str(folder / "notes/é.md"), old="one", new="1")
    assert use("read_file", path="notes/é.md") == "1\nTwo (2)\n"


def test_an_edit_keeps_line_ends_mark_and_mode(use, folder):
    script = folder / "run.sh"
    script.write_bytes(b"\xef\xbb\xbfa\r\nb\r\nc\r\n")
    script.chmod(0o755)
    use("edit_file", path="run.sh", old="a\nb", new="x\ny")
    assert script.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\nc\r\n"
    assert os.access(script, os.X_OK) and os.listdir(folder) == ["run.sh"]


def test_bad_calls_say_why_and_change_nothing(use, folder):
    (folder / "a").write_text("aaa")
    (folder / "latin").write_bytes(b"caf\xe9")
    os.mkfifo(folder / "pipe")
    for name, arguments, why in [
        ("edit_file", {"path": "a", "old": "aa", "new": ""}, "once"),
        ("edit_file", {"path": "a", "old": "b", "new": ""}, "once"),
        ("edit_file", {"path": "latin", "old": "c", "new": ""}, "not UTF-8"),
        ("read_file", {"path": "pipe"}, "no file"),
        ("write_file", {"path": ".", "content": ""}, "not a file"),
        ("write_file", {"path": "a"}, "content: Missing"),
    ]:
        with pytest.raises(ToolError, match=why):
            use(name, **arguments)
    assert use("search_files", text="a") == "a:1: aaa"


def test_a_long_file_comes_in_pages(use, folder):
    (folder / "long").write_text("x" * 50_000 + "end")
    assert "offset=50000" in use("read_file", path="long")
    assert use("read_file", path="long", offset=50_000) == "end"


def test_no_tool_leaves_the_folder(use, folder):
    outside = folder.with_name("work-outside")
    outside.mkdir()
    (outside / "file").write_text("secret")
    (folder / "link").symlink_to(outside / "file")
    (folder / "door").symlink_to(outside)
    (folder / "dangling").symlink_to(outside / "new")
    (folder / "loop").symlink_to("loop")
    (folder / ".git").mkdir()
    (folder / ".git/config").write_text("secret")
    (folder / ".env").write_text("secret")
    paths = ["../work-outside/file", str(outside / "file"), "link", "door/file", "door/new"]
    paths += ["dangling", "new/../door/file", "loop/../link", ".git/config", ".GIT/x", ".env"]
    for path in paths:
        for name, arguments in [
            ("read_file", {}),
            ("list_files", {}),
            ("search_files", {"text": "secret"}),
            ("write_file", {"content": "x"}),
            ("edit_file", {"old": "secret", "new": "x"}),
        ]:
            with pytest.raises(ToolError, match=r"outside|off limits"):
                use(name, path=path, **arguments)
    assert use("search_files", text="secret") == use("list_files") == "Nothing found."
    os.link(outside / "file", folder / "hard")
    use("write_file", path="hard", content="x")
    assert [file.read_text() for file in outside.iterdir()] == ["secret"]


class Site(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.paths.append(self.path)
        html = {"Content-Type": "text/html; charset=latin-1"}
        status, headers, body = {
            "/page": (200, html, b"<script>x()</script><h1>Caf\xe9</h1><a href='/b'>more</a>"),
            "/moved": (302, {"Location": "/page"}, b""),
            "/inward": (302, {"Location": f"http://127.0.0.1:{self.server.server_port}/page"}, b""),
            "/loop": (302, {"Location": "/loop"}, b""),
            "/huge": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * (MAX_BYTES + 1))),
            "/deep": (200, html, b"<blockquote>x<br>" * 5000),
            "/image": (200, {"Content-Type": "image/png"}, b""),
            "/slow": (200, html, b""),
        }.get(self.path, (404, {}, b""))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)
            while self.path == "/slow":
                self.wfile.write(b" ")
                time.sleep(0.02)


def test_pages_are_fetched_as_text_within_limits():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.paths, url = [], f"http://localhost:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(ToolError, match="private"):
            web_tool().run({"url": f"{url}/page"})
        assert site.paths == []
        fetch = web_tool(["localhost"]).run
        assert fetch({"url": f"{url}/moved"}).split() == ["#", "Café", f"[more]({url}/b)"]
        refusals = {"inward": "private", "loop": "redirects", "huge": "MB", "image": "not text"}
        for path, why in (refusals | {"gone": "404", "deep": "MB"}).items():
            with pytest.raises(ToolError, match=why):
                fetch({"url": f"{url}/{path}"})
        with pytest.raises(ToolError, match="took more"):
            web_tool(["localhost"], seconds=0.4).run({"url": f"{url}/slow"})
        with pytest.raises(ToolError, match="not an http"):
            fetch({"url": "file:notes.txt"})
        site.shutdown()


def test_which_addresses_are_public():
    private = "10.0.0.1 127.0.0.2 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fd00::1 fe80::1"
    disguised = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    assert not any(map(is_public, f"{private} {disguised}".split()))
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e"]))


def test_a_real_mcp_servers_tools_are_used_and_its_death_is_survived(monkeypatch):
    monkeypatch.setenv("NOTES_NAMED", "1")
    monkeypatch.setenv("NOTES_UNNAMED", "1")
    configure(f'[mcp.notes]\ncommand = {json.dumps(MCP_SERVER)}\nenv = ["NOTES_NAMED"]')

    def script(seen):
        names = [tool["function"]["name"] for tool in seen.body["tools"]]
        look_up = next(name for name in names if name.startswith("notes_look_up"))
        steps = [call(look_up, topic="tea"), call(look_up, topic="x"), call("notes_variables")]
        return [*steps, call("notes_crash"), say("3 minutes.")][len(seen.messages) // 2 - 1]

    with Loopback(script) as server:
        assert geode_json("run", "How long for tea?", *on(server))["text"] == "3 minutes."
    tea, missing, variables, crash = (t for role, t in server.seen[-2].messages if role == "tool")
    assert (tea, variables) == ("Steep for 3 minutes.", "NOTES_NAMED")
    assert "no such note" in missing and "closed" in crash


def test_a_personal_mcp_server_over_http_keeps_the_answer_from_another_judge():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    configure(f'[mcp.notes]\nurl = "http://127.0.0.1:{port}/mcp"\npersonal = true')
    notes = subprocess.Popen([*MCP_SERVER, str(port)])
    try:
        while notes.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        with Loopback([call("notes_variables"), say("Private.")]) as server:
            held = geode_json("run", "Look.", *on(server), "--judge-model", "other", code=1)
    finally:
        notes.kill()
        notes.wait()
    assert not any(seen.is_judge for seen in server.seen)
    assert "personal" in geode("review", held["session"]).stdout
