"""Crucible keeps only the changes that really improve an agent.

The public names load on first use, so that the command line starts quickly.
"""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from crucible.assay import AssayTable as AssayTable
    from crucible.assay import Meter as Meter
    from crucible.assay import Packs as Packs
    from crucible.assay import Runner as Runner
    from crucible.comparing import compare as compare
    from crucible.episodes import Task as Task
    from crucible.errors import CrucibleError as CrucibleError
    from crucible.errors import Paused as Paused
    from crucible.scoring import score as score
    from crucible.verdict import Verdict as Verdict

_HOMES = {
    "AssayTable": "assay",
    "Meter": "assay",
    "Packs": "assay",
    "Runner": "assay",
    "compare": "comparing",
    "Task": "episodes",
    "CrucibleError": "errors",
    "Paused": "errors",
    "score": "scoring",
    "Verdict": "verdict",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'crucible' has no attribute {name!r}")
    return getattr(importlib.import_module(f"crucible.{_HOMES[name]}"), name)
