"""From a claim's record and findings to its scores. One claim and a batch take the same path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import log1p

import numpy as np

from precedent.claims.claim import Claim
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record
from precedent.edits.finding import Checked
from precedent.engine.bundle import Bundle
from precedent.engine.features.counts import LINES
from precedent.engine.features.fields import AT
from precedent.engine.features.line_columns import OPEN, PAID, Lines, set_aside
from precedent.engine.features.lines import describe, encode
from precedent.engine.model.changes import apply_changes
from precedent.engine.model.primary import PAYER_CLAIMS, Assessment
from precedent.engine.precedents.indexing import Embedder
from precedent.engine.precedents.search import Index, Precedents, Queries, Unavailable, find_precedents
from precedent.engine.routing import Settings
from precedent.engine.rules.applying import HIGHEST, Breach, Verdicts, chance_of
from precedent.engine.scores import Scores
from precedent.engine.snapshot import Snapshot
from precedent.engine.table import Array, among


@dataclass(frozen=True)
class Outside:
    """Models that stand in for the bundle's own. Either may raise Unavailable."""

    primary: Callable[[Sequence[Claim]], Array] | None = None  # claims → each one's chance of denial
    embedder: Embedder | None = None


@dataclass
class Risks:
    """What the cohorts say, which leaves out the findings."""

    lines: Lines
    assessment: Assessment
    cited: Array  # line × reason: the row of a payer's change that raised the risk, or -1
    hazards: Array  # claim × reason
    riskiest: Array  # by claim, the row of its riskiest line
    chance: Array  # by claim


@dataclass
class Scored:
    risks: Risks
    breaches: list[list[Breach]]
    rule_hazards: Array  # claim × reason
    line_rule_hazards: Array  # line × reason
    scores: Scores
    strangest: Array  # by claim, the row of its strangest line
    precedents: Precedents | None = None
    degraded: list[str] = field(default_factory=list)


