"""Estimates for lines: from a contract or a fee schedule where one applies, and else from what has been learned."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import product
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.costs.model import ANY_CODE, AT_ONCE, CODE, FAMILY, NOTHING, CostModel
from precedent.costs.schedules import History, Scheduled, Schedules
from precedent.costs.services import AT, Services, encode, hashed
from precedent.costs.shares import DECILES, LEVELS, POINTS, Terms
from precedent.engine.columns import Columns, concatenate
from precedent.engine.table import Array, spans

Source = Literal["remittances", "medicare", "fee_schedule", "contract"]
_SOURCES: dict[Source, str] = {
    "remittances": "past remittances",
    "medicare": "Medicare's published averages, which other payers need not follow",
    "fee_schedule": "Medicare's fee schedule, at the percentage that this payer has been paying, or else 100%",
    "contract": "your contract with this payer",
}
REMITTANCES, CMS_AVERAGES, FEE_SCHEDULE, CONTRACT = range(len(_SOURCES))
OWN_LINES = 3  # of an organization, payer and code, to show a rate of their own
_LEAST_WEIGHT = 0.1  # in lines


class Estimate(Struct, gc=False):
    """Dollars for the whole line, if it is paid. One line in ten is expected below P10, and one in ten above P90."""

    claim_id: str | None
    line_number: int | None  # for a CMS file, the row
    procedure_code: str
    allowed_p10: float | None
    allowed_p50: float | None
    allowed_p90: float | None
    patient_p10: float | None
    patient_p50: float | None
    patient_p90: float | None
    source: Source | None
    basis: Literal["code", "family", "all_codes"] | None
    fallback: bool  # the code or the payer is new, so the range is wider
    patient_basis: Literal["remittances", "allowed_less_paid", "plan_terms"] | None
    note: str


class Priced(Columns):
    allowed: Array  # line × point, in dollars; NaN where there is nothing to go on
    match: Array
    source: Array
    payer_known: Array
    own_lines: Array


@dataclass
class Estimator:
    remitted: Callable[[int], CostModel | None]  # by the hash of an organization
    pooled: bool  # one model serves all organizations, each through its own keys
    medicare: CostModel | None
    schedules: Schedules | None = None

    def at_stake(self, claims: Sequence[Claim], billed: Array) -> Array:
        """By line, the expected allowed amount; or the charge, where there is nothing to go on."""
        expected = self._price_claims(claims, encode(claims), quick=True).allowed.mean(1)
        return np.where(np.isnan(expected), billed, expected)

    def estimate(
        self,
        claims: Sequence[Claim],
        terms: Terms | None = None,
        *,
        locality: str = "",
        among: Callable[[str], Sequence[str]] = lambda payer: (),
    ) -> list[Estimate]:
        """One for each line, in order. `terms` apply afresh to each claim.

        A claim that names no organization is taken to be any of those that `among` gives for its payer.
        """
        lines, services = [line for claim in claims for line in claim.lines], encode(claims)
        priced = self._price_claims(claims, services, locality)
        unnamed: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at, claim in enumerate(claims):
            if not claim.provider_org_id and (orgs := among(claim.payer_id)):
                unnamed[tuple(orgs)].append(at)
        if unnamed:
            services.fields, sizes = services.fields.copy(), np.array([len(claim.lines) for claim in claims])
        for orgs, some in unnamed.items():
            rows = spans((sizes.cumsum() - sizes)[some], sizes[some])
            mixed, likeliest = self._price_among([claims[at] for at in some], orgs, locality)
            services.fields[rows, AT["org"]] = likeliest
            for name, column in vars(priced).items():
                column[rows] = getattr(mixed, name)
        return self._estimates(
            services,
            priced,
            terms,
            ids=[claim.claim_id for claim in claims for _ in claim.lines],
            numbers=[line.line_number for line in lines],
            codes=[line.procedure_code for line in lines],
            first=np.array([not at for claim in claims for at in range(len(claim.lines))] if terms else [], bool),
        )

    def estimate_cms_rows(
        self, services: Services, terms: Terms | None, *, numbers: Sequence[int], codes: Sequence[str]
    ) -> list[Estimate]:
        """A code that has been revalued since the model's last year moves with its published fee."""
        assert self.medicare
        priced, last_day = self.price(services), self.medicare.about.last_day
        if self.schedules and last_day and (later := np.flatnonzero(services.day > last_day).tolist()):
            facility, revaluation = (
                services.fields[:, AT["setting"]] == hashed("F"),
                cache(self.schedules.revaluation),
            )
            then, days = date.fromordinal(last_day), services.day.astype(int)
            times = [revaluation(codes[at], facility[at], then, date.fromordinal(days[at])) for at in later]
            priced.allowed[later] = np.fmin(priced.allowed[later] * np.c_[times], services.billed[later, None])
        first = np.ones(services.size, bool)
        return self._estimates(
            services, priced, terms, ids=[None] * len(codes), numbers=numbers, codes=codes, first=first
        )

    def price(self, services: Services) -> Priced:
        """By the learned models alone."""
        size = services.size
        priced = Priced(
            allowed=np.full((size, POINTS), np.nan),
            match=np.zeros(size, np.intp),
            source=np.zeros(size, np.intp),
            payer_known=np.zeros(size, bool),
            own_lines=np.zeros(size),
        )
        for model, rows in self.by_model(services):
            _improve(priced, model, services, rows)
        if self.medicare:
            _improve(priced, self.medicare, services, np.flatnonzero(priced.match < CODE))
        return priced

    def by_model(self, services: Services, *, with_shares: bool = False) -> Iterator[tuple[CostModel, Array]]:
        """Each model of remittances, with the rows that it serves. It may know nothing of other lines."""
        orgs = services.fields[:, AT["org"]]
        for org in [0] if self.pooled else np.unique(orgs).tolist():
            if model := self.remitted(org):
                rows = np.arange(len(orgs)) if self.pooled else np.flatnonzero(orgs == org)
                yield model.for_lines(services, with_shares=with_shares), rows

    def _price_claims(
        self, claims: Sequence[Claim], services: Services, locality: str = "", *, quick: bool = False
    ) -> Priced:
        """`quick`, for scoring, does not work out Medicare's price for lines that have a history of their own."""
        priced = self.price(services)
        if not self.schedules:
            return priced
        middle = priced.allowed[:, POINTS // 2]
        learned = priced.source == REMITTANCES
        shows_rate = learned & (priced.own_lines >= OWN_LINES) & (middle != services.billed)
        own_cents = np.where(shows_rate, 100 * middle, 0).tolist()
        knows_code, end = (learned & (priced.match == CODE)).tolist(), 0
        found: list[Scheduled | None] = []
        for claim in claims:
            own = slice(end, end := end + len(claim.lines))
            history = None if quick and all(own_cents[own]) else list(map(History, knows_code[own], own_cents[own]))
            found += self.schedules.prices(claim, history, locality)
        if rows := [at for at, price in enumerate(found) if price]:
            cents, spread, by_contract, payer_known = map(np.array, zip(*filter(None, found)))
            priced.allowed[rows] = np.fmin(spread * cents[:, None] / 100, services.billed[rows, None])
            priced.source[rows] = np.where(by_contract, CONTRACT, FEE_SCHEDULE)
            priced.match[rows], priced.payer_known[rows] = CODE, payer_known
        return priced

    def _price_among(self, claims: Sequence[Claim], orgs: Sequence[str], locality: str) -> tuple[Priced, Array]:
        """The organizations' ranges as one, each weighed by its like lines; and by line, the heaviest one's hash."""
        theirs = ([replace(claim, provider_org_id=org) for claim in claims] for org in orgs)
        each = concatenate(self._price_claims(some, encode(some), locality) for some in theirs)
        size = each.size // len(orgs)
        match = each.match.reshape(-1, size)
        weight = (each.own_lines.reshape(-1, size) + _LEAST_WEIGHT) * (match == match.max(0))
        heaviest = weight.argmax(0)
        mixed = each.take(heaviest * size + np.arange(size))
        amounts = each.allowed.reshape(-1, size, POINTS).transpose(1, 0, 2).reshape(size, -1)
        order = amounts.argsort(1)
        reached = np.take_along_axis(np.repeat((weight / weight.sum(0) / POINTS).T, POINTS, 1), order, 1).cumsum(1)
        chosen = np.column_stack([(reached < level).sum(1) for level in LEVELS])
        mixed.allowed = np.take_along_axis(amounts, np.take_along_axis(order, chosen, 1), 1)
        return mixed, np.array(list(map(hashed, orgs)), np.uint64)[heaviest]

    def _usual_shares(self, services: Services, priced: Priced) -> Array:
        patient, public = np.full_like(priced.allowed, np.nan), priced.source == CMS_AVERAGES
        served = [(model, rows[~public[rows]]) for model, rows in self.by_model(services, with_shares=True)]
        for model, rows in served + ([(self.medicare, np.flatnonzero(public))] if self.medicare else []):
            for start in range(0, len(rows), AT_ONCE):
                at = rows[start : start + AT_ONCE]
                patient[at] = model.shares.owed(services.take(at), priced.allowed[at])
        return patient

    def _estimates(
        self,
        services: Services,
        priced: Priced,
        terms: Terms | None,
        *,
        ids: Sequence[str | None],
        numbers: Sequence[int | None],
        codes: Sequence[str],
        first: Array,
    ) -> list[Estimate]:
        """`first` marks the first line of each claim."""
        if not services.size:
            return []
        patient = terms.by_line(priced.allowed, first) if terms else self._usual_shares(services, priced)
        dollars = np.concatenate([priced.allowed[:, DECILES], patient[:, DECILES]], 1).round(2)
        figures = np.where(np.isnan(dollars), np.array(None), dollars) if np.isnan(dollars).any() else dollars
        flags = (priced.match, priced.source, priced.payer_known, ~np.isnan(patient[:, 0]))
        said = _wordings(bool(terms))[tuple(flag.astype(np.intp) for flag in flags)]
        return list(map(Estimate, ids, numbers, codes, *figures.T.tolist(), *said.T.tolist()))


def _improve(priced: Priced, model: CostModel, services: Services, rows: Array) -> None:
    """Take this model's estimate for the lines that it knows more closely."""
    for start in range(0, len(rows), AT_ONCE):
        some = services.take(at := rows[start : start + AT_ONCE])
        guess = model.guess(some)
        better = np.flatnonzero(guess.match > priced.match[at])
        at = at[better]
        priced.allowed[at], priced.match[at] = model.allowed(some, guess)[better], guess.match[better]
        priced.payer_known[at], priced.own_lines[at] = guess.payer_known[better], guess.own_lines[better]
        priced.source[at] = CMS_AVERAGES if model.public else REMITTANCES


@cache
def _wordings(terms: bool) -> Array:
    """For every choice of `_wording`'s other arguments."""
    either = (False, True)
    said = [_wording(*case, terms) for case in product(range(CODE + 1), _SOURCES, either, either)]
    return np.array(said, object).reshape(CODE + 1, len(_SOURCES), 2, 2, -1)


def _wording(match: int, source: Source, payer_known: bool, shared: bool, terms: bool) -> tuple[object, ...]:
    """The last five fields of an Estimate."""
    if match == NOTHING:
        return None, None, True, None, "There is no estimate: no fee schedule or paid line on record applies."
    notes = [f"An estimate from {_SOURCES[source]}; not a quote or a promise of payment."]
    if match < CODE:
        wider = "its family" if match == FAMILY else "all codes"
        notes.append(f"This code has no history to draw on, so the estimate falls back to {wider}, with a wider range.")
    if not payer_known:
        instead = "Medicare's rate" if source == "fee_schedule" else "like plans"
        notes.append(f"The payer is new or not given, so the estimate falls back to {instead}, with a wider range.")
    public = source == "medicare"
    share = None if not shared else "plan_terms" if terms else "allowed_less_paid" if public else "remittances"
    if share == "allowed_less_paid":
        notes.append("The patient's share is the allowed amount less Medicare's payment, before any other insurance.")
    elif not share:
        notes.append("The history shows no patient amounts: give the plan's terms for the patient's share.")
    basis = {CODE: "code", FAMILY: "family", ANY_CODE: "all_codes"}[match]
    return source, basis, match < CODE or not payer_known, share, " ".join(notes)
