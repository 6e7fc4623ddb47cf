"""Handle one file exactly once, wherever the process is killed.

A job is a folder under `.working`. All that is done in it is safe to repeat until its release file has its name. Then
the folder is renamed to `.ready`, and what is left is to move its files out.
"""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from precedent.claims.readers.files import read_files
from precedent.claims.readers.reading import Reading
from precedent.claims.writers.whole import whole_or_nothing
from precedent.ledger.facts import ANSWERS
from precedent.service import workflow
from precedent.service.export import write_decisions
from precedent.service.folder.layout import (
    DECISIONS,
    DONE,
    HISTORY,
    HOLD,
    RELEASE,
    SEEN,
    SET_ASIDE,
    WORKING,
    move,
    new_job_id,
)
from precedent.service.intake import Intake, NothingDone, add_history
from precedent.service.release import splitting
from precedent.service.release.outbox import FolderOutbox, Split
from precedent.service.release.submitted import SubmittedClaim, read_837s
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores

_INPUT, _READY, _PROBLEMS, _REJECTED, _SIZE = "input", ".ready", "problems", "rejected", "size"


@dataclass
class Jobs:
    stores: Stores
    folder: Path
    org: str = ""
    column_map: Mapping[str, str] = field(default_factory=dict)
    unlearned: bool = True  # the log may have outcomes that the model and the worklist have not followed
    problems: int = 0  # files that were set aside, or had claims rejected

    def start(self, path: Path | None) -> Path:
        """With no file, it releases the cleared claims."""
        job = self.folder / WORKING / new_job_id()
        job.mkdir(mode=0o700)
        if path:
            with whole_or_nothing(job / _SIZE) as file:
                file.write(b"%d" % path.stat().st_size)
            move(path, job / (HISTORY if path.parent != self.folder else _INPUT) / path.name)
        return job

    def unfinished(self) -> list[Path]:
        return sorted((self.folder / WORKING).iterdir())

    def finish(self, job: Path) -> list[str]:
        """Returns what it did, with no patient data."""
        told = []
        if job.suffix != _READY:
            if (job / RELEASE).exists():  # it was cut off after that was written
                self._record(job, None)
            else:
                told = self._work(job)
        self._move_out(job)
        return told

    def give_up(self, job: Path, cause: str) -> list[str]:
        """Unless its claims are already released."""
        if job.suffix == _READY or (job / RELEASE).exists() or not (path := _input_of(job)):
            return []
        for name in (HOLD, f"{DECISIONS}.xlsx"):
            (job / name).unlink(missing_ok=True)
        told = _set_aside(job, [f"{path.name}: {cause}"])
        self._move_out(job)
        return told

    def _work(self, job: Path) -> list[str]:
        for name in (SET_ASIDE, _PROBLEMS):
            (job / name).unlink(missing_ok=True)
        if (path := _input_of(job)) is None:
            split = self._release(job, [], None)
            return [split.summary(f"{RELEASE}/{_output_name(job, '.837')}", None)] if split.cleared else []
        if path.parent.name == HISTORY:
            intake = self._learn(list(read_files([path], self.column_map)))
            return _conclude(job, path, intake, [f"Took in {intake.taken:,} as history."])
        with read_837s([path], self.column_map) as submitted:
            if submitted.readings and self._was_handled(job, path):
                return _set_aside(job, [f"{path.name}: the very same file was handled before"])
            intake, told = Intake(), []
            decided: list[Decided] = []
            for readings in submitted.others:
                if any(map(_has_answers, readings)):
                    intake.add(learned := self._learn(readings))
                    told.append(f"Learned from {learned.taken:,} claims, answers and checks.")
                else:
                    decided += self._score(readings, intake)
            claims = list(submitted.claims(own := self._score(submitted.readings, intake), intake.rejections))
            if decided := decided + own:
                write_decisions(str(job / f"{DECISIONS}.xlsx"), (each.decision for each in decided))
                told.append(f"Scored {len(decided):,} into {DECISIONS}/{_output_name(job, '.xlsx')}.")
            told = _conclude(job, path, intake, told, usable=bool(claims))
            if claims:
                split = self._release(job, claims, job / HOLD)
                told.append(split.summary(f"{RELEASE}/", f"{HOLD}/"))
        return told

    def _release(self, job: Path, claims: list[SubmittedClaim], hold: Path | None) -> Split:
        record = partial(self._record, job)
        return splitting.write(self.stores, claims, self._outbox(job), hold, hold_if_sent=True, record=record)

    def _record(self, job: Path, split: Split | None) -> None:
        name = _output_name(job, ".837")
        splitting.record_as_sent(self.stores, job / RELEASE, name, self.org, claims=split.sent if split else None)

    def _outbox(self, job: Path) -> FolderOutbox:
        return FolderOutbox(self.stores, job / RELEASE)

    def _learn(self, readings: list[Reading]) -> Intake:
        self.unlearned = True
        try:
            return add_history(self.stores, readings, self.org)
        except NothingDone as nothing:
            return nothing.intake

    def _score(self, readings: list[Reading], intake: Intake) -> list[Decided]:
        own = Intake()
        try:
            return [each for batch in workflow.score(self.stores, readings, own, org=self.org) for each in batch]
        except NothingDone:
            return []
        finally:
            intake.add(own)

    def _was_handled(self, job: Path, path: Path) -> bool:
        with path.open("rb") as file:
            mark = self.folder / SEEN / hashlib.file_digest(file, "sha256").hexdigest()
        if _has_grown(job, path):  # the digest is of more than was read
            return False
        if not mark.exists():
            with whole_or_nothing(mark) as file:
                file.write(job.name.encode())
        first = mark.read_text()
        return first != job.name and not any((self.folder / SET_ASIDE).glob(f"*{first}*"))

    def _move_out(self, job: Path) -> None:
        if job.suffix != _READY:
            splitting.settle(self.stores, self._outbox(job))
            move(job, job := job.with_suffix(_READY))
        place = self.folder / (SET_ASIDE if (job / SET_ASIDE).exists() else DONE)
        self.problems += (job / SET_ASIDE).exists() or (job / _REJECTED).exists()
        path = _input_of(job)
        for name, target in (
            (RELEASE, self.folder / RELEASE / _output_name(job, ".837")),
            (HOLD, self.folder / HOLD / _output_name(job, ".837")),
            (f"{DECISIONS}.xlsx", self.folder / DECISIONS / _output_name(job, ".xlsx")),
            (_PROBLEMS, place / _output_name(job, ".problems.txt")),
        ):
            if (job / name).exists() and (job / name).stat().st_size:
                move(job / name, target)
        # Last, since the other names are made from its name.
        if path and _has_grown(job, path):
            # Its writer had only paused. It is handled again, and the claims that have been sent are then held.
            inbox = self.folder / HISTORY if path.parent.name == HISTORY else self.folder
            move(path, inbox / _output_name(job, "".join(path.suffixes)[-30:]))
        elif path:
            move(path, place / _output_name(job, "".join(path.suffixes)[-30:]))
        shutil.rmtree(job)


