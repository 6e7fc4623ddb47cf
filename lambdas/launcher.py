"""Requests for a Glue job, the monthly schedule, and news of failed jobs."""

from typing import Any

from precedent.cloud.launching import launch
from precedent.cloud.messages import consume


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return consume(event, launch)
