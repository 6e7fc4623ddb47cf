"""The Glue jobs in the templates. tests/spark/test_glue_jobs.py runs their script."""

import json
import subprocess
import sys
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from infra import wheels
from precedent.cloud import names
from precedent.cloud.launching import launch
from precedent.cloud.telemetry import measuring
from tests.aws.policies import allows
from tests.infra.synthesis import glue_job


def test_one_schedule_trains_each_month_and_one_scores_each_night(dev):
    def started(stacks, when):
        triggers = [x for x in stacks.all("Glue::Trigger").values() if x["StartOnCreation"] and when in x["Schedule"]]
        rules = [id for id, x in stacks.all("Events::Rule").items() if when in x.get("ScheduleExpression", "")]
        return [x["Actions"][0]["JobName"] for x in triggers] + [id.partition("Schedule")[0] for id in rules]

    assert started(dev, " 1 * ? *") == ["Launcher"]
    assert started(dev, "7 * * ? *") == ["precedent-nightly"]


@pytest.mark.parametrize("task", names.GLUE_TASKS)
def test_a_job_runs_in_the_vpc_under_our_keys_and_may_read_its_own_program(dev, task):
    job, statements, groups = glue_job(dev, task)
    arguments, [(name, security)] = job["NonOverridableArguments"], dev.all("Glue::SecurityConfiguration").items()
    [own] = (x for x in dev.all("EC2::SecurityGroupIngress").values() if x["GroupId"] == groups[0])

    assert (own["SourceSecurityGroupId"], own["FromPort"], own["ToPort"]) == (groups[0], 0, 65535)
    assert job["SecurityConfiguration"] == dev.name(name)
    assert sum(json.dumps(security).count(dev.name(key)) for key in dev.all("KMS::Key")) == 3
    assert arguments["--enable-spark-ui"] == "false"
    for url in (
        job["Command"]["ScriptLocation"],
        arguments["--extra-py-files"],
        arguments["--additional-python-modules"],
    ):
        assert dev.assembly.asset(url).exists()
        assert allows(statements, "s3:GetObject", url.replace("s3://", "arn:aws:s3:::"))


def test_glue_runs_in_the_zone_of_a_brought_subnet(prod):
    [connection] = prod.all("Glue::Connection").values()
    where = connection["ConnectionInput"]["PhysicalConnectionRequirements"]
    assert (where["SubnetId"], where["AvailabilityZone"]) == ("subnet-0000000a", "us-east-1c")


def test_the_nightly_job_can_change_neither_the_log_nor_the_model(dev):
    [log] = (dev.arn(id) for id in dev.all("DynamoDB::Table") if id.startswith("StorageLog"))
    [models] = (dev.arn(id) for id in dev.all("S3::Bucket") if "Models" in id)
    [domain] = dev.all("OpenSearchService::Domain").values()
    bulk = f"arn:aws:es:{dev.region}:{dev.account}:domain/{domain['DomainName']}/_bulk"
    changes = [("dynamodb:PutItem", log), ("s3:PutObject", f"{models}/shelf/all-bundle-1"), ("es:ESHttpPost", bulk)]
    changes.append(("s3:PutObject", f"{models}/log/1/000000.parquet"))
    for task, may in ((names.NIGHTLY, False), (names.ON_REQUEST, True)):
        assert [allows(glue_job(dev, task)[1], *change) for change in changes] == [may] * 4


def test_glues_pip_finds_all_that_it_needs_in_the_zip_of_wheels(dev, tmp_path):
    job, _, _ = glue_job(dev, names.ON_REQUEST)
    arguments = job["NonOverridableArguments"]
    assert arguments["--additional-python-modules"].endswith(".gluewheels.zip")
    with ZipFile(dev.assembly.asset(arguments["--additional-python-modules"])) as archive:
        needs = archive.extract("wheels/requirements.txt", tmp_path)
        for name in archive.namelist():
            if name.endswith(".whl"):
                (tmp_path / name).symlink_to(wheels.WHEELS / name.removeprefix("wheels/"))
    pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--target", tmp_path / "site"]
    pip += [arguments["--python-modules-installer-option"], "--find-links", tmp_path / "wheels", "-r", needs]
    done = subprocess.run([*pip, *wheels.for_target(wheels.GLUE_PYTHON)], capture_output=True, text=True)

    assert not done.returncode, done.stderr
    assert "pyarrow" in done.stdout and "pyspark" not in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux wheels link to libgomp")
def test_lightgbm_takes_the_openmp_that_we_carry_where_the_image_has_none():
    code = (
        "import ctypes, importlib.util, pathlib\n"
        "from precedent.batch.openmp import load_carried_copy\n"
        "load_carried_copy()\n"
        "ctypes.CDLL(pathlib.Path(importlib.util.find_spec('lightgbm').origin).parent / 'lib/lib_lightgbm.so')\n"
        "print(open('/proc/self/maps').read())"
    )
    mapped = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "lib_lightgbm" in mapped and "libgomp" not in mapped


def test_a_failed_run_raises_its_own_jobs_alarm(dev, capsys, monkeypatch):
    [pattern] = (x["EventPattern"] for id, x in dev.all("Events::Rule").items() if id.startswith("LauncherGlue"))
    alarms = {x["MetricName"]: x["AlarmName"] for x in dev.all("CloudWatch::Alarm").values()}
    monkeypatch.setenv(names.STACK, "precedent")
    assert pattern["detail"]["jobName"] == [job["Name"] for job in dev.all("Glue::Job").values()]
    for job in pattern["detail"]["jobName"]:
        with measuring():
            launch([SimpleNamespace(event={"source": "aws.glue", "detail": {"jobName": job, "jobRunId": "jr_1"}})])
        printed = json.loads(capsys.readouterr().out.splitlines()[-1])
        assert [alarms[name] for name in printed if name in alarms] == [f"{job}-job-failed"]
