"""Store the findings about providers, list them for those who may see them, and record their reviews."""

import os
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Literal, cast, get_args
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct, field, json
from msgspec.structs import replace

from precedent.claims.problems import Conflict, PrecedentError
from precedent.claims.record import key_of
from precedent.providers.brief import RULES, Brief, brief_of, template_brief
from precedent.providers.findings import Finding, Neighbor, Scan, evidence_of, has_changed, masked
from precedent.service.auth.callers import Caller, Forbidden
from precedent.service.monitoring.overrides import MAX_NAME, MAX_NOTE
from precedent.service.privacy.audit import now
from precedent.stores.audit import Event
from precedent.stores.interface import Stores
from precedent.stores.models import Models

MODEL_VARIABLE = "PRECEDENT_BEDROCK_MODEL"
REVIEW, WHOLE_NPIS = "provider_review", "whole_npis"  # in the audit trail
Status = Literal["open", "approved", "escalated", "dismissed"]  # "approved" is as a lead: it is being followed up
STATUS_WORDS = {"open": "open", "approved": "being followed up", "escalated": "escalated", "dismissed": "dismissed"}
Wanted = Literal["", "all", Status]  # "" is all but the dismissed
_ARTIFACTS = "providers."
_opened: WeakKeyDictionary[Models, tuple[bytes | None, dict[str, Scan]]] = WeakKeyDictionary()


class NoSuchProvider(PrecedentError):
    pass


class Review(Struct):
    verdict: Status
    evidence: dict[str, float]
    revision: int = 1


class Note(Struct):
    at: datetime
    by: str
    verdict: str
    note: str


class Lead(Struct):
    ref: str  # shows nothing of the NPI, so it is safe in an address
    source: str
    status: Status
    finding: Finding


class Profile(Struct):
    lead: Lead
    scanned_at: datetime
    providers: int  # that it is ranked among
    brief: Brief
    neighbors: list[Neighbor] = field(name="neighbours")
    reviews: list[Note]
    revision: int  # give it with a review, so that one made meanwhile is not replaced unseen


def store_scans(stores: Stores, scans: Sequence[Scan], *, all_claims: bool) -> None:
    artifacts = stores.models.artifacts
    with artifacts.writing():
        ledger_state, key = (
            stores.log.ledger_state(),
            stores.documents.get("providers", "key") or secrets.token_bytes(16),
        )
        if any(ledger_state.tombstone("org", each.head.org) in ledger_state.tombstones for each in scans):
            raise PrecedentError("The organization has been forgotten, so its providers are not kept.")
        stores.documents.put("providers", "key", key)
        stores.documents.remove("providers", "stamp")  # while there is none, readers keep nothing
        for each in scans:
            prefix = json.encode([each.head.source, each.head.org])
            refs = (blake2b(prefix + npi, key=key, digest_size=8).digest() for npi in each.arrays["npi"].tolist())
            each.arrays["ref"] = np.frombuffer(b"".join(refs), "<u8")
            artifacts.put(_name(each.head.org, each.head.source), each.parts())
        stored = {_name(each.head.org, each.head.source) for each in scans}
        aliases = {_name(alias, x.head.source) for x in scans for alias in ledger_state.org_ids(x.head.org)}
        for name in set(artifacts.names()) - stored:
            if name in aliases or (all_claims and name.startswith(_ARTIFACTS) and name.endswith(".claims")):
                artifacts.remove(name)
        _stamp(stores)


def _stamp(stores: Stores) -> None:
    stores.documents.put("providers", "stamp", secrets.token_hex(8).encode())


def forget_providers(stores: Stores, orgs: Collection[str]) -> None:
    """Under the writer's lock."""
    for org in orgs:
        for name in {_name(org, "claims"), _name(org, "files")}.intersection(stores.models.artifacts.names()):
            stores.models.artifacts.remove(name)
        for kind in (_name(org, "reviews"), _name(org, "briefs")):
            for name in stores.documents.all(kind):
                stores.documents.remove(kind, name)
    _stamp(stores)


def _name(org: str, part: str) -> str:
    return f"{_ARTIFACTS}{key_of(org):016x}.{part}"


def _review_name(scan: Scan, finding: Finding) -> tuple[str, str]:
    return _name(scan.head.org, "reviews"), f"{scan.head.source} {finding.npi}"


def _revision(body: bytes | None) -> int:
    return json.decode(body, type=Review).revision if body else 0


