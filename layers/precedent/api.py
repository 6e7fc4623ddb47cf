"""Precedent as a library: what the command does, on a data frame, a file or one claim."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, TypeAlias

from precedent.claims.claim import Claim
from precedent.claims.problems import PrecedentError, Rejection
from precedent.claims.readers.json_claims import InvalidClaim, claim_from_json
from precedent.claims.readers.reading import Reading
from precedent.engine.decision import Decision
from precedent.engine.routing import Settings
from precedent.service import export, learn, workflow
from precedent.service.admin import forget
from precedent.service.intake import Intake, NothingDone, add_history
from precedent.service.settings import read_settings
from precedent.service.similar import Filters, Similar, find_claim, similar, similar_to_readings
from precedent.service.stores import open_stores

if TYPE_CHECKING:
    import pandas
    import polars

    from precedent.service.admin.doctor import Checkup
    from precedent.service.admin.restore import Restored

OneClaim: TypeAlias = Mapping[str, Any] | Claim
# A polars or pandas frame with a row for each line; a file or folder; a claim; or a list of files or of claims.
Source: TypeAlias = OneClaim | str | os.PathLike[str]
Claims: TypeAlias = "polars.DataFrame | pandas.DataFrame | Source | Iterable[Source]"
ColumnMap: TypeAlias = Mapping[str, str] | None


@dataclass
class Scores:
    decisions: list[Decision]  # in the order of the input
    rejections: list[Rejection]
    warnings: list[str]

    def to_frame(self) -> "polars.DataFrame":
        """The columns of `score --out F.csv`."""
        import polars

        rows = [export.as_row(decision) for decision in self.decisions]
        return polars.DataFrame(rows, schema=list(export.HEADER), orient="row", infer_schema_length=None)


@dataclass
class Added:
    claims: int
    rejections: list[Rejection]
    waiting: list[Rejection]  # remittances that are kept until their claim arrives
    warnings: list[str]
    model_versions: list[str]  # built by this call


class Precedent:
    """One home folder. Safe to share between threads; it follows what other processes learn.

    A bad claim among good ones is listed in the result's `rejections`. When nothing can be done, PrecedentError is
    raised. `org` is the organization of claims that name none, and the only one in which a claim number is looked up.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, org: str = "") -> None:
        self._stores, self._org = open_stores(home), org

    def train(self, history: Claims = (), *, column_map: ColumnMap = None) -> Added:
        """Add any history, and build a model from all that is stored."""
        intake = add_history(self._stores, _readings(history, column_map), self._org)
        return _added(intake, [trained.version for trained in workflow.train(self._stores)])

    def learn(self, outcomes: Claims, *, column_map: ColumnMap = None) -> Added:
        intake = add_history(self._stores, _readings(outcomes, column_map), self._org)
        workflow.learn(self._stores)
        forget.apply_retention(self._stores)
        return _added(intake, [])

    def score(self, claims: Claims, *, dry_run: bool = False, column_map: ColumnMap = None) -> Scores:
        intake = Intake()
        batches = workflow.score(self._stores, _readings(claims, column_map), intake, org=self._org, dry_run=dry_run)
        return Scores([each.decision for batch in batches for each in batch], intake.rejections, intake.warnings)

    def score_one(self, claim: OneClaim, *, dry_run: bool = False) -> Decision:
        try:
            decisions = self.score([claim], dry_run=dry_run).decisions
        except NothingDone as error:
            raise InvalidClaim(error.intake.rejections[0].cause) from None
        if not decisions:
            raise InvalidClaim("a void is not scored")
        return decisions[0]

    def similar(
        self,
        claim: str | OneClaim,
        *,
        payer: str | None = None,
        outcome: str | None = None,
        reason: str | None = None,
        count: int = 5,
        sent_to: str | None = None,
        patient: str | None = None,
        service_date: date | None = None,
    ) -> Similar:
        """For a stored claim's number, or a claim. The last three tell apart stored claims that share a number."""
        stores, filters = self._stores, Filters(payer, outcome, reason, count)
        if isinstance(claim, str):
            record = find_claim(stores, claim, self._org or None, sent_to, patient, service_date)
            return similar(stores, [record], filters)[0]
        if answers := similar_to_readings(stores, _readings(claim, None), Intake(), filters, self._org):
            return answers[0]
        raise PrecedentError("A void has no precedents.")

    def settings(self, **changes: object) -> Settings:
        """Change any settings given, and return them all."""
        return learn.change_settings(self._stores, changes) if changes else read_settings(self._stores)

    def doctor(self, *, repair: bool = False) -> "Checkup":
        """Check all that is stored against the outcome log; with `repair`, rebuild what can be."""
        from precedent.service.admin.doctor import examine

        return examine(self._stores, repair=repair)

    def backup(self, file: str | os.PathLike[str]) -> None:
        """Copy the home to one file, which is a health record."""
        from precedent.service.admin.backup import back_up

        back_up(self._stores, file)

    @staticmethod
    def restore(
        file: str | os.PathLike[str],
        home: str | os.PathLike[str] | None = None,
        *,
        replace: bool = False,
        forgotten_list: str | os.PathLike[str] | None = None,
        nothing_forgotten: bool = False,
        keep_tokens: bool = False,
    ) -> "Restored":
        """Make a home from a backup, as `precedent restore` does with the same options. It must not be open."""
        from precedent.service.admin.restore import restore

        return restore(
            file,
            home,
            replace=replace,
            forgotten_list=forgotten_list,
            nothing_forgotten=nothing_forgotten,
            keep_tokens=keep_tokens,
        )


def _added(intake: Intake, versions: list[str]) -> Added:
    return Added(intake.claims, intake.rejections, intake.waiting, intake.warnings, versions)


def _readings(source: Any, column_map: ColumnMap) -> Iterable[Reading]:
    if hasattr(source, "columns"):
        from precedent.claims.readers.frames import read_frame

        return [read_frame(source, column_map)]
    items: list[Any] = [source] if isinstance(source, str | os.PathLike | Mapping | Claim) else list(source)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        from precedent.claims.readers.files import read_files

        return read_files(items, column_map)
    reading = Reading("", unit="claim")
    for position, item in enumerate(items, 1):
        try:
            reading.claims.append(item if isinstance(item, Claim) else claim_from_json(item))
            reading.positions.append(position)
        except InvalidClaim as error:
            reading.rejections.append(Rejection("", f"claim {position}", str(error)))
    return [reading]
