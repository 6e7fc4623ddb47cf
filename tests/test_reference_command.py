"""`precedent reference`, as a user runs it."""

import json
import ssl
import threading
from datetime import UTC, date, datetime, timedelta
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from ipaddress import ip_address

import pytest

from precedent.cli.main import run
from precedent.service.reference import open_reference
from precedent.service.stores import open_stores
from tests.published import code_pairs, fee_row, fee_schedule, order_file, saved, unit_limits, zipped

MAY = date(2026, 5, 4)
FEES = fee_schedule([fee_row("99213")], month="April")


@pytest.fixture
def precedent(tmp_path, capsys):
    def call(*words):
        status = run([*map(str, words), "--home", str(tmp_path / "home")])
        return status, "".join(capsys.readouterr())

    call.tables = lambda: open_reference(open_stores(tmp_path / "home")).on(MAY)
    return call


def statuses(precedent, day=MAY):
    return {x["table"]: x["status"] for x in json.loads(precedent("reference", "list", "--json", "--on", day)[1])}


def part(number, column1, version="-v321r0"):
    return code_pairs([(column1, "36000", f"202{number}0101", "*", 1)], f"ccipra{version}-f{number}.txt")


def test_a_plain_install_has_diagnoses_and_says_where_the_rest_are(precedent):
    assert precedent.tables().diagnoses.get("I10").description == "Essential (primary) hypertension"
    assert "(fee_schedule): missing\n  Get it from https://www.cms.gov/" in precedent("reference", "list")[1]


def test_a_folder_loads_but_for_the_file_that_is_refused(precedent, tmp_path):
    download = zipped("rvu26b.zip", FEES, ("RVU26B.pdf", b"%PDF"), ("notes.txt", b"Read me"))
    saved(tmp_path / "in", download, ("mystery.csv", b"a,b\n"), ("guide.pdf", b"%PDF"), (".DS_Store", b"x"))
    status, said = precedent("reference", "add", tmp_path / "in")
    assert status == 1 and said.count("Refused") == 1 and "mystery.csv: it is not a table" in said
    assert statuses(precedent)["fee_schedule"] == "current"
    assert statuses(precedent, date(2026, 7, 1))["fee_schedule"] == "out_of_date"
    assert precedent("reference", "add", tmp_path / "in" / "rvu26b.zip")[1].startswith("Already loaded")


def test_a_damaged_file_leaves_the_edition_that_it_would_replace(precedent, tmp_path):
    precedent("reference", "add", *saved(tmp_path, FEES))
    before = precedent.tables().reference.fingerprint
    assert precedent("reference", "add", *saved(tmp_path, (FEES[0], FEES[1][:-20])), tmp_path / "absent")[0] == 2
    assert precedent.tables().reference.fingerprint == before


def test_parts_of_the_pairs_may_come_one_at_a_time(precedent, tmp_path):
    precedent("reference", "add", *saved(tmp_path, code_pairs([("90000", "36000", "20200101", "*", 1)], "ccipra.txt")))
    said = precedent("reference", "add", *saved(tmp_path, part(1, "10000"), part(3, "30000")))[1]
    assert "Still to add: part f2, part f4" in said and statuses(precedent)["practitioner_pairs"] == "incomplete"
    assert precedent.tables().practitioner_pairs.get("90000", "36000")  # the older one is whole
    for file in (part(4, "40000"), part(2, "20000")):
        precedent("reference", "add", *saved(tmp_path, file))
    pairs = precedent.tables().practitioner_pairs
    assert [bool(pairs.get(f"{number}0000", "36000")) for number in (1, 2, 3, 4, 9)] == [True] * 4 + [False]


def test_parts_with_no_version_are_one_edition_of_their_latest_date(precedent, tmp_path):
    said = precedent("reference", "add", *saved(tmp_path, *(part(x, f"{x}0000", "") for x in (1, 2, 3, 4))))[1]
    assert said == "Added NCCI practitioner code pairs (PTP), January 2024: 4 rows.\n"


def test_a_renamed_file_is_undated_until_it_is_given_a_date(precedent, tmp_path):
    [file] = saved(tmp_path, unit_limits([("20610", 2, 1)], name="download.csv"))
    assert "--effective" in precedent("reference", "add", file)[1]
    assert precedent.tables().practitioner_units.get("20610") and not precedent.tables().practitioner_units.covers
    [dated] = saved(tmp_path, code_pairs([("20610", "99213", "20200101", "*", "1")], name="ccipra-v320r0.txt"))
    precedent("reference", "add", file, dated, "--effective", "2026-04-01")
    assert precedent.tables().practitioner_units.covers
    labels = [
        [x.label for x in precedent.tables().reference.editions_of(f"practitioner_{y}")] for y in ("units", "pairs")
    ]
    assert labels == [["April 2026"], ["January 2026"]]


def test_removing_a_replacement_brings_back_the_built_in_edition(precedent, tmp_path):
    year = precedent.tables().diagnoses.edition.period.end.year
    precedent("reference", "add", *saved(tmp_path, order_file(year, ["E119"])))
    assert not precedent.tables().diagnoses.get("I10")
    assert f"Loaded: fiscal {year}" in precedent("reference", "remove", "diagnoses", "1999")[1]
    precedent("reference", "remove", "diagnoses", f"Fiscal {year}")
    assert precedent.tables().diagnoses.get("I10")
    precedent("reference", "remove", "diagnoses")
    assert precedent.tables().diagnoses is None


def test_tables_are_in_backups_and_the_doctor_finds_damage(precedent, tmp_path):
    precedent("reference", "add", *saved(tmp_path, FEES))
    assert precedent("backup", tmp_path / "backup")[0] == 0
    for buckets in (tmp_path / "home").glob("*/reference.*/buckets.npy"):
        buckets.write_bytes(buckets.read_bytes()[:-1] + b"?")
    assert "Medicare Physician Fee Schedule, April 2026, is missing or damaged" in precedent("doctor")[1]
    precedent("doctor", "--repair")
    assert precedent.tables().fee_schedule is None and precedent.tables().diagnoses.get("I10")
    assert run(["restore", str(tmp_path / "backup"), "--home", str(tmp_path / "restored")]) == 0
    assert open_reference(open_stores(tmp_path / "restored")).on(MAY).fee_schedule.get("99213")


@pytest.fixture
def site(tmp_path):
    """An https server on loopback, with a certificate of its own."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "site.pem").write_bytes(certificate.public_bytes(pem) + secret)
    saved(tmp_path / "site", zipped("rvu 26b.zip", FEES))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_table_comes_only_from_an_https_address_that_can_be_trusted(precedent, site, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "CERTIFICATE_VERIFY_FAILED" in precedent("reference", "add", f"https://{site}/rvu%2026b.zip")[1]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.pem"))
    assert "only an https address" in precedent("reference", "add", f"http://{site}/rvu%2026b.zip")[1]
    assert "could not be downloaded (File not found)" in precedent("reference", "add", f"https://{site}/gone.zip")[1]
    assert precedent("reference", "add", f"https://{site}/rvu%2026b.zip")[0] == 0
    assert precedent.tables().fee_schedule.get("99213")
