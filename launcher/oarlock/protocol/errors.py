"""The ways in which a command ends short of its goal, each with its exit status."""

from typing import ClassVar, Literal

from .findings import Finding

Status = Literal["ok", "refused", "stopped", "failed", "interrupted"]

INTERRUPTED_EXIT = 130


class OarlockError(Exception):
    """The root of all errors that come with an explanation instead of a traceback."""

    status: ClassVar[Status] = "failed"
    exit_status: ClassVar[int] = 1

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(finding.message for finding in findings))
        self.findings = findings


class UsageError(OarlockError):
    """The command line or the config is wrong."""

    exit_status = 2


class Refused(OarlockError):
    """A check found the data or the base unfit."""

    status = "refused"
    exit_status = 3


class Stopped(OarlockError):
    """Training could not go on soundly."""

    status = "stopped"
    exit_status = 4


class SetupError(OarlockError):
    """An environment could not be built, or something could not be downloaded."""

    exit_status = 5


def with_exit_status(exit_status: int, *findings: Finding) -> OarlockError:
    """The error that another process, or a result, stands for."""
    kinds = {kind.exit_status: kind for kind in (UsageError, Refused, Stopped, SetupError)}
    return kinds.get(exit_status, OarlockError)(*findings)
