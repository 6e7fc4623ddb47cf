"""Write the release file and the hold file. Every claim is in exactly one of them."""

import hashlib
import io
import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import date
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.problems import PrecedentError
from precedent.claims.readers.files import read_stream
from precedent.claims.readers.reading import Arrival, Reading
from precedent.claims.readers.x12 import read_x12
from precedent.claims.record import Record, key_of
from precedent.claims.writers.whole import whole_or_nothing
from precedent.claims.writers.x12 import X12Writer
from precedent.service.executor import Executor
from precedent.service.intake import BATCH, Intake, batches, file_batch
from precedent.service.receipts import given_by
from precedent.service.release import held
from precedent.service.release.outbox import FolderOutbox, Outbox, Split
from precedent.service.release.submitted import SubmittedClaim, read_837s
from precedent.service.release.verdicts import is_out, reviewers_verdicts, to_send
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores

FIRST_CONTROL_NUMBER = 900_000_001  # far from the numbers that a billing system counts up to


def release_files(
    stores: Stores,
    paths: Sequence[str | Path],
    score: Callable[[Iterable[Reading]], Iterable[list[Decided]]],
    intake: Intake,
    *,
    release: str | Path,
    hold: str | Path | None,
    org: str = "",
    dry_run: bool = False,
    readers: Executor | None = None,
) -> Split:
    """Into files in a folder."""
    release = Path(release)
    check_destinations(paths, release, hold)
    if release.exists() and stores.documents.get("release", _digest(release)):
        raise PrecedentError(
            f"{release} holds cleared claims that will not be released again. Send it, then move or delete it."
        )
    with stores.log.remembering():
        outbox = FolderOutbox(stores, release)
        split = score_and_write(stores, paths, score, intake, outbox, hold, dry_run=dry_run, readers=readers)
        if not dry_run:
            if split.cleared:
                stores.documents.put("release", _digest(release), b"cleared")
            record_as_sent(stores, release, release.name, org, claims=split.sent)
    return split


def score_and_write(
    stores: Stores,
    paths: Sequence[str | Path],
    score: Callable[[Iterable[Reading]], Iterable[list[Decided]]],
    intake: Intake,
    outbox: Outbox,
    hold: str | Path | None,
    *,
    dry_run: bool = False,
    hold_if_sent: bool = False,
    readers: Executor | None = None,
) -> Split:
    """Score 837s and split them. If any file cannot be split, nothing is done. `score` reports to `intake`."""
    with read_837s(paths, readers=readers) as submitted:
        for readings in submitted.others:
            refusals = (each for reading in readings for each in reading.rejections if not each.place)
            cause = next(refusals, f"{readings[0].file}: only an X12 837 can be split")
            raise PrecedentError(f"Nothing was released or held. {cause}.")
        decided = [each for batch in score(submitted.readings) for each in batch]
        claims = list(submitted.claims(decided, intake.rejections))
        return write(stores, claims, outbox, hold, dry_run=dry_run, hold_if_sent=hold_if_sent)


def write(
    stores: Stores,
    claims: Sequence[SubmittedClaim],
    outbox: Outbox,
    hold: str | Path | None,
    *,
    dry_run: bool = False,
    hold_if_sent: bool = False,
    orgs: Collection[str] | None = None,
    record: Callable[[Split], None] = lambda split: None,
) -> Split:
    """The release file gets its name last. A file with no claims is left empty.

    It takes the cleared claims: everyone's, or only those of `orgs`. `record` notes that the claims were sent, before
    another release can begin and send them too.
    """
    split = Split([claim.decided for claim in claims if claim.decided])
    with outbox.one_at_a_time(), outbox.drafting() as (draft, file):
        held.recover(stores, outbox)
        holds = [] if dry_run else held.holds(stores)
        given, sending = {each.record.key for each in split.decided}, to_send(stores, split.decided)
        looked_up = (given if hold_if_sent else given - sending) | {each.key for each in holds}
        stored = {each.key: each for each in stores.log.get(looked_up)}
        gone = {key for key, each in stored.items() if is_out(each)}
        if hold_if_sent:
            sending -= gone
        numbers = partial(_next_number, stores)
        waiting = []
        with whole_or_nothing(hold) if hold else nullcontext(file) as hold_file:
            released, kept_back = X12Writer(file), X12Writer(hold_file, numbers)
            for claim in claims:
                own = claim.decided.record if claim.decided else None
                if claim.claim and (not own or own.key in sending):
                    split.sent.append(replace(claim.claim, origin=released.add(claim.text)))
                    split.released += 1
                    continue
                kept_back.add(claim.text)
                split.held += 1
                if own and own.key in gone:
                    split.already_sent += 1
                elif own:
                    waiting.append((own, claim.text))
            released.close()
            kept_back.close()
        if not dry_run:
            held.hold(stores, waiting)
        cleared, ended = _cleared_and_ended(stores, [each for each in holds if each.key not in given], stored)
        cleared = [x for x in cleared if orgs is None or stored[x.key].claim.provider_org_id in orgs]
        writer = X12Writer(late := io.BytesIO(), numbers)
        for text in held.texts_of(stores, cleared).values():
            writer.add(text)
            split.cleared += 1
        writer.close()
        if split.cleared:
            file.write(late.getvalue())
            late.seek(0)
            split.sent += [claim for reading in read_x12(late, "") for claim in reading.claims]
        file.flush()
        os.fsync(file.fileno())
        ended += [each for each in holds if each.key in sending]
        held.end_with(stores, [*cleared, *ended], draft, partial(outbox.publish, draft, split))
        record(split)
    return split


