"""Each organization's contracts, the rates that it has accepted, and what the last review of its payments found."""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import date
from weakref import WeakKeyDictionary

from msgspec import Struct, json, msgpack
from xxhash import xxh3_64_hexdigest

from precedent.claims.problems import Damaged
from precedent.claims.record import key_of
from precedent.costs.contracts import Contract, Contracts, Rate, Rates
from precedent.costs.percentages import Percentage
from precedent.costs.schedules import OrgRates, Schedules
from precedent.engine.layout import check_format
from precedent.ledger.state import LedgerState
from precedent.stores.interface import Stores
from precedent.stores.models import Models

FORMAT = 1
_AGREEMENTS, _RATES, _REVIEWS = "contracts", "contract_rates", "rate_reviews"  # kinds of document
_CHANGED, _REVIEWED = ("costs", "changed"), ("costs", "reviewed")
_FEE_TABLES = ("fee_schedule", "localities", "lab_fees")
_opened: WeakKeyDictionary[Models, tuple[object, dict[str, OrgRates]]] = WeakKeyDictionary()


class AcceptedRate(Struct, frozen=True):
    payer_id: str
    code: str  # with 26 or TC, as "74177-26"
    cents: int  # for one unit
    by: str


class Agreements(Struct, frozen=True, omit_defaults=True):
    """What people have said of one organization's rates."""

    format: int
    locality: str = ""
    contracts: tuple[Contract, ...] = ()
    accepted: tuple[AcceptedRate, ...] = ()


class LowCharge(Struct):
    """A payer allows no more than the charge, so one that is below the contract's rate gives the difference away."""

    payer_id: str
    code: str
    lines: int
    forgone: float  # dollars, over all those lines
    last_service_date: date
    charge: float  # of the latest line, for one unit
    rate: float


class RateReview(Struct, frozen=True):
    percentages: tuple[Percentage, ...] = ()
    low_charges: tuple[LowCharge, ...] = ()


def _name(org: str) -> str:
    return f"{key_of(org):016x}"


def _decoded(body: bytes | None) -> Agreements:
    check_format(body := body or json.encode(Agreements(FORMAT)), FORMAT)
    return json.decode(body, type=Agreements)


def read_agreements(stores: Stores, org: str, ledger_state: LedgerState | None = None) -> Agreements:
    """With those stored under the organization's other ids."""
    ids = (ledger_state or stores.log.ledger_state()).org_ids(org)
    each = [_decoded(stores.documents.get(_AGREEMENTS, _name(x))) for x in ids]
    return Agreements(
        format=FORMAT,
        locality=next((x.locality for x in each if x.locality), ""),
        contracts=tuple(contract for x in each for contract in x.contracts),
        accepted=tuple(rate for x in each for rate in x.accepted),
    )


def change_agreements(stores: Stores, org: str, change: Callable[[Agreements], Agreements]) -> None:
    """Of that id alone."""
    stores.documents.update(_AGREEMENTS, _name(org), lambda body: json.encode(change(_decoded(body))))
    stores.documents.put(*_CHANGED, secrets.token_hex(8).encode())


def put_rates(stores: Stores, org: str, rates: Rates) -> str:
    name = secrets.token_hex(8)
    stores.documents.put(f"{_RATES}.{_name(org)}", name, zlib.compress(msgpack.encode(dict(rates))))
    return name


def remove_rates(stores: Stores, contract: Contract) -> None:
    if contract.schedule:
        stores.documents.remove(f"{_RATES}.{_name(contract.org)}", contract.schedule)


def read_rates(stores: Stores, contract: Contract) -> Rates:
    if not contract.schedule:
        return {}
    body = stores.documents.get(f"{_RATES}.{_name(contract.org)}", contract.schedule)
    try:
        return msgpack.decode(zlib.decompress(body or b""), type=dict[str, list[Rate]])
    except zlib.error:
        raise Damaged(f"The fee schedule of contract {contract.id} is missing or damaged. Add it again.") from None


def read_review(stores: Stores, org: str) -> RateReview:
    return json.decode(stores.documents.get(_REVIEWS, _name(org)) or b"{}", type=RateReview)


