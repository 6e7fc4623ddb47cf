"""What is asked of the admin function or of a job, and what they answer. Both travel through the work bucket."""

from typing import Literal

from msgspec import Struct


class Command(Struct, tag=True):
    """Command lines, run in turn in a folder that holds `files`, until one does nothing."""

    id: str
    lines: list[list[str]]
    files: dict[str, bytes] = {}
    user: str = "schedule"  # for the audit trail
    columns: int = 0  # of the caller's terminal; 0 for a pipe
    report: str = ""  # when nobody waits for the answer: where in the inbox it goes


class ReadFile(Struct, tag=True):
    id: str
    key: str
    version: str


class Scheduled(Struct, tag=True):
    """Work over the whole history, which a scheduled function hands on."""

    id: str
    task: Literal["writer", "watcher", "retraining"]


class Training(Struct, tag=True):
    """Asked for on the setup page."""

    id: str
    who: str


class UploadedTables(Struct, tag=True):
    id: str  # of the upload, whose ticket and file are in the inbox


class Trace(Struct):
    """How far the smoke test's claim has come."""

    stored: bool = False
    decided: bool = False
    degraded: list[str] = []
    resolved: bool = False
    indexed: bool | None = None  # None with no model


class Answer(Struct):
    status: int
    stdout: bytes
    stderr: bytes
    files: dict[str, bytes]  # those that the command wrote
    needs_job: bool = False  # it takes a library, or more time, than the function has room for


def training(name: str) -> Command:
    """As the schedule runs it."""
    return Command(name, [["train"], ["evaluate", "--out", "evaluation.html"]], report=f"training/{name}/")
