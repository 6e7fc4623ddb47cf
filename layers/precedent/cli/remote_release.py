"""`score --release` against a stack. The files are split there, and what comes back is written here."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.packing import is_hidden
from precedent.claims.writers.whole import whole_or_nothing
from precedent.cli.decisions import Tally, exit_if_held
from precedent.cloud import names
from precedent.cloud.parts import LARGEST_RELEASE, TOO_LARGE_TO_RELEASE, Order, ReleaseOrder
from precedent.service.export import check_destination
from precedent.service.intake import Intake
from precedent.service.login import signed_in
from precedent.service.release.outbox import Split
from precedent.service.release.splitting import check_destinations

if TYPE_CHECKING:
    from precedent.cloud.deployment import Deployment


def release_on(deployment: "Deployment", order_id: str, given: dict[str, Any]) -> Intake:
    paths, release, hold, out = given["files"], given["release"], given["hold"], given["out"]
    if given["stored"] or not release or bool(paths) != bool(hold):
        raise click.UsageError("Give FILE... with both --release and --hold, or --release alone.")
    check_destinations(paths, Path(release), hold)
    if Path(release).exists() and Path(release).stat().st_size:
        raise PrecedentError(
            f"{release} may hold claims that will not be released again. Send it, then move or delete it."
        )
    if out:
        check_destination(out, paths)
    files = [file for path in paths for file in _files_in(path)]
    if sum(len(content) for _, content in files) > LARGEST_RELEASE:
        raise PrecedentError(TOO_LARGE_TO_RELEASE)
    order = Order(order_id, scoring=True, org=given["org"], dry_run=given["dry_run"])
    try:
        report = deployment.release(ReleaseOrder(order, files, signed_in()))
        for key, path in ((report.hold, hold), (report.release, release)) if not report.error else ():
            if path:
                with whole_or_nothing(path) as file:
                    file.write((key and deployment.work.read(key)) or b"")
    except BaseException:
        place = f"s3://{deployment.work.name}/{names.RELEASES}{order.id}/release"
        click.echo(f"The stack may have released claims. If so, send {place}, which is there for 7 days.", err=True)
        raise
    if report.error:
        raise PrecedentError(report.error)
    for key in filter(None, (report.hold, report.release)):
        deployment.work.delete(key)
    tally, decisions = Tally(), list(deployment.decisions(order))
    if paths:
        tally.deliver(decisions, out)
        tally.conclude(report.intake, out)
    split = Split([], report.released, report.cleared, report.held, report.already_sent)
    click.echo(split.summary(release, hold), err=True)
    exit_if_held(tally.routes, given["fail_on"])
    return report.intake


def _files_in(name: str) -> Iterator[tuple[str, bytes]]:
    if name == "-":
        yield "standard input", sys.stdin.buffer.read()
    elif Path(name).is_dir():
        for path in sorted(Path(name).iterdir()):
            yield from () if is_hidden(path.name) else _files_in(str(path))
    else:
        yield Path(name).name, Path(name).read_bytes()
