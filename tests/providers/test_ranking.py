import numpy as np
import polars as pl
import pytest

from benchmarks.providers import found, ours, published
from benchmarks.providers_plantings import PLANTINGS
from benchmarks.providers_scale import recall
from benchmarks.providers_world import generated
from precedent.claims.readers.cms import read_provider_services
from precedent.providers import neighbors
from precedent.providers.billing import billing_of
from precedent.providers.scanning import References
from tests.providers.stories import MIXES, ODD, findings, ordinary, rows_of, services


def test_a_provider_under_the_wrong_label_comes_first_with_the_codes_that_show_it():
    odd = findings(ordinary() + rows_of(ODD, "Family Practice", MIXES["Dermatology"]))[ODD]
    assert (odd.rank, odd.resembles) == (1, "Dermatology")
    assert {(x.code, x.services, x.billed_by_own, x.billed_by_resembled) for x in odd.codes} == {
        (code, MIXES["Dermatology"][code], 0, 1) for code in ("17000", "17003", "11100")
    }


def test_another_specialtys_work_beside_ones_own_is_found():
    odd = findings(ordinary() + rows_of(ODD, "Family Practice", MIXES["Family Practice"] | {"71020": 200}))[ODD]
    assert (odd.rank, odd.resembles, [code.code for code in odd.codes]) == (1, "Radiology", ["71020"])


def test_one_service_of_another_specialtys_ranks_far_below_a_habit():
    def surprise(services):
        rows = rows_of(ODD, "Family Practice", MIXES["Family Practice"] | {"71020": services})
        return findings(ordinary() + rows)[ODD].signals["surprise"]

    assert surprise(1) < 0.7 * surprise(3)


def test_a_specialty_that_overlaps_ones_own_is_no_finding():
    found = findings(ordinary() + rows_of(ODD, "Family Practice", MIXES["Internal Medicine"]))
    assert not any(finding.resembles for finding in found.values())
    assert found[ODD].signals["graph"] < 0.3


def test_the_order_of_rows_and_the_spelling_of_labels_change_nothing():
    rows = ordinary(each=20)
    respelled = [
        row | {"specialty": row["specialty"].replace(" ", "/")} if at % 2 else row for at, row in enumerate(rows)
    ]
    first, second = ({npi: x.anomaly_score for npi, x in findings(each).items()} for each in (rows, respelled[::-1]))
    assert first == pytest.approx(second, abs=1e-3)


@pytest.mark.parametrize("specialty", [None, "Urology"])
@pytest.mark.parametrize("providers", [1, 2, 60])
def test_few_providers_with_one_mix_are_ranked_alike(providers, specialty):
    found = findings([row for at in range(providers) for row in rows_of(str(9 * 10**9 + at), specialty, {"99213": 50})])
    assert len(found) == providers
    [score] = {finding.anomaly_score for finding in found.values()}
    assert 0 < score < 0.5


def test_nppes_corrects_a_label_only_to_a_specialty_that_fits_better():
    npis = [ODD, "9999999902", "9999999903"]
    rows = rows_of(npis[0], "Family Practice", MIXES["Dermatology"]) + rows_of(npis[2], None, {"97110": 90})
    rows += rows_of(npis[1], "Family Practice", MIXES["Family Practice"])
    taxonomies = pl.DataFrame({"npi": npis, "taxonomy": ["207N00000X", "207N00000X", "225100000X"], "primary": True})
    names = {"207N00000X": ["Dermatology"], "225100000X": ["Physical Therapist"]}
    found = findings(ordinary() + rows, References(taxonomies=taxonomies, names=names))
    assert [(found[npi].specialty, found[npi].labeled, found[npi].resembles) for npi in npis] == [
        ("Dermatology", "Family Practice", None),
        ("Family Practice", None, None),
        ("Physical Therapist", "Unknown", None),
    ]


def test_without_nucc_a_taxonomy_means_what_its_holders_are_called():
    rows = ordinary() + rows_of(ODD, "Family Practice", MIXES["Dermatology"])
    npis = [ODD, *{row["npi"] for row in rows if row["specialty"] == "Dermatology"}]
    taxonomies = pl.DataFrame({"npi": npis, "taxonomy": "207N00000X", "primary": True})
    assert findings(rows, References(taxonomies=taxonomies))[ODD].specialty == "Dermatology"


@pytest.mark.parametrize(("cell", "least"), [(400, 1), (25, 0.95)])
def test_neighbors_are_those_of_an_exact_search(cell, least, monkeypatch):
    monkeypatch.setattr(neighbors, "CELL", cell)
    columns = {"Rndrng_NPI": "npi", "HCPCS_Cd": "procedure_code", "Tot_Srvcs": "services"}
    rows = generated(3_000, specialties=5, codes=500).select(*columns).rename(columns).cast({"npi": pl.String})
    mixes, mix = neighbors.distinct_mixes(neighbors.unit_rows(billing_of(services(rows.to_dicts())).mix))
    assert np.bincount(mix).max() > 20
    assert recall(mixes, neighbors.nearest(mixes), np.arange(0, mixes.shape[0], 7)) >= least


@pytest.mark.parametrize(("planting", "least"), [("swap", 0.7), ("blend", 0.5)])
def test_planted_providers_in_real_data_reach_the_top(shared, planting, least):
    rows = read_provider_services(shared.glob("data/partb_2012_states/*")).rows.with_columns(org=pl.lit(""))
    changed, planted = PLANTINGS[planting](rows, np.random.default_rng(1))
    billing = billing_of(changed)
    assert found(ours(billing), planted) >= least > found(published(billing), planted)