def _input_of(job: Path) -> Path | None:
    found: Iterator[Path] = (path for name in (_INPUT, HISTORY) for path in (job / name).glob("*"))
    return next(found, None)


def _has_grown(job: Path, path: Path) -> bool:
    return (job / _SIZE).exists() and path.stat().st_size > int((job / _SIZE).read_bytes())


def _output_name(job: Path, ending: str) -> str:
    path = _input_of(job)
    return f"{path.name.partition('.')[0][:100] if path else 'cleared'}-{job.stem}{ending}"


def _has_answers(reading: Reading) -> bool:
    return bool(reading.checks or reading.coverages) or any(x.kind in ANSWERS or x.has_outcome for x in reading.claims)


def _conclude(job: Path, path: Path, intake: Intake, told: list[str], usable: bool = False) -> list[str]:
    problems = [str(each).replace(f"{path.parent}/", "") for each in (*intake.rejections, *intake.warnings)]
    if intake.rejections and not (intake.taken or usable):
        return _set_aside(job, problems)
    _write_problems(job, problems)
    if intake.rejections:
        (job / _REJECTED).touch()
    if problems:
        told = [*told, f"Listed {len(problems):,} problems in {DONE}/{_output_name(job, '.problems.txt')}."]
    return [f"{path.name}:", *told]


def _set_aside(job: Path, causes: list[str]) -> list[str]:
    _write_problems(job, causes)
    (job / SET_ASIDE).touch()
    return [f"Set aside {causes[0]}"]


def _write_problems(job: Path, problems: list[str]) -> None:
    with whole_or_nothing(job / _PROBLEMS) as file:
        file.write("".join(f"{problem}\n" for problem in problems).encode(errors="replace"))
