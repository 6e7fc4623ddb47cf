"""Inside a Glue job, where all work over the log goes to Glue's executors."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

from precedent.batch.openmp import load_openmp
from precedent.batch.session import SETTINGS
from precedent.cloud import jobs, names
from precedent.cloud.commands import Run
from precedent.cloud.connections import stores
from precedent.cloud.requests import Command
from precedent.service.executor import Executor, all_work_on
from precedent.service.score import has_model


def work(arguments: Sequence[str], run: Run) -> None:
    """Glue has no plain way to set a job's environment, so each setting comes as `--NAME value`."""
    given = {name[2:]: value for name, value in pairwise(arguments) if name.startswith("--")}
    os.environ.update({name: value for name, value in given.items() if name.startswith(names.JOB_SETTINGS)})
    load_openmp()
    with all_work_on(glue_executor()):
        if os.environ[names.GLUE_TASK] == names.ON_REQUEST:
            jobs.take_request(os.environ[names.JOB], given["JOB_RUN_ID"], run)
        elif has_model(stores()):  # otherwise nothing has been learned since the claims were scored
            today = f"{datetime.now(UTC):%F}"
            jobs.do_command(Command(today, [["score", "--open"]], report=f"scoring/{today}/"), run)


def glue_executor() -> Executor:
    from pyspark import SparkConf, SparkContext

    from precedent.batch.executor import SparkExecutor

    # Glue names the master, and stops it.
    return SparkExecutor(SparkContext.getOrCreate(SparkConf().setAll(list(SETTINGS.items()))), None)
