"""Find the groupings that a payer's rules follow. Any field can carry a rule, so none is picked by hand.

For one reason, each round takes the grouping that best predicts what the earlier ones left unexplained, judged on
patients who were held out of the counts. Paid lines are too many to try every grouping on, so each round draws them
afresh, favoring those that the earlier rounds expected to be denied. They are the ones that show where a rule ends.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from precedent.engine.features.cohorts import MAX_FIELDS, Exemptions, exempt, group_keys
from precedent.engine.features.fields import AT, BEST_OF, SEARCHABLE, SEVERAL, SLOTS
from precedent.engine.features.line_columns import Dated
from precedent.engine.table import Array, sigmoid

Grouping = tuple[str, ...]

MIN_DENIALS = 10
_DENIALS, _PAYMENTS, _POOL = 3000, 7000, 100_000  # lines sampled, and the paid ones that those are drawn from
_FEWEST_PAYMENTS, _PAYMENTS_A_DENIAL = 1000, 5  # more add little to what few denials can show
_ROUNDS, _BEAM, _FOLDS = 9, 3, 5
_PRIOR = 0.5  # denials' and payments' worth of belief that a group is as the earlier rounds expect
_MIN_GROUPINGS, _LEANING_PRIOR = 6, 10.0
_MIN_GAIN = 12.0  # nats; well above the best that chance gives among a thousand groupings
# A rule on a payer and a service can be invisible in each field alone, so these are always extended.
_SEEDS = (("code",), ("family",), ("payer",))
_PAIR_SEEDS = (("code", "payer"), ("family", "payer"))
# Each field must earn its place, in nats and as a share. Without that, two rules are merged into one narrow grouping.
_FIELD_COST, _FIELD_DISCOUNT = 3.0, 0.8
_EXEMPTING = ("authorized", "modifier", "position", "repeats", "same_service", "same_claim", "weekend")
_MAX_EXEMPTIONS, _MIN_EXPECTED, _EXEMPT_RATIO = 5, 15, 0.08
_BROADER = {
    "best_diagnosis": "best_category",
    "code": "family",
    "partner": "partner_family",
    "diagnosis": "category",
    "provider": "org",
}


def find_exemptions(lines: Dated, denied: Array, paid: Array) -> Exemptions:
    """`denied` and `paid` are row numbers."""
    fields = lines.fields[np.concatenate([denied, np.random.default_rng(0).permutation(paid)[: 5 * _PAYMENTS]])]
    hit = np.arange(len(fields)) < len(denied)
    found: Exemptions = ()
    while len(found) < _MAX_EXEMPTIONS and hit.any():
        # Judged within each family of codes, or a modifier would get the credit for the codes that it goes with.
        family = np.unique(fields[:, AT["family"]], return_inverse=True)[1]
        size, denials = np.bincount(family), np.bincount(family, hit)
        spared = {}
        for name in _EXEMPTING:
            values, counts = np.unique(fields[:, AT[name] :][:, : SLOTS if name in SEVERAL else 1], return_counts=True)
            for value in values[(counts >= _MIN_EXPECTED) & ((values > 0) | (name not in SEVERAL))].tolist():
                has = exempt(fields, ((name, value),))
                with_it, denied_with_it = np.bincount(family, has), np.bincount(family, has & hit)
                expected = with_it @ ((denials - denied_with_it) / (size - with_it + 1))
                if expected >= _MIN_EXPECTED and denied_with_it.sum() < _EXEMPT_RATIO * expected:
                    spared[name, value] = expected
        if not spared:
            break
        found += (max(spared, key=spared.__getitem__),)
        exposed = ~exempt(fields, found)
        fields, hit = fields[exposed], hit[exposed]
    return found


def search(lines: Dated, denied: Array, paid: Array) -> list[Grouping]:
    """`denied` and `paid` are row numbers. Gives the groupings, best first, and then the broader ones behind them."""
    if len(denied) < MIN_DENIALS or len(paid) < MIN_DENIALS:
        return []
    random = np.random.default_rng(0)
    denied, paid = random.permutation(denied)[:_DENIALS], random.permutation(paid)[:_POOL]
    rows = np.concatenate([denied, paid])
    pool = _Sample(lines.fields[rows], lines.patient[rows] % _FOLDS, len(denied))
    pool.expect(np.full(len(rows), np.log(len(denied) / len(paid))))
    found: list[Grouping] = []
    first_gain = 0.0
    leanings = _leanings(sample := pool.drawn(random))
    for _ in range(_ROUNDS):
        gain, best = _best_grouping(sample, found)
        if gain < max(_MIN_GAIN, 0.004 * first_gain):
            break
        first_gain = first_gain or gain
        found.append(best)
        pool.expect(pool.scores + pool.shift(best))
        sample = pool.drawn(random)
    behind = [each for grouping in found[:5] for each in _broader(grouping)]
    fill = [(name,) for name in leanings if (name,) not in found][: max(_MIN_GROUPINGS - 2 * len(found), 0)]
    return list(dict.fromkeys(found + behind + fill))


def _broader(grouping: Grouping) -> list[Grouping]:
    """The groupings that stand behind this one, for a payer or a code with few lines of its own."""
    behind = []
    rest = set(grouping) - {"payer", "plan"}
    if "payer" in grouping:
        behind += [rest | {"plan"}, rest]
    elif "plan" in grouping:
        behind += [rest | {"payer"}, rest]
    elif len(grouping) < MAX_FIELDS:
        behind.append({*grouping, "payer"})
    if _BROADER.keys() & grouping:
        behind.append({_BROADER.get(name, name) for name in grouping})
    return [tuple(sorted(names)) for names in behind]


def _leanings(sample: "_Sample") -> list[str]:
    """Fields that say a little each. Where denials follow no sharp rule, as in an audit, they are all there is."""
    gains = {name: sample.gain((name,), _LEANING_PRIOR) for name in sample.varying if name not in BEST_OF}
    return sorted((name for name, gain in gains.items() if gain > 1), key=lambda name: -gains[name])


def _best_grouping(sample: "_Sample", found: list[Grouping]) -> tuple[float, Grouping]:
    gains: dict[Grouping, float] = {}

    def best_extensions(stems: Iterable[Grouping], names: Iterable[str]) -> list[Grouping]:
        longer = {tuple(sorted({*stem, name})) for stem in stems for name in names if name not in stem}
        allowed = sorted(grouping for grouping in longer if sum(name in SEVERAL for name in grouping) < 2)
        gains.update({grouping: sample.gain(grouping) for grouping in allowed if grouping not in gains})
        return sorted(allowed, key=lambda grouping: -gains[grouping])[:_BEAM]

    singles = best_extensions([()], sample.varying)
    pairs = best_extensions([*singles, *_SEEDS], sample.varying)
    triples = best_extensions([*pairs, *_PAIR_SEEDS], sample.varying)
    best_extensions(triples[:1], sample.varying)
    worth = {
        grouping: gain * _FIELD_DISCOUNT ** len(grouping) - _FIELD_COST * len(grouping)
        for grouping, gain in gains.items()
        if grouping not in found
    }
    best = max(worth, key=worth.__getitem__, default=())
    return gains.get(best, 0.0), best


class _Sample:
    """Denied lines, then paid ones, with the log-odds that the groupings chosen so far give each."""

    def __init__(self, fields: Array, fold: Array, denials: int) -> None:
        self.fields, self.fold, self.denials = fields, fold, denials
        self.sign = np.where(np.arange(len(fields)) < denials, np.float32(-1), np.float32(1))
        self._values: dict[str, tuple[Array, Array]] = {}

    @cached_property
    def varying(self) -> list[str]:
        return [name for name in SEARCHABLE if np.ptp(self.fields[:, AT[name]]) > 0]

    def drawn(self, random: np.random.Generator) -> "_Sample":
        """Every denied line and some paid ones, with odds that allow for how they were drawn."""
        wanted = min(_PAYMENTS, _FEWEST_PAYMENTS + _PAYMENTS_A_DENIAL * self.denials)
        share = self.chance + 0.25 * self.chance[self.denials :].mean()
        share = np.minimum(share * wanted / share[self.denials :].sum(), 1)
        if len(share) <= self.denials + wanted:
            share[:] = 1
        rows = np.flatnonzero((random.random(len(share)) < share) | (self.sign < 0))
        sample = _Sample(np.asfortranarray(self.fields[rows]), self.fold[rows], self.denials)
        sample.expect(self.scores[rows] - np.log(share[rows]))
        return sample

    def expect(self, scores: Array) -> None:
        self.scores = scores.astype(np.float32)
        self.chance = np.clip(sigmoid(self.scores), 1e-4, 1 - 1e-4)
        self.loss = self._loss(self.scores)

    def gain(self, grouping: Grouping, prior: float = _PRIOR) -> float:
        return self.loss - self._loss(self.scores + self.shift(grouping, prior))

    def shift(self, grouping: Grouping, prior: float = _PRIOR) -> Array:
        """How far each line's group, in the other folds, moves its log-odds."""
        keys = group_keys(self.fields, [name for name in grouping if name not in SEVERAL])
        several = next((name for name in grouping if name in SEVERAL), None)
        if several is None:
            return self._held_out(keys, slice(None), prior)
        line, value = self._values_of(several)
        keys = keys[line] + value
        shift, leaning = np.full(len(self.fields), -np.inf, np.float32), -1 if several in BEST_OF else 1
        np.maximum.at(shift, line, leaning * self._held_out(keys, line, prior))
        return leaning * shift

    def _values_of(self, several: str) -> tuple[Array, Array]:
        """Each of the field's values with its line. A line that has none has a zero."""
        if several not in self._values:
            values = self.fields[:, AT[several] : AT[several] + SLOTS]
            line, slot = np.nonzero((values != 0) | (np.arange(SLOTS) == 0))
            self._values[several] = line, values[line, slot] * np.uint64(0xA0761D6478BD642F)
        return self._values[several]

    def _held_out(self, keys: Array, rows: Array | slice, prior: float) -> Array:
        # Buckets in place of a sort: the few groups that share one only blur the estimate a little.
        bucket = (keys >> np.uint64(46)).astype(np.intp)
        leader = np.empty(1 << 18, np.int32)
        leader[bucket] = np.arange(len(bucket), dtype=np.int32)
        group = leader[bucket].astype(np.intp)
        in_fold = group * _FOLDS + self.fold[rows]
        leader = np.empty(len(group) * _FOLDS, np.int32)
        leader[in_fold] = np.arange(len(in_fold), dtype=np.int32)
        in_fold = leader[in_fold].astype(np.intp)

        def others(weights: Array | None) -> Array:
            return (np.bincount(group, weights)[group] - np.bincount(in_fold, weights)[in_fold]).astype(np.float32)

        size, denied, expected = others(None), others(self.sign[rows] < 0), others(self.chance[rows])
        return np.log((denied + prior) * (size - expected + prior) / ((expected + prior) * (size - denied + prior)))

    def _loss(self, scores: Array) -> float:
        return float(np.log1p(np.exp(np.minimum(self.sign * scores, 30))).sum())
