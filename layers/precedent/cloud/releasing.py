"""Score 837s, and write their release file and hold file to a bucket. Each order does so once, wherever it is cut off.

All is safe to repeat until the release file is in the bucket. What is left after that is to record its claims as sent.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.reading import Reading
from precedent.cloud import names
from precedent.cloud.bucket import Bucket, inbox, work
from precedent.cloud.connections import stores
from precedent.cloud.events import announce
from precedent.cloud.parts import DECISIONS, Order, ReleaseOrder, ReleaseReport
from precedent.cloud.telemetry import count
from precedent.service import workflow
from precedent.service.intake import Intake
from precedent.service.receipts import given_by
from precedent.service.release import splitting
from precedent.service.release.outbox import LOCK, Split
from precedent.stores.aws.documents import DynamoDocuments
from precedent.stores.aws.retrying import Busy, Throttled
from precedent.stores.decisions import Decided


def release(given: ReleaseOrder) -> None:
    order = given.order
    with ExitStack() as stack:
        outbox = _BucketOutbox(order, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            stack.enter_context(outbox.one_at_a_time())
        except Busy:
            raise Throttled("Another release is under way.") from None
        report = work().get(outbox.progress_key, ReleaseReport)
        if not report or not (report.finished or outbox.bucket.has(outbox.release_key)):
            report = _split(given, outbox)
        if not report.finished:
            if report.release and not order.dry_run:
                _record_as_sent(outbox)
            report.finished = True
            work().put(outbox.progress_key, report)
    if order.source:
        body = msgspec.to_builtins(report)
        del body["finished"]
        body |= body.pop("intake") | {"error": report.error or None}
        inbox().write(f"{names.REPORTS}{order.source}.json", msgspec.json.format(msgspec.json.encode(body)))
        count("RejectedRows", len(report.intake.rejections) or bool(report.error))
    else:
        work().put(names.ANSWERS + order.id, report)


@dataclass
class _BucketOutbox:
    """A draft is known by the place that it will have. Until an object is there, its claims were not sent."""

    order: Order
    scratch: Path
    intake: Intake = field(default_factory=Intake)

    def __post_init__(self) -> None:
        order, documents = self.order, stores().documents
        assert isinstance(documents, DynamoDocuments)
        self._lease = documents.lock(LOCK)
        self.hold_file, self.progress_key = self.scratch / "hold", f"{names.RELEASES}{order.id}/progress"
        self.report = ReleaseReport(order.source, self.intake)
        if order.source:
            name = f"{PurePosixPath(order.source).name.partition('.')[0][:100]}-{order.id[:12]}.837"
            self.bucket, self.release_key, self.hold_key = inbox(), names.TO_SEND + name, names.TO_FIX + name
        else:
            self.bucket = work()
            self.release_key, self.hold_key = (f"{names.RELEASES}{order.id}/{name}" for name in ("release", "hold"))

    def one_at_a_time(self) -> AbstractContextManager[object]:
        return self._lease

    @contextmanager
    def drafting(self) -> Iterator[tuple[str, IO[bytes]]]:
        with (self.scratch / "release").open("wb") as file:
            yield f"{self.bucket.name}/{self.release_key}", file

    def publish(self, draft: str, split: Split) -> None:
        """A file with no claims is not written."""
        order, report = self.order, self.report
        report.released, report.cleared, report.held = split.released, split.cleared, split.held
        report.already_sent = split.already_sent
        report.release = self.release_key if split.released + split.cleared else None
        report.hold = self.hold_key if split.held else None
        decisions = msgspec.json.Encoder().encode_lines([each.decision for each in split.decided])
        name = names.REPORTS + order.source if order.source else names.ANSWERS + order.id
        self.bucket.write(name + DECISIONS, decisions)
        work().put(self.progress_key, report)
        for key, path in ((report.hold, self.hold_file), (report.release, self.scratch / "release")):
            if key:
                self._lease.confirm()
                self.bucket.write(key, path.read_bytes())

    def is_unsent(self, draft: str) -> bool:
        bucket, _, key = draft.partition("/")
        return not Bucket(bucket).has(key)

    def discard(self, draft: str) -> None:
        """It went with its function."""


def _split(given: ReleaseOrder, outbox: _BucketOutbox) -> ReleaseReport:
    order, intake = given.order, outbox.intake

    def score(readings: Iterable[Reading]) -> Iterator[list[Decided]]:
        ours = given_by(readings, given.who, order.id)
        for decided in workflow.score(stores(), ours, intake, org=order.org, dry_run=order.dry_run):
            if not order.dry_run and announce(decided, [None] * len(decided)):
                raise Busy("Some ClaimScored events could not be sent.")
            yield decided

    (folder := outbox.scratch / "given").mkdir()
    with chdir(folder):
        paths = [_written(name, content) for name, content in given.files]
        try:
            if given.refusal:
                raise PrecedentError(given.refusal)
            splitting.score_and_write(
                stores(),
                paths,
                score,
                intake,
                outbox,
                outbox.hold_file,
                dry_run=order.dry_run,
                hold_if_sent=bool(order.source),
            )
        except PrecedentError as error:
            if outbox.bucket.has(outbox.release_key):
                raise
            return ReleaseReport(order.source, intake, error=str(error))
    return outbox.report


def _written(name: str, content: bytes) -> Path:
    """Under its own name, which is the one that rejections give."""
    path = Path(PurePosixPath(name).name[-100:].lstrip(".-") or "file")
    while path.exists():
        path = Path(f"_{path}")
    path.write_bytes(content)
    return path


def _record_as_sent(outbox: _BucketOutbox) -> None:
    with (path := outbox.scratch / "sent").open("wb") as file:
        shutil.copyfileobj(outbox.bucket.open(outbox.release_key)["Body"], file)
    splitting.record_as_sent(stores(), path, outbox.release_key, outbox.order.org)
