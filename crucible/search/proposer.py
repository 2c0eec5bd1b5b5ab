"""Gets one edit from the contract's producer and turns it into a commit."""

from crucible.confine.cell import Cell
from crucible.contract import CommandProducerTable, GeodeProducerTable, ReplayProducerTable
from crucible.errors import CrucibleError
from crucible.measure.lab import Lab, require_prices, role_of
from crucible.measure.tab import Tab
from crucible.project import Project
from crucible.search.draft import Draft, Uncommittable
from crucible.search.feedback import next_request
from crucible.search.preflight import Preflight
from crucible.search.producers import Assignment, Producer, ProducerFailed
from crucible.search.producers.command import CommandProducer
from crucible.search.producers.replay import ReplayProducer
from crucible.store.history import History
from crucible.store.records import Objection, Proposal


def _producer(project: Project) -> tuple[Producer, list[str]]:
    """The contract's producer, and the variables that it needs for itself."""
    match table := project.contract.producer:
        case CommandProducerTable():
            return CommandProducer(table), []
        case ReplayProducerTable():
            return ReplayProducer(table, project), []
        case GeodeProducerTable():
            from crucible.search.producers.geode import GeodeProducer

            producer = GeodeProducer(table)
            return producer, producer.variables
    raise CrucibleError(f"{project.contract_path.name}: a search needs a [producer] table.")


class Proposer:
    """Making one checks the producer's set-up."""

    def __init__(self, lab: Lab, head: str) -> None:
        basis, contract = lab.basis, lab.basis.project.contract
        self._producer, variables = _producer(basis.project)
        assert contract.producer
        self._table = contract.producer
        self._journal = lab.journal
        role = role_of(basis, "producer", self._table, variables)
        assay = role_of(basis, "assay", contract.assay, contract.assay.runner().env)
        self._draft = Draft(
            basis, Cell(lab.warden, "draft", role), assay.secrets | role.secrets, head
        )
        require_prices(self._producer.prepare(self._draft.cell), contract.limits.max_cost_usd)

    def source(self, history: History) -> str | None:
        return self._producer.source(history)

    def propose(self, history: History, source: str, tab: Tab, preflight: Preflight) -> Proposal:
        request = next_request(history, self._table.objective)
        blank = Proposal(
            attempt=request.attempt,
            parent=history.head,
            candidate=None,
            producer=self._table.kind,
            source=source,
        )

        def as_it_stands(*, final: bool) -> Proposal:
            message = f"Attempt {request.attempt} of {history.name}\n"
            try:
                return blank.model_copy(
                    update={"candidate": self._draft.commit(message, final=final)}
                )
            except Uncommittable as refusal:
                return blank.model_copy(update={"objection": refusal.objection})

        def objection() -> Objection | None:
            return preflight.inspect(as_it_stands(final=False)).objection

        self._draft.reset(history.head)
        try:
            self._producer.propose(self._draft.cell, Assignment(request, source, tab, objection))
            proposal = as_it_stands(final=True)
        except ProducerFailed as failure:
            self._draft.cell.refuse_full_disk()
            self._journal.keep_note(history.note_subject(request.attempt), str(failure))
            failed = Objection(reason="producer_failed", detail=f"{source} made no proposal")
            proposal = blank.model_copy(update={"objection": failed})
        spend = tab.settle()
        return proposal.model_copy(
            update={"usage": spend.usage, "seconds": round(spend.seconds, 3)}
        )
