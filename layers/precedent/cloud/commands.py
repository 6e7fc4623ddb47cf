"""Run the `precedent` command beside the stores, and keep all that it prints out of the logs."""

import gc
import io
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from precedent.cloud import names
from precedent.cloud.bucket import work
from precedent.cloud.connections import stores
from precedent.cloud.handover import has_outgrown
from precedent.cloud.requests import Answer, Command
from precedent.cloud.scratch import start_with_empty_disk
from precedent.cloud.telemetry import cause_of, log_failure
from precedent.cloud.tracing import trace
from precedent.engine.precedents.search import Unavailable
from precedent.service.workflow import learn
from precedent.stores.aws.retrying import Busy

Run = Callable[[list[str]], int]  # a command line → its exit status


class _Output(io.TextIOWrapper):
    def __init__(self, terminal: bool) -> None:
        self.written, self._terminal = io.BytesIO(), terminal
        super().__init__(self.written, "utf-8", write_through=True)

    def isatty(self) -> bool:
        return self._terminal


def serve(event: dict[str, Any], run: Run) -> dict[str, Any]:
    """The admin function. Requests and answers pass through S3, since an invocation holds only 6 MB."""
    start_with_empty_disk()
    try:
        if "trace" in event:
            return asdict(trace(stores(), event["trace"]))
        if "refresh" in event:
            if has_outgrown():
                raise Busy("The writer's job learns them.")
            return {"trained": learn(stores()).trained}
        key = names.COMMANDS + event["command"]
        command = work().get(key, Command)
        work().delete(key)
        too_long = not all(map(_is_quick, command.lines)) and has_outgrown()
        answer = Answer(2, b"", b"", {}, needs_job=True) if too_long else execute(command, run)
        work().put(names.ANSWERS + command.id, answer)
    except (Busy, Unavailable) as error:
        return {"postponed": cause_of(error)}
    except Exception as error:  # the runtime would log its text, which may quote a claim
        return {"error": log_failure(error)}
    return {}


def _is_quick(line: list[str]) -> bool:
    """Whatever the history."""
    return line[0] in ("similar", "override") or line[1:2] == ["list"] or line in (["settings"], ["models"])


def execute(command: Command, run: Run) -> Answer:
    out, err, status, needs_job = _Output(bool(command.columns)), _Output(False), 0, False
    os.environ.update(LOGNAME=command.user, COLUMNS=str(command.columns or 80))
    sys.stdin = io.StringIO()  # nobody is there to answer a question
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, content in command.files.items():
            path = Path(name).resolve().relative_to(Path.cwd())
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        try:
            with redirect_stdout(out), redirect_stderr(err):
                for line in command.lines:
                    if (status := max(status, run(line))) > 1:
                        break
        except Exception as error:
            status, needs_job = 2, isinstance(error, ModuleNotFoundError)
            err.write(f"Error: {log_failure(error)}\n")
        paths = (path for path in Path().rglob("*") if path.is_file() and str(path) not in command.files)
        written = {str(path): path.read_bytes() for path in paths}
    gc.collect()  # each command opens stores of its own, with files in /tmp
    return Answer(status, out.written.getvalue(), err.written.getvalue(), written, needs_job)
