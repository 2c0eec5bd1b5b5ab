"""Which new files are litter: tools' caches, and whatever the start commit ignores."""

from functools import cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from crucible.store.snapshot import Snapshot

LITTER = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"),
    *(".DS_Store", ".aider*", "/.git"),
)


class Ignores:
    def __init__(self, start: Snapshot) -> None:
        self._start = start
        self._litter = GitIgnoreSpec.from_lines(LITTER)
        self._rules_in = cache(self._read_rules)

    def match(self, path: str, *, is_folder: bool) -> bool:
        suffix = "/" * is_folder
        if self._litter.match_file(path + suffix):
            return True
        for folder in PurePosixPath(path).parents:
            inner = f"{PurePosixPath(path).relative_to(folder)}{suffix}"
            if (verdict := self._rules_in(folder).check_file(inner).include) is not None:
                return verdict
        return False

    def _read_rules(self, folder: PurePosixPath) -> GitIgnoreSpec:
        entry = self._start.files.get(str(folder / ".gitignore"))
        text = self._start.read(entry[1]).decode("utf-8-sig", "replace") if entry else ""
        return GitIgnoreSpec.from_lines(text.splitlines())