def settle(stores: Stores, outbox: Outbox) -> None:
    """Call it before removing a folder in which a release may have been cut off."""
    with outbox.one_at_a_time():
        held.recover(stores, outbox)


def cleared_claims(stores: Stores, orgs: Collection[str] | None = None) -> list[Record]:
    """Those that the next release will take."""
    ids = {0, *(key_of(alias) for org in orgs or () for alias in stores.log.ledger_state().org_ids(org))}
    # The next release finds out what became of any that one which was cut off had taken.
    holds = [replace(each, draft="") for each in held.holds(stores) if orgs is None or each.org in ids]
    records = stores.log.get([each.key for each in holds])
    stored = {record.key: record for record in records if orgs is None or record.claim.provider_org_id in orgs}
    return [stored[each.key] for each in _cleared_and_ended(stores, holds, stored)[0]]


def record_as_sent(
    stores: Stores, release: Path, name: str, org: str = "", who: str = "", claims: list[Claim] | None = None
) -> None:
    """Under the control numbers that they went with, so that a batch's rejection finds them. Safe to repeat.

    Give the file's `claims` if they are at hand. They are not after a release that was cut off.
    """
    if not release.stat().st_size:
        return
    with release.open("rb") as file:
        readings = read_stream(file, name) if claims is None else _as_read(claims, name)
        for batch in batches(given_by(readings, who, release.name) if who else readings, Intake()):
            file_batch(stores, batch, Intake(), "release", org)


def _as_read(claims: list[Claim], name: str) -> Iterator[Reading]:
    arrival = Arrival(receipt=secrets.randbits(63) or 1)
    for start in range(0, len(claims), BATCH):
        some = claims[start : start + BATCH]
        yield Reading(name, some, list(range(start + 1, start + len(some) + 1)), unit="claim", arrival=arrival)


def _cleared_and_ended(
    stores: Stores, holds: Collection[held.Hold], stored: dict[int, Record]
) -> tuple[list[held.Hold], list[held.Hold]]:
    """The second are claims that were since replaced, voided, forgotten or sent some other way."""
    waiting: list[held.Hold] = []
    ended: list[held.Hold] = []
    for each in holds:
        if each.draft:  # a release that was cut off may have sent it
            continue
        record = stored.get(each.key)
        over = not record or record.superseded or record.voided or record.sent
        (ended if over or date.today() - each.since > held.LONGEST_HOLD else waiting).append(each)
    verdicts = reviewers_verdicts(stores, [stored[each.key] for each in waiting])
    return [each for each in waiting if verdicts.get(each.key)], ended


def check_destinations(paths: Sequence[str | Path], release: Path, hold: str | Path | None) -> None:
    outputs = [Path(path).resolve() for path in (release, hold) if path]
    inputs = [Path(path).resolve() for path in paths]
    if len(set(outputs)) < len(outputs) or any(out.is_relative_to(path) for out in outputs for path in inputs):
        raise PrecedentError("The release file and the hold file must be two files, apart from the ones that are read.")
    for path in outputs:
        if not path.parent.is_dir() or (path.exists() and not path.is_file()) or path.name == "-":
            raise PrecedentError(f"Cannot write {path}: give the name of a file, in a folder that exists.")


def _next_number(stores: Stores) -> int:
    def advanced(last: bytes | None) -> bytes:
        return b"%d" % (int(last) + 1 if last and int(last) < 999_999_999 else FIRST_CONTROL_NUMBER)

    return int(stores.documents.update("release", "control number", advanced) or 0)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
