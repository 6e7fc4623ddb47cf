"""Progress, JSON and the closing tally, as the commands show them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click
import msgspec

from precedent.claims.problems import PrecedentError
from precedent.cli.reading import print_rejections, print_warnings
from precedent.engine.progress import Progress, unreported
from precedent.monitoring.report import counted as counted
from precedent.service.intake import Intake, NothingDone

WAITING_SHOWN = 10


@contextmanager
def progress_bars(first_stage: str) -> Iterator[Progress]:
    """One bar for each stage, on a terminal only. The first has no known end."""
    if not sys.stderr.isatty():
        yield unreported
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.TextColumn("{task.description:<26}"), rich.BarColumn(), rich.TimeElapsedColumn())
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        opening = bars.add_task(first_stage, total=None)
        tasks: dict[str, rich.TaskID] = {}

        def report(stage: str, done: float) -> None:
            if stage not in tasks:
                bars.update(opening, total=1, completed=1)
                tasks[stage] = bars.add_task(stage, total=1)
            bars.update(tasks[stage], completed=done)

        yield report


@contextmanager
def naming_rejections() -> Iterator[None]:
    """When nothing could be used, say what was wrong with each thing, and not just the first."""
    try:
        yield
    except NothingDone as error:
        print_intake(error.intake)
        raise PrecedentError("Nothing was done, because no claim could be used.") from None


def print_intake(intake: Intake) -> None:
    print_warnings(intake.warnings)
    print_warnings(f"{entry} (kept until its claim arrives)" for entry in intake.waiting[:WAITING_SHOWN])
    if len(intake.waiting) > WAITING_SHOWN:
        print_warnings([f"{len(intake.waiting):,} answers in all are waiting. `precedent aliases list` counts them."])
    print_rejections(intake.rejections)


def what_was_read(intake: Intake) -> str:
    parts = [(intake.claims, "claim"), (intake.checks, "check"), (intake.coverages, "eligibility response")]
    *first, last = [counted(number, noun) for number, noun in parts if number] or ["no claims"]
    return f"Read {', '.join(first)} and {last}" if first else f"Read {last}"


def finish(intake: Intake) -> None:
    if intake.rejections:
        click.echo(f"{counted(len(intake.rejections), 'rejection')}; the rest was done.", err=True)
        raise SystemExit(1)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))
