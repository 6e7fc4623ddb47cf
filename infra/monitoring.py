"""The alarms and the dashboard. Each alarm's description names its entry in docs/operations/runbook.md."""

from aws_cdk import Aws, CfnOutput, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

from infra.config import Config
from infra.data_stack import DataStack
from infra.function import Function
from infra.lane import Lane
from precedent.cloud import names

ROUTES = ("pass", "auto_flag", "review_suggested", "human_review")

_VECTOR_SHARE = 0.1  # of the index's bytes on disk


class Monitoring(Construct):
    def __init__(
        self, scope: Construct, config: Config, data: DataStack, functions: dict[str, Function], lanes: dict[str, Lane]
    ) -> None:
        super().__init__(scope, "Monitoring")
        self._config, self._data = config, data
        self._alarms: list[cloudwatch.Alarm] = []
        self._topic = self._notifications()
        for name, lane in lanes.items():
            self._alarm("dead-letters", lane.dead_letters.metric_approximate_number_of_messages_visible(), 1, of=name)
            # Long enough for a retry or two, so that a single failure wakes nobody.
            self._alarm("backlog", lane.queue.metric_approximate_age_of_oldest_message(), 4 * lane.seconds, of=name)
        if data.bus_dead_letters:
            letters = data.bus_dead_letters.metric_approximate_number_of_messages_visible()
            self._alarm("dead-letters", letters, 1, of="bus")
        for name, each in functions.items():
            self._alarm("crashes", each.function.metric_errors(), 1, of=name)
        self._alarm("degraded", self._ours("Degraded"), 1, periods=2)
        self._alarm("throttled", self._ours("Throttled", hours=1), 1, periods=3)
        self._alarm("job-quota", self._ours("JobsOverQuota", hours=1), 1)
        self._alarm("learning-stalled", self._ours("Refreshes", hours=1), 1, below=True, periods=2, silence_is_bad=True)
        self._alarm("files-rejected", self._ours("RejectedRows"), 1)
        for task in names.GLUE_TASKS:
            self._alarm(f"{task}-job-failed", self._ours(f"JobsFailed.{task}"), 1)
        for kind in names.ALERT_KINDS:
            self._alarm(f"alert-{kind.replace('_', '-')}", self._ours(f"Alerts.{kind}"), 1)
        self._domain_alarms()
        self._dashboard(functions, lanes)

    def _notifications(self) -> sns.Topic:
        topic = sns.Topic(self, "Alarms", master_key=self._data.keys.messages, enforce_ssl=True)
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
            )
        )
        if email := self._config.alarm_email:
            sns.Subscription(self, "Email", topic=topic, protocol=sns.SubscriptionProtocol.EMAIL, endpoint=email)
        CfnOutput(self, "Topic", key="AlarmTopic", value=topic.topic_arn)
        return topic

    def _domain_alarms(self) -> None:
        size = self._config.scale
        self._alarm("index-red", self._domain("ClusterStatus.red"), 1)
        self._alarm("index-yellow", self._domain("ClusterStatus.yellow", "Minimum"), 1, periods=6)
        self._alarm("index-writes-blocked", self._domain("ClusterIndexWritesBlocked"), 1)
        self._alarm("index-disk", self._domain("FreeStorageSpace", "Minimum"), size.disk_gib * 1024 / 4, below=True)
        self._alarm("index-jvm", self._domain("JVMMemoryPressure"), 95, periods=3, of="data")
        self._alarm("index-jvm", self._domain("MasterJVMMemoryPressure"), 95, periods=3, of="masters")
        # Lucene keeps vectors in the page cache, where the k-NN memory metrics do not look. The heap takes half of
        # each node, so the vectors and their graph must fit in the other half.
        room = size.zones * size.node_memory_gib * 1024 / 2 / _VECTOR_SHARE
        self._alarm("index-vector-memory", self._domain("ClusterUsedSpace"), 0.8 * room, periods=24)

    def _dashboard(self, functions: dict[str, Function], lanes: dict[str, Lane]) -> None:
        graphs = {
            "Claims by recommendation": [self._ours(f"Scored.{route}") for route in ROUTES],
            "Outcomes": [self._ours(name) for name in ("Outcomes", "NotYetIndexed", "LinesLearned")],
            "Trouble": [
                self._ours(name)
                for name in ("Degraded", "EditsOnly", "Retried", "Throttled", "DeadLetters", "RejectedRows")
            ],
            "Oldest message, seconds": [
                lane.queue.metric_approximate_age_of_oldest_message(label=name) for name, lane in lanes.items()
            ],
            "Duration p99, ms": [
                each.function.metric_duration(label=name, statistic="p99") for name, each in functions.items()
            ],
            "Alerts": [self._ours(f"Alerts.{kind}") for kind in names.ALERT_KINDS],
            "Search latency, ms": [self._domain("SearchLatency", "Average")],
            "Domain load, %": [self._domain(name) for name in ("CPUUtilization", "JVMMemoryPressure")],
            "Index size, MiB": [self._domain("ClusterUsedSpace")],
        }
        board = cloudwatch.Dashboard(self, "Dashboard", dashboard_name=f"{self._config.name}-{Aws.REGION}")
        board.add_widgets(*(cloudwatch.GraphWidget(title=title, left=x, width=8) for title, x in graphs.items()))
        board.add_widgets(cloudwatch.AlarmStatusWidget(title="Alarms", alarms=self._alarms, width=24, height=8))

    def _ours(self, name: str, hours: int = 0) -> cloudwatch.Metric:
        return cloudwatch.Metric(
            namespace=names.NAMESPACE,
            metric_name=name,
            dimensions_map={"service": self._config.name},
            statistic="Sum",
            period=Duration.hours(hours) if hours else None,
        )

    def _domain(self, name: str, statistic: str = "Maximum") -> cloudwatch.Metric:
        dimensions = {"DomainName": self._data.search.name, "ClientId": Aws.ACCOUNT_ID}
        return cloudwatch.Metric(namespace="AWS/ES", metric_name=name, dimensions_map=dimensions, statistic=statistic)

    def _alarm(
        self,
        entry: str,
        metric: cloudwatch.Metric,
        threshold: float,
        *,
        of: str = "",
        below: bool = False,
        periods: int = 1,
        silence_is_bad: bool = False,
    ) -> None:
        name, compare, missing = f"{entry}-{of}".strip("-"), cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData
        alarm = metric.create_alarm(
            self,
            name,
            alarm_name=f"{self._config.name}-{name}",
            alarm_description=f"See docs/operations/runbook.md#{entry}",
            threshold=threshold,
            evaluation_periods=periods,
            comparison_operator=compare.LESS_THAN_THRESHOLD if below else compare.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
            treat_missing_data=missing.BREACHING if silence_is_bad else missing.NOT_BREACHING,
        )
        alarm.add_alarm_action(actions.SnsAction(self._topic))
        self._alarms.append(alarm)
