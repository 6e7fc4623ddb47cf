"""The keys by which a store finds rows, apart from claim number and patient.

An even link says what a row *is*: a claim under this name, or with this payer's number. The odd link just above it
says that a fact in the row *wants* such a claim. So whichever of the two arrives last can find the other.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import lru_cache, reduce
from operator import or_
from typing import Literal

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of, name_key_of, names_one_person
from precedent.ledger.facts import ANSWERS, COPIED, Fact, InferredAlias, number_key, number_of
from precedent.ledger.remitted_claims import SHORTEST_ECHO

# How a fact may name a claim under another number than its own.
ReferenceKind = Literal["other number", "batch", "original", "recoupment"]

ECHO_LENGTHS = (SHORTEST_ECHO, 20)  # to which payers cut a claim number
DAY_PARTS = 8  # a day's claims are spread over this many links, so that no one key takes every write
_SEPARATOR = re.compile(r"[\s/|;:,]+")
_NAME_WORD = re.compile(r"\w\w+")
_day_text = lru_cache(4096)(str)


def link(*parts: str) -> int:
    return key_of(*parts) & ~1


def has_wants(links: Iterable[int]) -> bool:
    return bool(reduce(or_, links, 0) & 1)


def name_link(claim: Claim) -> int:
    return _whole_name_link(claim.provider_org_id, claim.patient_name)


def _whole_name_link(org: str, name: str) -> int:
    return name_key_of(org, name) & ~1


@lru_cache(maxsize=1 << 16)  # names repeat
def search_link(org: str, term: str) -> int:
    return link("search", org, term)


def name_words(name: str) -> list[str]:
    """Without initials. Punctuation is dropped, and a double name is two words: O'Neil-Diaz is ONEIL and DIAZ."""
    return _NAME_WORD.findall(name.upper().replace("'", "").replace("\u2019", ""))


def proof_link(alias: InferredAlias) -> int:
    return link("proves", *alias)


def payee_link(org: str) -> int:
    """For a record that was made from remittances to this organization."""
    return link("remitted to", org)


def party_links(answer: Claim) -> tuple[int, ...]:
    """For an answer whose join may change when its payer id or its payee turns out to be a party in its own right."""
    return link("remitter", answer.payer_id), link("payee", answer.provider_org_id)


@lru_cache(maxsize=4096)
def day_link(day: date, part: int) -> int:
    return link("sent", f"{day} {part}")


def links_of(record: Record) -> tuple[int, ...]:
    """With those that a person may look it up by, apart from the claim number and patient id, which have indexes."""
    claim, org = record.claim, record.claim.provider_org_id
    links = set(_name_links(org, claim.patient_name)) if claim.patient_name else set()
    if claim.member_id not in ("", claim.patient_id) and names_one_person(claim.member_id):
        links.add(search_link(org, claim.member_id.upper()))
    for number in record.payer_numbers:
        links.add(search_link(org, number.upper()))
    for answer in record.answers:
        if answer.paid_cents > 0 and answer.payer_claim_number:
            links.add(link("payer number", answer.payer_claim_number))
    links.update(batch_links(record))
    if has_other_numbers(claim) and not record.from_remittances:
        links.update(link("number", number) for number in other_numbers(claim))
    return tuple(sorted(links)) if links else ()


@lru_cache(maxsize=1 << 14)  # a patient has several claims
def _name_links(org: str, name: str) -> list[int]:
    whole = _whole_name_link(org, name)
    return [search_link(org, word) for word in name_words(name)] + [whole] * bool(whole)


def batch_links(record: Record) -> tuple[int, ...]:
    """For a claim that has control numbers, by which an acknowledgment of its whole batch may name it."""
    claim = record.claim
    if claim.origin.group_control_number or claim.origin.batch_id:
        return (day_link(claim.submitted_date or date.min, record.key % DAY_PARTS),)
    return ()


def has_other_numbers(claim: Claim) -> bool:
    return len(claim.claim_id) > SHORTEST_ECHO or bool(claim.identifiers)


def other_numbers(claim: Claim) -> set[str]:
    """What a payer may call it instead: its number cut short, or one of a FHIR Claim's identifiers."""
    own = number_of(claim.claim_id)
    whole = {own, *(number_of(name.rpartition("|")[2]) for name in claim.identifiers.split())}
    return {number[:length].strip() for number in whole for length in (None, *ECHO_LENGTHS)} - {own, ""}


def batch_names(claim: Claim) -> set[str]:
    """As an acknowledgment of a whole batch gives them."""
    origin = claim.origin
    names = {
        "BHT03": origin.batch_id,
        "GS06": _unpadded(origin.group_control_number),
        "ST02": origin.transaction_number and _unpadded(f"{origin.group_control_number}/{origin.transaction_number}"),
        "ISA13": _unpadded(origin.interchange_number),
    }
    return {f"{element}|{value}" for element, value in names.items() if value}


def batch_named(acknowledgment: Claim) -> str:
    element, _, value = acknowledgment.answers.partition("|")
    return f"{element}|{value if element == 'BHT03' else _unpadded(value)}"


def _unpadded(numbers: str) -> str:
    return "/".join(number.lstrip("0") or number[:1] for number in numbers.split("/"))


def references_in(recoupment: Claim) -> set[str]:
    """A PLB may give our number, the payer's, or both."""
    return {recoupment.claim_id.strip(), *_SEPARATOR.split(recoupment.claim_id)} - {""}


def kind_of_reference(claim: Claim) -> ReferenceKind | None:
    """How it names a claim that may be under another number, whatever is found under its own."""
    if claim.kind == "recoupment":
        return "recoupment"
    if claim.answers:
        if claim.kind == "acknowledgment":
            return "batch"
        return "other number" if "|" in claim.answers and claim.patient_id else None
    if claim.kind in ("replacement", "void") and claim.payer_claim_number and names_one_person(claim.patient_id):
        return "original"
    return None


def wants_of(fact: Fact, *, joined: bool) -> list[int]:
    """`joined` says that it found a claim under its own number."""
    claim = fact.claim
    if fact.received >= COPIED:
        return []
    kind = kind_of_reference(claim)
    if kind == "recoupment":
        names = references_in(claim)
        wanted = [*(link("payer number", x) for x in names), *(link("claim", str(number_key(x))) for x in names)]
    elif kind == "batch":
        wanted = [link("batch", batch_named(claim))]
    elif kind == "original":
        wanted = [link("payer number", claim.payer_claim_number), _visit_link(claim)]
    elif kind or (claim.kind in ANSWERS and not joined):
        wanted = [link("number", number_of(claim.claim_id))]
    else:
        return []
    return [each | 1 for each in wanted]


def wants_met_by(record: Record, kinds: Collection[str]) -> Iterator[int]:
    """The odd links of the facts that may be about this record."""
    claim = record.claim
    if "other number" in kinds and has_other_numbers(claim):
        yield from (link("number", number) | 1 for number in other_numbers(claim))
    if "batch" in kinds:
        yield from (link("batch", name) | 1 for name in batch_names(claim))
    if "original" in kinds:
        yield _visit_link(claim) | 1
    if "recoupment" in kinds and record.sent:
        yield link("claim", str(number_key(claim.claim_id))) | 1
    if (record.payer_numbers or claim.payer_claim_number) and ("original" in kinds or "recoupment" in kinds):
        yield from (link("payer number", x) | 1 for x in (*record.payer_numbers, claim.payer_claim_number) if x)


def _visit_link(claim: Claim) -> int:
    return link("visit", claim.patient_id, _day_text(claim.first_service_date))