@dataclass
class Leads:
    """The findings that one caller may see, most unusual first.

    An organization's own providers, from its claims, are shown as they are. NPIs from CMS's files are masked unless
    `whole_npi`.
    """

    stores: Stores
    caller: Caller
    scans: list[Scan]
    whole_npi: bool = False

    def __post_init__(self) -> None:
        self._ledger_state = self.stores.log.ledger_state()

    def page(
        self, status: Wanted = "", rule: str = "", start: int = 0, count: int = 50, *, search: str = ""
    ) -> tuple[list[Lead], int]:
        """And how many there are in all."""
        if rule and rule not in RULES:
            raise PrecedentError(f"There is no such rule. They are {', '.join(RULES)}.")
        statuses = [self._statuses(scan) for scan in self.scans]
        picked = []
        for scan, reviewed in zip(self.scans, statuses):
            wanted = np.full(len(scan), status in ("", "all", "open"))
            for at, standing in reviewed.items():
                wanted[at] = status in ("all", standing) or (not status and standing != "dismissed")
            wanted &= scan.matching(search)
            picked.append(np.flatnonzero(wanted & scan.fired(rule) if rule else wanted))
        order = self._merged([rows[: start + count] for rows in picked])[start : start + count]
        found = [(which, at, self.scans[which].finding(at)) for which, at in order]
        leads = [self._lead(self.scans[which], each, statuses[which].get(at, "open")) for which, at, each in found]
        return leads, sum(map(len, picked))

    def everyone(self) -> Iterator[tuple[Finding, Status]]:
        """With the evidence of the rules that fired, and not of the others."""
        statuses = [self._statuses(scan) for scan in self.scans]
        findings = [scan.findings(passed=False) for scan in self.scans]
        for which, at in self._merged([np.arange(len(scan)) for scan in self.scans]):
            yield self._shown(self.scans[which], next(findings[which])), statuses[which].get(at, "open")

    def profile(self, provider: str) -> Profile:
        """`provider` is a ref or an NPI."""
        scan, at = self._find(provider)
        finding, orgs = scan.finding(at), self._ledger_state.org_ids(scan.head.org)
        events = (x for x in self.stores.audit.events(REVIEW) if x.subject == finding.npi and x.org in orgs)
        return Profile(
            lead=self._lead(scan, finding, self._statuses(scan).get(at, "open")),
            scanned_at=scan.head.scanned_at,
            providers=len(scan),
            brief=self._brief(finding),
            neighbors=[replace(x, npi=x.npi and self._npi(scan, x.npi)) for x in scan.neighbors(at)],
            reviews=[Note(at=x.at, by=x.actor, verdict=x.result, note=x.note) for x in events],
            revision=_revision(self.stores.documents.get(*_review_name(scan, finding))),
        )

    def review(self, provider: str, verdict: str, note: str = "", *, revision: int | None = None) -> Lead:
        """The verdict "open" reopens it. `revision` is that of the profile which the reviewer saw."""
        who, note = self.caller.name.strip(), note.strip()
        if verdict not in get_args(Status):
            raise PrecedentError("A verdict is approved (to follow it up), escalated, dismissed or open.")
        if verdict in ("escalated", "dismissed") and not note:
            raise PrecedentError("Add a note that says why.")
        if len(note) > MAX_NOTE or not 0 < len(who) <= MAX_NAME:
            raise PrecedentError(
                f"Name the reviewer in at most {MAX_NAME} characters, and keep a note to {MAX_NOTE:,}."
            )
        scan, at = self._find(provider)
        finding, org = scan.finding(at), scan.head.org
        status = cast(Status, verdict)

        def reviewed(old: bytes | None) -> bytes:
            if revision not in (None, _revision(old)):
                raise Conflict("Someone has reviewed this provider since you opened it. Read their review first.")
            return json.encode(Review(status, evidence_of(finding), _revision(old) + 1))

        self.stores.documents.update(*_review_name(scan, finding), reviewed)
        self.stores.audit.append([Event(now(), REVIEW, who, org, subject=finding.npi, note=note, result=verdict)])
        return self._lead(scan, finding, status)

    def _brief(self, finding: Finding) -> Brief:
        """A model's is stored for as long as the evidence is the same, so that it is paid for once."""
        template, kind = template_brief(finding), _name(finding.provider_org_id, "briefs")
        if not (model := os.environ.get(MODEL_VARIABLE)):
            return template
        stored = json.decode(self.stores.documents.get(kind, finding.npi) or b"[]", type=list[Brief])
        if stored[:1] == [template]:
            return stored[1]
        try:
            from precedent.stores.aws.bedrock import Bedrock
        except ModuleNotFoundError:
            raise PrecedentError(f'{MODEL_VARIABLE} needs the `aws` extra: pip install ".[aws]"') from None
        brief = brief_of(finding, Bedrock(model, os.environ.get("AWS_REGION")))
        if brief != template:
            self.stores.documents.put(kind, finding.npi, json.encode([template, brief]))
        return brief

    def _merged(self, rows: list[np.ndarray]) -> list[tuple[int, int]]:
        if not rows:
            return []
        scores = np.concatenate([scan.arrays["score"][each] for scan, each in zip(self.scans, rows)])
        order = np.argsort(-scores, kind="stable")
        which = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return list(zip(which[order].tolist(), np.concatenate(rows)[order].tolist()))

    def _find(self, provider: str) -> tuple[Scan, int]:
        is_ref = re.fullmatch("[0-9a-f]{16}", provider)
        column, value = ("ref", np.uint64(int(provider, 16))) if is_ref else ("npi", provider.encode(errors="replace"))
        found = [(scan, int(at)) for scan in self.scans for at in np.flatnonzero(scan.arrays[column] == value)]
        if not found:
            raise NoSuchProvider("There is no such provider in the last scan.")
        if len(found) > 1:
            refs = ", ".join(f"{x.arrays['ref'][at]:016x} ({x.head.org or '-'}, {x.head.source})" for x, at in found)
            raise PrecedentError(f"That provider has several findings. Name one by its ref: {refs}.")
        return found[0]

    def _statuses(self, scan: Scan) -> dict[int, Status]:
        """A review stands until the evidence changes."""
        reviews: dict[bytes, bytes] = {}
        for org in reversed(self._ledger_state.org_ids(scan.head.org)):
            for name, body in self.stores.documents.all(_name(org, "reviews")).items():
                source, _, npi = name.partition(" ")
                if source == scan.head.source:
                    reviews[npi.encode()] = body
        statuses: dict[int, Status] = {}
        for at in np.flatnonzero(np.isin(scan.arrays["npi"], list(reviews))).tolist() if reviews else ():
            review = json.decode(reviews[bytes(scan.arrays["npi"][at])], type=Review)
            if not has_changed(review.evidence, evidence_of(scan.finding(at))):
                statuses[at] = review.verdict
        return statuses

    def _lead(self, scan: Scan, finding: Finding, status: Status) -> Lead:
        return Lead(
            f"{scan.arrays['ref'][finding.rank - 1]:016x}", scan.head.source, status, self._shown(scan, finding)
        )

    def masks(self, scan: Scan) -> bool:
        return not self.whole_npi and scan.head.source == "files"

    def _shown(self, scan: Scan, finding: Finding) -> Finding:
        if not self.masks(scan):
            return finding
        checks = [replace(x, other_npi=masked(x.other_npi)) if x.other_npi else x for x in finding.checks]
        return replace(finding, npi=masked(finding.npi), checks=checks)

    def _npi(self, scan: Scan, npi: str) -> str:
        return masked(npi) if self.masks(scan) else npi


