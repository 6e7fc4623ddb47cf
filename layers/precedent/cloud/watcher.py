"""Ask for the daily checks, which a job does. Each alert that they raise becomes a PrecedentAlert and a metric."""

from datetime import date

import msgspec

from precedent.cloud import names
from precedent.cloud.bucket import work
from precedent.cloud.connections import stores
from precedent.cloud.events import publish
from precedent.cloud.job_logs import expire_job_logs
from precedent.cloud.messages import Message
from precedent.cloud.requests import Scheduled
from precedent.cloud.telemetry import count
from precedent.service.monitoring.alerts import mark_sent, raised_alerts
from precedent.stores.aws.retrying import Busy


def watch(messages: list[Message]) -> None:
    """Each message is the schedule's, or says that the job has done the checks."""
    if any(message.event.get("source") != "aws.s3" for message in messages):
        request = Scheduled(f"watch-{date.today()}", "watcher")
        work().put(names.JOBS + request.id, request)
    _send_alerts()
    expire_job_logs()


def _send_alerts() -> None:
    alerts = raised_alerts(stores(), unsent=True)
    for alert in alerts:
        count(f"Alerts.{alert['kind']}")
    unsent = publish(names.ALERT, [msgspec.json.encode(alert) for alert in alerts])
    mark_sent(stores(), [alert for at, alert in enumerate(alerts) if at not in unsent])
    if unsent:
        raise Busy("Some PrecedentAlert events could not be sent.")
