"""The ways in which a Rackrail call fails, each with the exit status that the CLI gives it."""

from rackrail.results import Diagnosis


class RackrailError(Exception):
    """The message names the cause and the fix."""

    exit_status = 1


class InputError(RackrailError):
    """The inventory or an argument is wrong."""

    exit_status = 2


class ClusterError(RackrailError):
    """The input is good, but a node, the engine or the model fails. A failed deployment has a `diagnosis`."""

    unreachable: frozenset[str] = frozenset()
    diagnosis: Diagnosis | None = None


class LabError(RackrailError):
    """The local lab cannot be built, started or stopped."""
