"""The ways in which an episode ends early, by whose fault it is."""


class ActorFault(Exception):
    """The actor's own failure: the lowest reward, never retried."""

    def __init__(self, code: str, note: str) -> None:
        super().__init__(note)
        self.code = code


class InfrastructureFault(Exception):
    """A provider, the simulated customer, the judge or the grader failed: no score."""


class Stopped(Exception):
    """The supervisor allows no further model call."""
