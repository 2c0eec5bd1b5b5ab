"""The runtime as a program: settings, stored sessions, schedules and servers."""

from importlib.util import find_spec

from geode_runtime.errors import GeodeError


def require(package: str, purpose: str) -> None:
    if find_spec(package) is None:
        raise GeodeError(f"{purpose} needs an extra: pip install 'crucible-kernel[geode]'")
