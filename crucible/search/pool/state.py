"""The explorer and the merger of a campaign, rebuilt from its records and kept level with them."""

from collections.abc import Collection, Iterable, Sequence

import pygit2

from crucible.campaign.designs import families_of
from crucible.campaign.freeze import Experiment
from crucible.model.episodes import Row, digest
from crucible.rules.measures import value
from crucible.rules.pairs import named_value
from crucible.search.explore import Combination, Explorer, Moves, Outcome
from crucible.search.pool.merging import Merger
from crucible.search.pool.splitting import is_prose, lines_of, split
from crucible.store.chain import Content
from crucible.store.history import History
from crucible.store.overlay import overlay
from crucible.store.pool import Exploration, Proof
from crucible.store.pool_records import FileChange, Mix, Part, Split, WorkingHead
from crucible.store.records import Proposal, Provenance
from crucible.store.snapshot import Snapshot
from crucible.store.trees import file_at, write_commit, write_tree

MEASURED_REASONS = (None, "no_gain", "crashes", "check", "guard")
"""A part that is still open, or left for one of these, need not be measured again."""


class Pool:
    def __init__(self, experiment: Experiment, history: History, provenance: Provenance) -> None:
        terms = history.terms
        self.metric = terms.metric
        self.families = families_of(history.train, provenance)
        margins = {name: guard.margin for name, guard in self.metric.guards.items()}
        self.explorer = Explorer(self.families, terms.seed("explore"), margins)
        self._experiment = experiment
        self._history = history
        self._merger = Merger(history.repo, terms.start)
        self._by_content: dict[tuple[str | None, str], int] = {}
        self._once_joined: set[int] = set()
        explorations, proofs = iter(history.pool.explorations), iter(history.pool.proofs)
        for record in history.records:
            if "parts.json" in record.manifest.files:
                self._restore(
                    record.read("proposal.json", Proposal), record.read("parts.json", Split)
                )
            elif record.manifest.kind == "exploration":
                self._replay(next(explorations))
            elif record.manifest.kind == "proof":
                proof = next(proofs)
                # An INVALID proof answered nothing, so a later run may ask again.
                if proof.recorded.verdict != "INVALID":
                    self.take_proof(proof)

    def cut(self, proposal: Proposal, base: Sequence[int]) -> Split:
        """Cut an edit of the head with the `base` parts, and add its parts to the pool."""
        assert proposal.candidate
        log, kept = self._history.pool, self._merger.kept
        pieces = split(self._history.repo, proposal.parent, proposal.candidate)
        numbered = dict(enumerate(pieces, len(log.parts) + 1))
        changes = {number: own for number, (_, own) in numbered.items()}
        overlaps = self._merger.add(changes, base, proposal.candidate)
        # Code may call whatever code it was written beside.
        code = {part for part in base if _holds_code(log.parts[part].changes)}
        parts = []
        for number, (title, own) in numbered.items():
            twin = self._by_content.get(self._content(proposal, own))
            # The same edit on top of itself may do more, unless it only says a thing twice.
            on_top = (twin in base or twin in kept) and not self._says_again(proposal, own)
            is_new = on_top or log.dropped.get(twin or 0) not in MEASURED_REASONS
            needs = overlaps[number].intersection(base) | (code if _holds_code(own) else set())
            parts.append(
                Part(
                    id=number,
                    attempt=proposal.attempt,
                    title=title,
                    changes=own,
                    needs=tuple(sorted(needs)),
                    rivals=tuple(sorted(overlaps[number].difference(base, kept))),
                    repeats=None if is_new else twin,
                )
            )
        self._add(proposal, parts)
        return Split(base=tuple(base), parts=tuple(parts))

    def observe(self, results: Iterable[tuple[Mix, Sequence[Row]]]) -> None:
        for mix, found in results:
            if rows := [row for row in found if row.task in self.families]:
                tasks = tuple(row.task for row in rows)
                combination = Combination(frozenset(mix.parts), tasks, mix.draw)
                self.explorer.observe(combination, [self._outcome(row) for row in rows])

    def review(self, recorded: Moves | None = None) -> Moves:
        moves = self.explorer.review(recorded)
        self._once_joined.update(moves.joined)
        self._merger.forget(moves.dropped.keys() - self._once_joined)
        return moves

    def take_proof(self, proof: Proof) -> None:
        recorded, parts = proof.recorded, proof.bet.parts
        won = recorded.verdict == "KEEP"
        plain = set(recorded.reasons) <= {"no_evidence_of_gain", "worse"}
        gain = recorded.screening_estimate if recorded.improvement is None else recorded.improvement
        vetoes = (reason.partition(":") for reason in recorded.reasons)
        tasks = [task for task in recorded.tasks if task in self.families]
        broken = {check: tasks for code, _, check in vetoes if code == "veto_failed" and tasks}
        self.explorer.proved(parts, won, gain if plain else None, recorded.episodes_used, broken)
        if won:
            self._merger.kept.update(parts)

    def snapshot(self, parts: Collection[int]) -> Snapshot:
        """The search head with these parts."""
        return overlay(self._experiment.snapshot(self._history.head), self._merger.files(parts))

    def commit(self, parts: Collection[int], message: str) -> str:
        """These parts as one commit on the search head."""
        repo, head = self._history.repo, self._history.head
        return write_commit(repo, write_tree(repo, head, self._merger.files(parts)), message, head)

    def working_head(self, also: Collection[int] = ()) -> tuple[dict[str, Content], str | None]:
        """If the working head has changed, a record's file for it and its commit.

        Each descends from the one before, so that its ref only ever moves forward.
        """
        history, repo = self._history, self._history.repo
        parts = self.explorer.working.union(also)
        tree = write_tree(repo, history.head, self._merger.files(parts))
        if tree == repo[history.working].peel(pygit2.Tree).id:
            return {}, None
        message = f"The best guess of {history.name}, which is not proved\n"
        commit = write_commit(repo, tree, message, history.working)
        return {"working.json": WorkingHead(commit=commit)}, commit

    def _restore(self, proposal: Proposal, cut: Split) -> None:
        assert proposal.candidate
        changes = {part.id: part.changes for part in cut.parts}
        self._merger.add(changes, cut.base, proposal.candidate)
        self._add(proposal, cut.parts)

    def _add(self, proposal: Proposal, parts: Sequence[Part]) -> None:
        for part in parts:
            if part.repeats is None:
                self.explorer.add(part.id, part.attempt, part.needs, part.rivals)
                self._by_content[self._content(proposal, part.changes)] = part.id
        self._merger.forget({part.id for part in parts if part.repeats is not None})

    def _replay(self, exploration: Exploration) -> None:
        self.observe(exploration.results())
        moves = exploration.round
        self.review(Moves(moves.joined, moves.left, moves.dropped))

    def _content(self, proposal: Proposal, changes: Sequence[FileChange]) -> tuple[str | None, str]:
        """What a part removes and adds, wherever in its files, and what it is measured under."""
        repo, found = self._history.repo, []
        for change in changes:
            commits = (proposal.parent, proposal.candidate or "")
            for commit, places in zip(commits, (change.removes, change.adds), strict=True):
                file = file_at(repo, commit, change.path)
                lines = lines_of(file)
                text = b"\n".join(lines if change.whole else [lines[place] for place in places])
                found.append([change.path, file and file[0], str(pygit2.hash(text))])
        return proposal.question, digest(found)

    def _says_again(self, proposal: Proposal, changes: Sequence[FileChange]) -> bool:
        """Whether a part only adds lines of prose that its files hold already."""
        repo, commits = self._history.repo, (proposal.parent, proposal.candidate or "")
        for change in changes:
            if change.whole or change.removes or not is_prose(change.path):
                return False
            old, new = (lines_of(file_at(repo, commit, change.path)) for commit in commits)
            if not {new[place] for place in change.adds} <= {b"", *old}:
                return False
        return True

    def _outcome(self, row: Row) -> Outcome:
        named, measured = self._history.terms.promotion.checks, value(row, self.metric)
        failed = (name for name, held in row.checks.items() if not held)
        return Outcome(
            None if measured is None else self.metric.sign * measured,
            frozenset(name for name in failed if named is None or name in named),
            {
                name: each if guard.goal == "max" else -each
                for name, guard in self.metric.guards.items()
                if (each := named_value(row, name)) is not None
            },
        )


def _holds_code(changes: Sequence[FileChange]) -> bool:
    return not all(is_prose(change.path) for change in changes)
