"""Calls over a Unix socket: one JSON object a line, each way. No call reviews a held answer."""

import errno
import json
from contextlib import suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Literal

from pydantic import StrictBool, ValidationError

from geode_runtime.app.service import Service
from geode_runtime.app.settings import configure
from geode_runtime.errors import GeodeError
from geode_runtime.model import Json
from geode_runtime.strict import Strict, problems

MAX_CALL_BYTES = 4 * 2**20


class Call(Strict):
    method: Literal["run", "resume", "result", "sessions"]
    task: str | None = None
    session: str = ""
    folder: Path | None = None
    verify: StrictBool = True


class IpcServer(ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128
    timeout = 0.5

    def __init__(self, path: Path, service: Service, flags: Json) -> None:
        self._path, self._service, self._flags = path, service, flags
        super().__init__(str(path), _Handler, bind_and_activate=False)
        try:
            if path.is_socket() and self.socket.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()  # Left by a server that was killed.
            self.server_bind()
        except OSError as error:
            self.socket.close()
            raise GeodeError(f"Cannot listen on {path}: {error}. Try --socket.") from error
        path.chmod(0o600)  # Before listening, so that nobody else ever gets in.
        self.server_activate()

    def server_close(self) -> None:
        super().server_close()
        self._path.unlink(missing_ok=True)

    def answer(self, line: bytes) -> Json:
        try:
            return self._dispatch(Call.model_validate_json(line))
        except ValidationError as error:
            return {"error": problems(error)}
        except GeodeError as error:
            return {"error": str(error)}

    def _dispatch(self, call: Call) -> Json:
        service = self._service
        match call.method:
            case "run":
                setup = configure(self._flags)
                setup = setup.model_copy(update={"folder": setup.folder / (call.folder or "")})
                return service.run(setup, call.task or "", verify=call.verify).public()
            case "resume":
                return service.resume(call.session, call.task, verify=call.verify).public()
            case "result":
                return service.store.load(call.session).result().public()
            case "sessions":
                return {"sessions": service.store.sessions()}


class _Handler(StreamRequestHandler):
    server: IpcServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            while line := self.rfile.readline(MAX_CALL_BYTES + 1):
                if len(line) > MAX_CALL_BYTES:
                    self._reply({"error": f"A call may hold at most {MAX_CALL_BYTES:,} bytes."})
                    return
                if line.strip():
                    self._reply(self.server.answer(line))

    def _reply(self, reply: Json) -> None:
        self.wfile.write(json.dumps(reply).encode() + b"\n")
