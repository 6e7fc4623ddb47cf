"""How an executor's error reaches the user. Spark logs whatever a task raises, and passes it on only as text."""

import json
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from precedent.claims.problems import PrecedentError


class TaskFailed(Exception):
    """Its text is the kind and the message of a PrecedentError, as JSON."""


@contextmanager
def without_claims() -> Iterator[None]:
    """On an executor. Our own messages never quote a claim. Any other may, so only its kind and place are given."""
    try:
        yield
    except PrecedentError as error:
        raise TaskFailed(json.dumps([_name(type(error)), str(error)])) from None
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"No module named '{error.name}'") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parents[1])][-1]
        cause = f"A Spark executor failed with {type(error).__name__} at {Path(place.filename).name}:{place.lineno}."
        raise TaskFailed(json.dumps([_name(PrecedentError), cause])) from None


@contextmanager
def explained() -> Iterator[None]:
    """On the driver, once Spark has given up trying a task again."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException) as error:
        raise _error_in(str(error)) from None


def _error_in(report: str) -> PrecedentError:
    if ours := re.search(r"TaskFailed: (\[.*\])", report):
        name, message = json.loads(ours[1])
        kind = next((each for each in _kinds(PrecedentError) if _name(each) == name), PrecedentError)
        return kind.__new__(kind, message)  # its constructor may take anything
    if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", report):
        return PrecedentError(f"Spark's executors lack {missing[1]}. Install Precedent with the `spark` extra on each.")
    if re.search("ExecutorLostFailure|worker exited unexpectedly|OutOfMemoryError", report):
        return PrecedentError("Spark's executors keep dying, perhaps for lack of memory. Give them more.")
    causes = re.findall(r"^(?:Caused by)?: ([\w.]+(?:Exception|Error))", report, re.M)
    return PrecedentError(f"Spark failed{f' with {causes[-1]}' if causes else ''}. Check its master, memory and disk.")


def _kinds(base: type[PrecedentError]) -> Iterator[type[PrecedentError]]:
    yield base
    for kind in base.__subclasses__():
        yield from _kinds(kind)


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
