import io
import random

import pytest
from pyx12.params import params
from pyx12.x12n_document import x12n_document

from precedent.claims.readers.x12.verbatim import claim_texts
from precedent.claims.writers.x12 import X12Writer
from tests.release.batches import batch, claim, claims_in, random_file


def written(texts, next_number=None):
    writer = X12Writer(file := io.BytesIO(), next_number)
    for text in texts:
        writer.add(text)
    writer.close()
    return file.getvalue()


def texts_in(data):
    return list(claim_texts(io.BytesIO(data))) if data else []


def is_valid(data):
    return x12n_document(params(), io.StringIO(data.decode()), None, None)


def interchanges(data):
    return [b"ISA" + part for part in data.split(b"ISA")[1:]]


@pytest.mark.parametrize("seed", range(40))
def test_any_choice_of_claims_reads_back_as_those_claims(seed):
    data, chance = random_file(seed), random.Random(seed)
    chosen = [(text, each) for text, each in zip(texts_in(data), claims_in(data), strict=True) if chance.random() < 0.5]
    out = written([text for text, _ in chosen], iter(range(500, 999)).__next__ if seed % 2 else None)
    assert claims_in(out) == [each for _, each in chosen]
    assert [text.text for text in texts_in(out)] == [text.text for text, _ in chosen]


@pytest.mark.parametrize("seed", range(6))
def test_levels_counts_and_control_numbers_pass_an_independent_validator(seed):
    data, chance = random_file(seed), random.Random(seed)
    valid = {each[3] for each in interchanges(data) if is_valid(each)}  # by separator: it refuses control characters
    out = written(
        [x for x in texts_in(data) if chance.random() < 0.5], iter(range(500, 999)).__next__ if seed % 2 else None
    )
    checked = [each for each in interchanges(out) if each[3] in valid]
    assert checked and all(map(is_valid, checked))


def test_the_validator_would_notice_a_wrong_level():
    assert not is_valid(batch(claim("A"), claim("B")).replace(b"HL*3*1", b"HL*4*1"))


def test_a_whole_file_comes_out_byte_for_byte_with_its_padding_and_accents():
    data = batch(claim("A "), claim("B")).replace(b"SAMPLE*PAT", b"MU\xd1OZ*JOS\xc3\x89")
    assert written(texts_in(data)) == data


def test_new_control_numbers_replace_all_of_the_old():
    (each,) = claims_in(written(texts_in(batch(claim("A"))), iter((77, 78)).__next__))
    origin = each.origin
    assert (origin.interchange_number, origin.group_control_number, origin.batch_id) == ("000000077", "78", "780001")


def test_a_transaction_with_no_envelope_is_given_one():
    data = batch(claim("A"), claim("B"))
    out = written(texts_in(data[data.index(b"ST*837") : data.index(b"GE*1")]))
    assert is_valid(out) and claims_in(out) == claims_in(data)


@pytest.mark.parametrize("between", [b"~~", b"~ \t", b"~\r\n\r\n", b"~ ~\0"])
def test_blanks_between_segments_move_no_claim(between):
    data = batch(*(claim(f"A{number}") for number in range(40))).replace(b"\n", b"")  # several chunks long
    texts = texts_in(data.replace(b"~", between))
    assert [(x.position, x.text) for x in texts] == [(x.position, x.text) for x in texts_in(data)]
    assert claims_in(written(texts)) == claims_in(data)
