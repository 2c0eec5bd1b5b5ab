"""Runs on stored sessions: what the command line, the socket and the MCP server all call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from geode_runtime import Agent, Result, Session, Step, Watch
from geode_runtime.app.assemble import assemble
from geode_runtime.app.settings import Setup, configure
from geode_runtime.errors import GeodeError
from geode_runtime.model import Json
from geode_runtime.store import Store


@dataclass(frozen=True, slots=True)
class Service:
    store: Store
    watch: Watch = field(default_factory=Watch)

    def run(self, setup: Setup, task: str, *, verify: bool = True) -> Result:
        require_text(task)
        session = Session(setup=setup.saved())
        with self.store.locked(session.id):
            return self._drive(session, lambda agent: agent.send(session, task, verify=verify))

    def resume(
        self,
        session_id: str,
        task: str | None = None,
        *,
        flags: Json | None = None,
        verify: bool = True,
    ) -> Result:
        """Carry on an unfinished run or, given a task, the conversation."""
        with self._opened(session_id) as session:
            session.refuse_if_held()
            session.setup = configure(flags or {}, _setup_of(session)).saved()
            if task is None:
                return self._drive(session, lambda agent: agent.resume(session, verify=verify))
            require_text(task)
            return self._drive(session, lambda agent: agent.send(session, task, verify=verify))

    def settle(self, session_id: str, *, approve: bool) -> Result:
        with self._opened(session_id) as session:
            result = session.approve() if approve else session.reject()
            review = {"review": "approve" if approve else "reject"}
            self.store.save(session, {"decision": review, "end": result.public()})
            return result

    def revise(self, session_id: str, instruction: str) -> Result:
        require_text(instruction)
        with self._opened(session_id) as session:
            session.revise(instruction)

            def carry_on(agent: Agent) -> Step:
                self.store.save(session, {"decision": {"review": "revise"}})
                return agent.resume(session)

            return self._drive(session, carry_on)

    @contextmanager
    def _opened(self, session_id: str) -> Iterator[Session]:
        # Looked up first, since the id becomes a file name; read again under the lock.
        with self.store.locked(self.store.load(session_id).id):
            yield self.store.load(session_id)

    def _drive(self, session: Session, start: Callable[[Agent], Step]) -> Result:
        with assemble(_setup_of(session), self.store, self.watch) as agent:
            try:
                step = start(agent)
            except KeyboardInterrupt:  # The agent has saved the session as cancelled.
                step = session.result()
        assert isinstance(step, Result)
        return step


def _setup_of(session: Session) -> Setup:
    if not session.setup:
        raise GeodeError(f"Session {session.id} was started from Python: carry it on from there.")
    return Setup.model_validate(session.setup)


def require_text(text: str) -> None:
    if not text.strip():
        raise GeodeError("The task is empty.")
