"""The Glue jobs' script, with the arguments and the role that the template gives it, on Spark and moto."""

from datetime import UTC, date, datetime

import pytest

from precedent.cloud import names
from precedent.cloud.connections import client
from tests.aws.deployed import Deployed
from tests.aws.runtime import moto_on_loopback
from tests.aws.stories import scored, seed
from tests.infra.synthesis import synthesize


@pytest.fixture
def stack(moto_account, search_url):
    stack = Deployed(synthesize(), search_url)
    with moto_on_loopback() as stack.overrides["AWS_ENDPOINT_URL"]:  # for the executors
        yield stack
    client.cache_clear()


def test_the_nightly_job_scores_and_announces_each_open_claim_once(spark, stack, trained_home, sample):
    stack.run_job(names.NIGHTLY, on_spark=True)  # with no model yet, which is no failure
    claims = sample.weeks[0].claims[:12]
    with stack.stores() as stores:
        seed(stores, trained_home, sample.history[-100:])
        stores.log.add(claims[:6], "score", date.today())
        stack.run_job(names.NIGHTLY)  # in this process, to check every call
        stores.log.add(claims[6:], "score", date.today())
    stack.run_job(names.NIGHTLY, on_spark=True)

    assert sorted(event["claim_id"] for event in scored(stack)) == sorted(claim.claim_id for claim in claims)
    report = stack.report(f"scoring/{datetime.now(UTC):%F}/output.txt").decode()
    assert "Scored 12 open claims" in report and "Stored 6 new" in report


def test_the_executors_fill_the_copy_and_the_job_fails_with_its_report_when_training_does(spark, stack, sample):
    with stack.stores() as stores:
        stores.log.add(sample.weeks[0].claims[:12], "score", date.today())
    stack.enqueue("launcher", {"source": "aws.events", "time": "2031-03-01T03:00:00Z"})
    while stack.deliver("launcher"):
        pass
    with pytest.raises(SystemExit, match="reports/training/monthly-"):
        stack.run_job(names.ON_REQUEST, stack.jobs.pop()["Arguments"], on_spark=True)

    assert b"no claim has an outcome" in stack.report("training/monthly-2031-03/output.txt")
    with stack.stores() as stores:
        assert stores.log_copy.manifest().records == 12