def leads_of(stores: Stores, caller: Caller, org: str = "", whole_npi: bool = False) -> Leads:
    """`org` can narrow them, and never widen them."""
    caller.must_manage("see findings about providers")
    if whole_npi and caller.role != "operator":
        raise Forbidden("Only an operator may see whole NPIs.")
    ledger_state, artifacts = stores.log.ledger_state(), stores.models.artifacts
    if org or caller.role != "operator":
        ids = {alias for each in ([org] if org else caller.orgs) for alias in ledger_state.org_ids(each)}
        names = sorted(_name(alias, source) for alias in ids for source in ("claims", "files"))
    else:
        names = [name for name in artifacts.names() if name.startswith(_ARTIFACTS)]
    scans = [scan for scan in _scans(stores, names) if caller.holds(scan.head.org, ledger_state)]
    return Leads(stores, caller, scans, whole_npi)


def _scans(stores: Stores, names: list[str]) -> list[Scan]:
    """They stay in memory until the stamp changes, since an operator sees one for each organization."""
    stamp = stores.documents.get("providers", "stamp")
    seen, scans = _opened.get(stores.models, (None, {}))
    if not stamp or stamp != seen:
        _, scans = _opened[stores.models] = stamp, {}
    for name in set(names).difference(scans):
        with suppress(FileNotFoundError):  # there is none, or a scan is taking its place just now
            scans[name] = Scan.from_parts(*stores.models.artifacts.get(name))
    return [scans[name] for name in names if name in scans]
