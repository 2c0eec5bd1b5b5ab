"""Recurring tasks. APScheduler keeps the time; the store keeps the schedules across restarts."""

import json
import logging
import re
import secrets
import time
from datetime import UTC, datetime
from functools import partial
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger
from pydantic import Field

from geode_runtime.app.service import Service
from geode_runtime.app.settings import Setup
from geode_runtime.errors import GeodeError
from geode_runtime.model import Json
from geode_runtime.store import Store
from geode_runtime.strict import Strict

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_log = logging.getLogger(__name__)


class Schedule(Strict):
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    task: str
    every: str | None
    cron: str | None
    timezone: str | None
    setup: Setup
    last_run: float = Field(default_factory=time.time)  # At first, when it was added.

    def trigger(self) -> Any:
        try:
            if self.cron is not None:
                return _cron(self.cron, self.timezone)
            seconds = _seconds(self.every or "")
            first = datetime.fromtimestamp(self.last_run + seconds, UTC)
            return IntervalTrigger(seconds=seconds, start_date=first, timezone=self.timezone)
        except (ValueError, KeyError, OverflowError) as error:
            raise GeodeError(f"Cannot schedule {self.cron or self.every!r}: {error}") from error

    def due(self) -> datetime:
        """In the past if a run was missed."""
        after = datetime.fromtimestamp(self.last_run, UTC)
        due: datetime | None = self.trigger().get_next_fire_time(None, after)
        if due is None:
            raise GeodeError(f"{self.cron!r} never comes.")
        return due

    def summary(self) -> Json:
        return {
            "id": self.id,
            "when": self.cron or f"every {self.every}",
            "next": self.due().isoformat(timespec="seconds"),
            "folder": str(self.setup.folder),
            "task": self.task,
        }


def add(store: Store, schedule: Schedule) -> None:
    schedule.due()
    body = schedule.model_dump(mode="json", include={"task", "every", "cron", "timezone"})
    row = (schedule.id, schedule.last_run, json.dumps(body | {"setup": schedule.setup.saved()}))
    with store.transaction() as db:
        db.execute("INSERT INTO schedules VALUES (?, ?, ?)", row)


def remove(store: Store, schedule_id: str) -> None:
    with store.transaction() as db:
        if not db.execute("DELETE FROM schedules WHERE id = ?", (schedule_id,)).rowcount:
            raise GeodeError(f"There is no schedule {schedule_id}.")


def stored(store: Store) -> list[Schedule]:
    with store.transaction() as db:
        rows = db.execute("SELECT id, last_run, body FROM schedules").fetchall()
    return [Schedule(id=key, last_run=at, **json.loads(body)) for key, at, body in rows]


class Scheduler:
    """Runs that were missed while no server ran are made up for with one run."""

    def __init__(self, service: Service) -> None:
        self._service = service
        defaults = {"coalesce": True, "max_instances": 1, "misfire_grace_time": None}
        self._jobs = BackgroundScheduler(job_defaults=defaults, timezone=UTC)
        self._jobs.start()

    def refresh(self) -> None:
        wanted = {schedule.id: schedule for schedule in stored(self._service.store)}
        present = {job.id for job in self._jobs.get_jobs()}
        for key in present - wanted.keys():
            self._jobs.remove_job(key)
        for key in wanted.keys() - present:
            schedule = wanted[key]
            self._jobs.add_job(
                self._run, schedule.trigger(), [schedule], id=key, next_run_time=schedule.due()
            )

    def close(self) -> None:
        self._jobs.shutdown()

    def _run(self, schedule: Schedule) -> None:
        try:
            # Noted first, so that a crash does not start the same work twice.
            with self._service.store.transaction() as db:
                update = "UPDATE schedules SET last_run = ? WHERE id = ?"
                if not db.execute(update, (time.time(), schedule.id)).rowcount:
                    return
            result = self._service.run(schedule.setup, schedule.task)
            _log.info("Schedule %s: session %s %s.", schedule.id, result.session, result.state)
        except GeodeError as error:
            _log.error("Schedule %s: %s", schedule.id, error)


def _seconds(every: str) -> float:
    if match := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*", every.lower()):
        for unit, length in _UNITS.items():
            if unit.startswith(match[2]) and (seconds := float(match[1]) * length) >= 1:
                return seconds
    raise ValueError("write an interval of a second or more, such as 90s, 30m, 12h, 1d or 2w")


def _cron(line: str, timezone: str | None) -> Any:
    """APScheduler counts weekdays from Monday and wants day and weekday both; cron does neither."""
    if len(fields := line.lower().split()) != 5:
        raise ValueError("write five fields: minute hour day month weekday")
    minute, hour, day, month, weekday = fields
    names = ",".join(name for part in weekday.split(",") for name in _weekdays(part))
    at = partial(CronTrigger, minute=minute, hour=hour, month=month, timezone=timezone)
    if day.startswith("*") or weekday.startswith("*"):
        return at(day=day, day_of_week=names)
    return OrTrigger([at(day=day), at(day_of_week=names)])


def _weekdays(part: str) -> list[str]:
    span, _, step = part.partition("/")
    ends = ("0-6" if span == "*" else span).split("-")
    numbers = [_DAYS.index(end) if end in _DAYS else int(end) for end in ends]
    first, last = numbers[0], numbers[-1]
    if len(ends) == 2 and last == 0 < first:
        last = 7  # As in sat-sun.
    if len(ends) > 2 or not 0 <= first <= last <= 7 or (step and len(ends) == 1):
        raise ValueError(f"{part} is not a weekday or a range of them")
    return [_DAYS[number % 7] for number in range(first, last + 1, int(step or 1))]
