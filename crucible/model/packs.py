"""What identifies a pack of tasks, without its content."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from crucible.model.episodes import Frozen, Task, digest


class TaskKey(NamedTuple):
    id: str
    family: str
    content: str | None
    """Digest of the payload. A task that is only an id has none."""


def missing_fields(train: Sequence[Task], sealed: Sequence[Task]) -> str | None:
    """In words, a field that every train task has and no sealed one."""
    usual = set(train[0].payload).intersection(*(task.payload for task in train))
    lacking = sorted(usual.difference(*(task.payload for task in sealed)))
    return f"its tasks lack the field {lacking[0]!r} that every train task has" if lacking else None


class Pack(Frozen):
    tasks: tuple[TaskKey, ...]

    @classmethod
    def of(cls, tasks: Iterable[Task]) -> Self:
        return cls(
            tasks=tuple(
                TaskKey(task.id, task.family, digest(task.payload) if task.payload else None)
                for task in tasks
            )
        )

    @property
    def digest(self) -> str:
        return digest(sorted(self.tasks))

    @property
    def families(self) -> dict[str, str]:
        return {task.id: task.family for task in self.tasks}

    @property
    def contents(self) -> dict[str, str]:
        return {task.id: task.content for task in self.tasks if task.content}

    def overlap(self, other: "Pack") -> str | None:
        """The first thing that this pack shares with the other, in words."""
        ids = {task.id for task in other.tasks}
        families = {task.family for task in other.tasks}
        contents = {task.content: task.id for task in other.tasks if task.content}
        for task in self.tasks:
            if task.id in ids:
                return f"the task id {task.id!r}"
            if task.family in families:
                return f"the family {task.family!r}"
            if task.content in contents:
                return f"the content of task {task.id!r} (there named {contents[task.content]!r})"
        return None
