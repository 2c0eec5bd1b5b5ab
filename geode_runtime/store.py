"""Checkpoints, the timeline, the evidence ledger and schedules, in one SQLite file."""

import fcntl
import json
import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from geode_runtime.errors import GeodeError
from geode_runtime.model import Json
from geode_runtime.session import Session

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS checkpoints
    (session TEXT PRIMARY KEY, at REAL, state TEXT, reason TEXT, task TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS timeline (session TEXT, at REAL, kind TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS ledger (session TEXT, at REAL, kind TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS schedules (id TEXT PRIMARY KEY, last_run REAL, body TEXT);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SESSION = TypeAdapter(Session)
_log = logging.getLogger(__name__)


class Store:
    def __init__(self, home: Path) -> None:
        self.home, self._path = home, home / "geode.db"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "locks").mkdir(mode=0o700, exist_ok=True)
            self._path.touch(mode=0o600)
        except OSError as error:
            raise GeodeError(f"Cannot keep state in {home}: {error.strerror}.") from error
        with self.transaction() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise GeodeError(f"{self._path} has format {version}: upgrade geode to open it.")
            if version == 0:
                db.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
                yield db
        except sqlite3.Error as error:
            raise GeodeError(f"{self._path}: {error}.") from error

    def save(self, session: Session, events: dict[str, Json]) -> None:
        turn, now = session.turn, time.time()
        body = json.dumps(_SESSION.dump_python(session))
        title = turn.task[:200].encode(errors="replace").decode()
        with self.transaction() as db:
            db.execute(
                "REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)",
                (session.id, now, turn.state, turn.reason, title, body),
            )
            for kind, event in events.items():
                table = "ledger" if kind == "verification_policy" else "timeline"
                row = (session.id, now, kind, json.dumps(event))
                db.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", row)

    def checkpoint(self, session: Session, events: dict[str, Json]) -> None:
        """Save as well as possible: a failure to write must change no verdict."""
        try:
            self.save(session, events)
        except GeodeError as error:
            _log.warning("Session %s was not saved. %s", session.id, error)

    def load(self, session_id: str) -> Session:
        with self.transaction() as db:
            query = "SELECT body FROM checkpoints WHERE session = ?"
            row = db.execute(query, (session_id,)).fetchone()
        if row is None:
            raise GeodeError(f"There is no session {session_id}. `geode sessions` lists them.")
        try:
            return _SESSION.validate_python(json.loads(row[0]))
        except ValueError as error:
            raise GeodeError(f"{self._path}: session {session_id} is damaged.") from error

    def sessions(self) -> list[Json]:
        """Newest first, and without any answer."""
        with self.transaction() as db:
            query = "SELECT session, at, state, reason, task FROM checkpoints ORDER BY at DESC"
            rows = db.execute(query).fetchall()
        return [
            {
                "session": session_id,
                "updated": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(at)),
                "state": state or ("running" if self._is_locked(session_id) else "interrupted"),
                "reason": reason,
                "task": task,
            }
            for session_id, at, state, reason, task in rows
        ]

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Keep others off a session. The system lets go of the lock if the process dies."""
        with (self.home / "locks" / name).open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise GeodeError(f"{name} is already running.") from None
            yield

    def _is_locked(self, name: str) -> bool:
        try:
            with self.locked(name):
                return False
        except GeodeError:
            return True