def change_review(stores: Stores, org: str, change: Callable[[RateReview], RateReview]) -> None:
    """Under the writer's lock."""
    if (new := change(old := read_review(stores, org))) != old:
        stores.documents.put(_REVIEWS, _name(org), json.encode(new))
        _note_reviewed(stores, (stores.documents.get(*_REVIEWED) or b"").partition(b" ")[0])


def _note_reviewed(stores: Stores, inputs: bytes) -> None:
    """The stamp tells other processes to read the reviews again."""
    stores.documents.put(*_REVIEWED, b"%s %s" % (inputs, secrets.token_hex(8).encode()))


def review_inputs(stores: Stores) -> bytes:
    """Changes whenever stored payments should be reviewed again. Empty with no contracts and no fee tables."""
    editions = (x for x in stores.reference.current()[0].editions if x.table in _FEE_TABLES)
    inputs = b"".join(
        [stores.documents.get(*_CHANGED) or b"", *sorted(f"{x.key}{x.digest}".encode() for x in editions)]
    )
    return inputs and xxh3_64_hexdigest(inputs).encode()


def needs_review(stores: Stores) -> bool:
    return review_inputs(stores) != (stores.documents.get(*_REVIEWED) or b"").partition(b" ")[0]


def put_reviews(stores: Stores, reviews: dict[str, RateReview], inputs: bytes) -> None:
    """In place of all earlier ones."""
    bodies, stored = {_name(org): json.encode(x) for org, x in reviews.items()}, stores.documents.all(_REVIEWS)
    for name in stored.keys() - bodies.keys():
        stores.documents.remove(_REVIEWS, name)
    for name, body in bodies.items() - stored.items():
        stores.documents.put(_REVIEWS, name, body)
    if inputs or needs_review(stores):
        _note_reviewed(stores, inputs)


def check_agreements(stores: Stores) -> None:
    """Raises if any cannot be read."""
    for body in stores.documents.all(_AGREEMENTS).values():
        for contract in _decoded(body).contracts:
            read_rates(stores, contract)


def forget_agreements(stores: Stores, orgs: Collection[str]) -> None:
    for name in map(_name, orgs):
        stores.documents.remove(_REVIEWS, name)
        if stores.documents.remove(_AGREEMENTS, name):
            stores.documents.put(*_CHANGED, secrets.token_hex(8).encode())
        for schedule in stores.documents.all(f"{_RATES}.{name}"):
            stores.documents.remove(f"{_RATES}.{name}", schedule)


def schedules_for(stores: Stores) -> Schedules | None:
    """None with no contracts and no fee tables. An organization's rates stay in memory until something changes."""
    if not (inputs := review_inputs(stores)):
        return None
    ledger_state, reference = stores.log.ledger_state(), stores.reference.current()[1]
    version = inputs, stores.documents.get(*_REVIEWED), ledger_state.orgs, ledger_state.payers
    seen, by_org = _opened.get(stores.models, (None, {}))
    if seen != version:
        _, by_org = _opened[stores.models] = version, {}

    def rates_of(org: str) -> OrgRates:
        if org not in by_org:
            by_org[org] = _org_rates(stores, ledger_state, org)
        return by_org[org]

    return Schedules(reference, rates_of, date.today())


def _org_rates(stores: Stores, ledger_state: LedgerState, org: str) -> OrgRates:
    agreements, reference = read_agreements(stores, org, ledger_state), stores.reference.current()[1]
    contracts, percentages = defaultdict(list), defaultdict(list)
    for contract in sorted(agreements.contracts, key=lambda x: (bool(x.plan_type), x.starts), reverse=True):
        contracts[ledger_state.payer(contract.payer_id)].append((contract, read_rates(stores, contract)))
    for percentage in sorted(read_review(stores, org).percentages, key=lambda x: -x.lines):
        percentages[percentage.payer_id].append(percentage)
    return OrgRates(agreements.locality, {x: Contracts(each, reference) for x, each in contracts.items()}, percentages)