@dataclass
class Scorer:
    bundle: Bundle
    snapshot: Snapshot
    index: Index
    settings: Settings
    outside: Outside = field(default_factory=Outside)
    verdicts: Verdicts = field(default_factory=dict)
    expected_allowed: Callable[[Sequence[Claim], Array], Array] | None = None  # claims, charges → dollars by line

    def __post_init__(self) -> None:
        self.model, self.router = self.bundle.model, self.snapshot.router_for(self.settings)

    def at_stake(self, claims: Sequence[Claim], lines: Lines) -> Array:
        return self.expected_allowed(claims, lines.billed) if self.expected_allowed else lines.billed

    def unruled(self, records: Sequence[Record], history: Lines) -> Array:
        """The final probability, leaving out the findings; NaN if a part of the system is unavailable."""
        history = history.take(among(history.patient, [record.patient for record in records]))
        scored = self._scored(records, [[] for _ in records], self.lines_of(records, history), history)
        return self.router.unruled(scored.scores) * (np.nan if scored.degraded else 1)

    def lines_of(self, records: Sequence[Record], history: Lines) -> Lines:
        return describe(encode(records), history, arrival_order=True)

    def risks(self, lines: Lines, history: Lines) -> Risks:
        counted, own = among(lines.key, history.key[history.outcome != OPEN]), None
        if counted.any():  # it is rare that a claim is scored after it has had an answer
            counted[counted] = self.snapshot.has_counted(lines.key[counted])
        if counted.any():
            own = describe(history.take(np.isin(history.key, lines.key[counted])), history, arrival_order=False)
            own = set_aside(own, self.snapshot.ruled)
        assessment = self.model.assess(lines, self.snapshot.counts_for(self.model.cohorts, lines.fields), own)
        unraised = assessment.risk[counted]
        cited = apply_changes(self.snapshot.changes, lines.fields, assessment.risk, self.model.cohorts.counted_as)
        assessment.risk[counted], cited[counted] = unraised, -1  # a claim's own denial may be what shows the change
        hazards, riskiest = self.model.hazards(assessment.risk, lines.lead)
        return Risks(lines, assessment, cited, hazards, riskiest, -np.expm1(-hazards.sum(1)))

    def score(self, records: Sequence[Record], checked: Sequence[Checked], lines: Lines, history: Lines) -> Scored:
        breaches = self.snapshot.applier.breaches(records, lines, checked, self.bundle.repeating, self.verdicts)
        return self._scored(records, breaches, lines, history)

    def _scored(self, records: Sequence[Record], breaches: list[list[Breach]], lines: Lines, history: Lines) -> Scored:
        claims, risks = [record.claim for record in records], self.risks(lines, history)
        assessment, riskiest, starts = risks.assessment, risks.riskiest, lines.lead.nonzero()[0]
        strangest = np.lexsort((-assessment.strangeness, lines.lead.cumsum()))[starts]
        scores = Scores(
            primary=risks.chance,
            line_risk=1 - (1 - assessment.risk[riskiest]).prod(1),
            vote=np.full(len(starts), np.nan),
            voters=np.zeros(len(starts)),
            novelty=assessment.strangeness[strangest].astype(float),
            payer_claims=assessment.counts[self.model.cohorts.number[PAYER_CLAIMS], starts, LINES],
            ruled=np.array([chance_of(each) if each else 0.0 for each in breaches]),
            announced=np.array([any(x.finding.rule == "user_rule" for x in each) for each in breaches], float),
        )
        scored = Scored(risks, breaches, *_hazards(breaches, starts, lines.size), scores, strangest)
        try:
            if self.outside.primary:
                scores.primary = scores.line_risk = self.outside.primary(claims)
        except Unavailable as part:
            scored.degraded.append(str(part))
        scores.primary = scores.primary + (1 - scores.primary) * scores.ruled
        try:
            embedding, own_org_only = self.bundle.embedding, self.settings.sharing != "all"
            queries = self.queries(claims, lines, riskiest)
            found = find_precedents(self.index, queries, embedding.other_code, own_org_only, self.snapshot.ruled)
        except Unavailable as part:
            scored.degraded.append(str(part))
            return scored
        scored.precedents, scores.vote, scores.voters = found, found.vote, found.voters
        closest = found.hits.rank == 0
        distance = np.ones(len(starts))
        distance[found.hits.query[closest]] = 1 - embedding.similarity(found.hits.distance[closest])
        scores.novelty += distance
        return scored

    def queries(self, claims: Sequence[Claim], lines: Lines, rows: Array) -> Queries:
        fields = lines.fields[rows]
        place = self.bundle.embedding.place(fields)
        return Queries(
            key=lines.key[rows],
            vector=self.outside.embedder(claims)[rows] if self.outside.embedder else place.vector,
            topic=place.topic,
            payer=fields[:, AT["payer"]],
            plan=fields[:, AT["plan"]],
            org=lines.org[rows],
            denied=lines.outcome[rows] > PAID,
            outcome=lines.outcome[rows],
        )


def _hazards(breaches: list[list[Breach]], starts: Array, lines: int) -> tuple[Array, Array]:
    """Claim × reason, and line × reason."""
    by_claim, by_line = np.zeros((len(starts), len(REASONS))), np.zeros((lines, len(REASONS)))
    for at, (theirs, start) in enumerate(zip(breaches, starts.tolist())):
        counted: dict[object, set[int]] = {}
        for each in theirs:
            if each.finding.probability > 0.001:
                hazard, reason = -log1p(-min(each.finding.probability, HIGHEST)), REASONS.index(each.finding.reason)
                by_claim[at, reason] += hazard * (each.cause not in counted)
                for position in set(each.positions) - counted.setdefault(each.cause, set()):
                    by_line[start + position, reason] += hazard
                counted[each.cause].update(each.positions)
    return by_claim, by_line
