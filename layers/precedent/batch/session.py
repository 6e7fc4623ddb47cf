"""Start and stop Spark, set up for health records."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from precedent.claims.problems import PrecedentError
from precedent.tuning import CORES, let_children_reuse_memory

if TYPE_CHECKING:
    from pyspark import SparkContext

EVERY_CORE = f"local[{CORES},4]"  # with as many tries at a task as a cluster gives
NEWEST_PYTHON = (3, 13)  # under a later one, PySpark 3.5 cannot pickle a function
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.eventLog.enabled": "false",
    "spark.io.encryption.enabled": "true",  # of all that goes to disk, under a key that ends with the session
    "spark.python.authenticate.socketTimeout": "120s",  # a busy machine may be slow to start Python
    "spark.task.maxDirectResultSize": "64m",  # a larger result is stored first, and so encrypted twice more
    "spark.rdd.compress": "false",  # shards come compressed
    "spark.shuffle.compress": "false",
}
_ON_THE_WIRE = {"spark.authenticate": "true", "spark.network.crypto.enabled": "true"}
# Java only passes bytes on. Its best compiler and its parallel collector would take more from the cores than they save.
_BESIDE_PYTHON = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
_LOOPBACK = "127.0.0.1"
# Spark logs in its own way if it is given no appender.
_NO_LOG = (
    "appender.no.type = Null\nappender.no.name = no\nrootLogger.level = warn\nrootLogger.appenderRef.no.ref = no\n"
)


@contextmanager
def spark_session(master: str | None = None) -> Iterator["SparkContext"]:
    """With no master: the session that this process has already, or else one on every core."""
    if sys.version_info[:2] > NEWEST_PYTHON:
        newest = ".".join(map(str, NEWEST_PYTHON))
        raise PrecedentError(f"Spark needs Python {newest} or earlier. Use one of those, or leave out --engine spark.")
    if not find_spec("pyspark"):
        raise PrecedentError('Spark needs the `spark` extra: pip install ".[spark]"')
    from pyspark import SparkContext

    if not master and (running := SparkContext._active_spark_context):
        yield running
        return
    _check_java()
    with tempfile.TemporaryDirectory(prefix="precedent-spark-") as folder:
        try:
            yield _started(master or EVERY_CORE, Path(folder))
        finally:
            _stop()


def _check_java() -> None:
    java = shutil.which("java", path=(home := os.environ.get("JAVA_HOME")) and f"{home}/bin")
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if not version or int(version[1]) > 17:  # the latest that Spark 3.5 supports
        found = f"Java {version[1]}" if version else "none"
        raise PrecedentError(f"Spark needs Java 17, and found {found}. Install it, or point JAVA_HOME at it.")


def _started(master: str, folder: Path) -> "SparkContext":
    from pyspark import SparkConf, SparkContext

    options = SETTINGS | _ON_THE_WIRE | {"spark.driver.memory": "4g", "spark.local.dir": str(folder)}
    environment = {"SPARK_LOCAL_DIRS": str(folder), "SPARK_SUBMIT_OPTS": f"-Djava.io.tmpdir={folder}"}
    if master.startswith("local"):
        options |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK}
        if sys.platform == "linux":
            options["spark.python.daemon.module"] = "precedent.batch.daemon"
        environment |= _on_this_machine(folder)
        environment["SPARK_SUBMIT_OPTS"] += f" {_BESIDE_PYTHON}"
    let_children_reuse_memory()
    before = dict(os.environ)
    os.environ.update(environment)
    try:
        return SparkContext(master, "precedent", conf=SparkConf().setAll(list(options.items())))
    except Exception as error:  # nothing has been read yet, so its text holds no claim
        if "spark.authenticate.secret" in str(error):
            cause = "Claims travel encrypted, so set the cluster's spark.authenticate.secret in spark-defaults.conf."
        else:
            cause = "".join(re.findall(r"^: (.*)", str(error), re.M)[:1]) or "Check the master's address."
        raise PrecedentError(f"Spark did not start on {master}. {cause}") from None
    finally:
        for name in environment.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _on_this_machine(folder: Path) -> dict[str, str]:
    """A Spark home of our own, which keeps the executors' folders private, and the secret off the command line."""
    import pyspark

    for name in ("bin", "jars"):
        (folder / name).symlink_to(Path(pyspark.__file__).with_name(name))
    (conf := folder / "conf").mkdir()
    (conf / "spark-defaults.conf").write_text(f"spark.authenticate.secret {secrets.token_hex(32)}\n")
    (conf / "log4j2.properties").write_text(_NO_LOG)
    return {
        "SPARK_HOME": str(folder),
        "SPARK_CONF_DIR": str(conf),
        "SPARK_SCALA_VERSION": "2.12",
        "SPARK_LOCAL_IP": _LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": _LOOPBACK,
        "PYSPARK_PYTHON": sys.executable,
    }


def _stop() -> None:
    """PySpark leaves Java running until Python exits, and with it the files that it holds."""
    from pyspark import SparkContext

    try:
        if running := SparkContext._active_spark_context:
            _stop_accumulators(running)
            running.stop()
    finally:
        if gateway := SparkContext._gateway:
            SparkContext._gateway = SparkContext._jvm = None
            gateway.shutdown()
            gateway.proc.stdin.close()
            gateway.proc.wait()


def _stop_accumulators(spark: "SparkContext") -> None:
    """Without waiting: their server looks only once a second to see whether it should stop."""
    if server := vars(spark).pop("_accumulatorServer", None):
        server.handle_error = lambda *_: None  # Java may hang up on it first
        threading.Thread(target=server.shutdown, daemon=True).start()
