"""What an evaluation needs in a sandbox so that each Python in it imports from the worktree."""

import compileall
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from crucible.sandbox import paths
from crucible.sandbox.policy import AccessPolicy
from crucible.sandbox.processes import Exit, ProcessLauncher
from crucible.sandbox.sandbox import Sandbox
from crucible.store.snapshot import Snapshot

BOOT = Path(__file__).with_name("boot")
MAX_OUTPUT = 64 << 20


def is_python(program: str) -> bool:
    return Path(program).name.startswith("python")


def needed(argv: Sequence[str], policy: AccessPolicy) -> list[Path]:
    """The paths that this command reads. Its program is as `AccessPolicy.program` gives it."""
    compileall.compile_dir(BOOT, quiet=2)  # No sandbox can, so each start would compile anew.
    found = [BOOT, *paths.of_command(argv)]
    if os.path.isabs(argv[0]) and is_python(argv[0]):
        # Editable installs of other projects; the checkout's own code is mapped instead.
        folders = _import_path(argv[0])
        found += [path for path in folders if not any(map(path.is_relative_to, policy.checkouts))]
    if environment := _uv_environment(policy):
        found += paths.installation(environment / "bin" / "python")
    return found


def variables(sandbox: Sandbox, *, imports_tree: bool = True) -> dict[str, str]:
    inherited = sandbox.policy.variables.get("PYTHONPATH")
    environment = _uv_environment(sandbox.policy)
    return {
        **({"UV_PROJECT_ENVIRONMENT": str(environment), "UV_NO_SYNC": "1"} if environment else {}),
        "PYTHONPATH": f"{BOOT}:{inherited}" if inherited else str(BOOT),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        # Otherwise a Hugging Face tokenizer starts threads, and a loaded model cannot be forked.
        "TOKENIZERS_PARALLELISM": sandbox.policy.variables.get("TOKENIZERS_PARALLELISM", "false"),
        "CRUCIBLE_CHECKOUTS": "\n".join(map(str, sandbox.policy.checkouts if imports_tree else ())),
        "CRUCIBLE_WORKTREE": str(sandbox.folder.path),
    }


def run_once(
    policy: AccessPolicy, snapshot: Snapshot, argv: Sequence[str], stdin: str, timeout: float
) -> Exit:
    """Run one command on these files, confined as an episode is."""
    argv = [policy.program(argv[0], snapshot.files), *argv[1:]]
    with ProcessLauncher() as launcher:
        sandbox = Sandbox(launcher, "once", policy)
        sandbox.allow(needed(argv, policy))
        sandbox.switch(snapshot)
        sandbox.clear_home()
        return sandbox.start(argv, stdin, variables(sandbox), kept_output=MAX_OUTPUT).wait(timeout)


def _uv_environment(policy: AccessPolicy) -> Path | None:
    """The checkout's environment, for `uv run` to use as it is, unless each arm builds its own."""
    environment = policy.checkout / ".venv"
    own = {".", ".venv"} & {*policy.inner_writes} or "UV_PROJECT_ENVIRONMENT" in policy.variables
    is_used = (policy.checkout / "uv.lock").exists() and (environment / "pyvenv.cfg").exists()
    return environment if is_used and not own else None


def _import_path(python: str) -> list[Path]:
    if python == sys.executable:
        folders = sys.path[1:]
    else:
        script = "import sys; print(*sys.path[1:], sep=chr(10))"
        asked = subprocess.run(
            [python, "-E", "-c", script], cwd="/", capture_output=True, text=True
        )
        folders = asked.stdout.splitlines()
    return [Path(folder).resolve() for folder in folders if os.path.isabs(folder)]
