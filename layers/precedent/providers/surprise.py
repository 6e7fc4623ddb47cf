"""How much less a provider's codes belong to its specialty than to providers at large, and whose they are."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from precedent.providers.billing import UNKNOWN, Billing, membership
from precedent.providers.findings import SURPRISING
from precedent.providers.graph import Graph

FAMILY_WEIGHT = 0.1  # a code is less surprising in a specialty that bills others like it
BORROWED = 0.5  # providers' worth of the overlapping specialties' mix, added to each specialty's
FEW_SERVICES = 3  # a code that was billed less often counts for less
LARGEST_LIFT = 50
CODES_NAMED = 5


@dataclass
class Resemblance:
    specialty: np.ndarray  # for each provider; UNKNOWN where it resembles no other
    codes: np.ndarray  # those that make it so, and then -1
    figures: np.ndarray  # for each of them: the share of its own, and of the other, specialty's providers who bill it


def shares_of(mix: csr_array) -> csr_array:
    return csr_array((mix.data / mix.sum(axis=1)[providers_of(mix)], mix.indices, mix.indptr), mix.shape)


def providers_of(mix: csr_array) -> np.ndarray:
    """For each stored cell."""
    return np.repeat(np.arange(mix.shape[0], dtype=np.int32), np.diff(mix.indptr))


def billers_of(billing: Billing) -> np.ndarray:
    """Specialties by codes: how many providers bill each."""
    return (membership(billing.specialty, len(billing.specialties)) @ billing.mix.sign()).toarray()


def lifts(billing: Billing, graph: Graph) -> csr_array:
    """For each provider's codes: its share of the mix, times how much commoner it is at large than in the specialty.

    A row adds up to about 1 or less for an ordinary provider. A provider is never its own peer, and a small
    specialty borrows from those that it overlaps.
    """
    weights = billing.mix.sqrt()  # that a code is billed says more than how often, unless it may be a slip
    weights.data *= np.minimum(billing.mix.data / FEW_SERVICES**0.5, 1)
    shares, sizes = shares_of(weights), billing.sizes
    provider, code, share = providers_of(shares), shares.indices, shares.data
    own = billing.specialty[provider]
    profiles = (membership(billing.specialty, len(sizes)) @ shares).toarray()
    totals = profiles.sum(axis=0)
    family = np.unique([code[:3] for code in billing.codes], return_inverse=True)[1]
    families = membership(family, family.max() + 1)
    kin = (profiles @ families.T)[own, family[code]] - _of_family(provider, family[code], share)
    kin *= (totals / (families @ totals)[family])[code]
    borrowed = (graph.overlap - np.diag(np.diag(graph.overlap))) @ (profiles / (sizes[:, None] + 3))
    within = (1 - FAMILY_WEIGHT) * (profiles[own, code] - share) + FAMILY_WEIGHT * kin + BORROWED * borrowed[own, code]
    within /= sizes[own]
    floor = 1e-4 * share.mean()
    at_large = (totals[code] - share) / shares.shape[0]
    lift = 1 / ((within.clip(0) + floor) / (at_large.clip(0) + floor) + 1 / LARGEST_LIFT)
    return csr_array((share * np.where(own == UNKNOWN, 1, lift), code, shares.indptr), shares.shape)


def _of_family(provider: np.ndarray, family: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Codes are in order, so a provider's cells of one family lie together."""
    run = np.cumsum((np.diff(provider, prepend=-1) != 0) | (np.diff(family, prepend=-1) != 0)) - 1
    return np.bincount(run, share)[run]


def resemblance(billing: Billing, graph: Graph, lift: csr_array) -> Resemblance:
    """The specialty that both the walk and the surprising codes point to, discounted as it overlaps the provider's."""
    count, sizes, billers = lift.shape[0], billing.sizes, billers_of(billing)
    found = Resemblance(
        np.full(count, UNKNOWN, np.int16),
        np.full((count, CODES_NAMED), -1, np.int32),
        np.zeros((count, CODES_NAMED, 2), np.float32),
    )
    odd = np.flatnonzero(lift.sum(axis=1) >= SURPRISING)
    if not len(odd) or not len(graph.seeds):
        return found
    owners = billers[graph.seeds] ** 2 / (sizes[graph.seeds, None] + 20)  # both how many bill it, and what share
    owners /= owners.sum(axis=0) + 1e-12
    by_codes = shares_of(lift[odd]) @ owners.T
    fit = by_codes * (0.2 + graph.rank[odd]) * (1 - graph.likeness[:, graph.seeds][billing.specialty[odd]] ** 2)
    fit[graph.seeds == billing.specialty[odd, None]] = 0
    for provider, seed in zip(odd[fit.max(axis=1) > 0], fit.argmax(axis=1)[fit.max(axis=1) > 0]):
        own, other = billing.specialty[provider], graph.seeds[seed]
        cells = slice(*lift.indptr[provider : provider + 2])
        codes = lift.indices[cells]
        rates = np.column_stack(
            [(billers[own, codes] - 1) / max(sizes[own] - 1, 1), billers[other, codes] / sizes[other]]
        )
        weight = lift.data[cells] * owners[seed, codes] * (rates[:, 1] > 2 * rates[:, 0])
        best = np.argsort(-weight, kind="stable")[: min(CODES_NAMED, np.count_nonzero(weight))]
        if len(best):
            found.specialty[provider] = other
            found.codes[provider, : len(best)], found.figures[provider, : len(best)] = codes[best], rates[best]
    return found
