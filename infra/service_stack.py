"""What runs: the functions, their queues, the jobs, and what watches them.

To add a function: write lambdas/NAME.py, name any new layer in `wheels.LAYERS`, and call `self.function` with an
`Access`, before `Monitoring` is made. It then has its role, its log group and its alarm.
"""

from aws_cdk import Aws, CfnOutput
from aws_cdk import aws_iam as iam
from constructs import Construct

from infra.access import DELETE, READ, WRITE, Access
from infra.config import Config
from infra.data_stack import DataStack
from infra.endpoint import Endpoint
from infra.function_stack import LARGE, LONGEST, FunctionStack
from infra.glue import Glue
from infra.monitoring import Monitoring
from infra.web import Web
from precedent.cloud import names
from precedent.stores.aws import layout

_MONTHLY = "cron(0 3 1 * ? *)"


class ServiceStack(FunctionStack):
    def __init__(self, scope: Construct, config: Config, data: DataStack) -> None:
        super().__init__(scope, config, data)
        if config.creates_endpoint:
            Endpoint(self, config, data)
        self._events()
        self._files()
        self._schedules()
        Web(self)
        self._commands(self._jobs())
        Monitoring(self, config, data, self.functions, self.lanes)

    def _events(self) -> None:
        for name, detail_type, access in (
            ("scorer", names.SUBMITTED, self.access().scoring()),
            ("learner", names.ADJUDICATED, self.access().intake().index(write=True)),
        ):
            lane = self.lane(name, access, ("model",), 60, batch=100, concurrency=self.config.scale.concurrency)
            lane.on_event("Events", {"detail-type": [detail_type]}, self.data.bus)

    def _files(self) -> None:
        reading = _reading(Access(self.data)).work(WRITE, names.LARGE_FILES)
        reader = self.lane("reader", reading, ("files",), LONGEST, batch=1)
        reader.on_object(self.data.storage.inbox, *names.FOLDERS)
        loading = self.access().scoring().tables(layout.DOCUMENTS, write=True).inbox(WRITE, names.REPORTS)
        loading.work(READ + DELETE, names.PARTS).work(READ + WRITE + DELETE, names.RESULTS)
        loading.work(WRITE, names.ANSWERS).work(READ + WRITE, names.RELEASES).inbox(READ + WRITE, *names.OUTBOX)
        loader = self.lane("loader", loading, ("model",), LONGEST, batch=1, concurrency=self.config.scale.loaders)
        loader.on_object(self.data.storage.work, names.PARTS)

    def _schedules(self) -> None:
        holders = {name: self.lanes[name].queue for name in ("scorer", "loader")}
        writing = self.access().everything().publish().work(READ + DELETE, names.HELD)
        writing.work(WRITE, names.JOBS, names.HISTORY_SIZE)
        writing.queues("SendMessage", *holders.values())
        urls = self.to_json_string({name: queue.queue_url for name, queue in holders.items()})
        writing.settings |= {names.RELEASE_TO: urls, layout.WRITER_WAIT: "0"}
        writer = self.lane("writer", writing, ("model", "diagnoses", "parquet"), LONGEST, batch=10)
        writer.on_schedule("rate(5 minutes)")
        # So that the built-in tables are stored, and an upgrade is begun, before the first claim comes.
        done = {"stack-id": [self.stack_id], "status-details": {"status": ["CREATE_COMPLETE", "UPDATE_COMPLETE"]}}
        changed = {"source": ["aws.cloudformation"], "detail-type": ["CloudFormation Stack Status Change"]}
        writer.on_event("Deployed", {**changed, "detail": done})
        watching = Access(self.data).tables(layout.LOG).tables(layout.DOCUMENTS, write=True)
        watching.publish().work(WRITE, names.JOBS)
        watching.settings[names.LOG_DAYS] = str(self.config.scale.log_days)
        groups = f"arn:{Aws.PARTITION}:logs:{Aws.REGION}:{Aws.ACCOUNT_ID}:log-group:"
        job_logs = (f"{groups}{names.glue_logs(self.config.name, task)}*" for task in names.GLUE_TASKS)
        watching.allow(["logs:PutRetentionPolicy"], *job_logs).allow(["logs:DescribeLogGroups"], "*")
        watcher = self.lane("watcher", watching, ("model",), 60, batch=10)
        watcher.on_schedule("cron(0 5 * * ? *)")
        watcher.on_object(self.data.storage.work, names.CHECKED)

    def _jobs(self) -> str:
        """Gives the ARN of the job that takes requests."""
        glue, requests = Glue(self, self.config, self.data), (names.JOBS, names.LARGE_FILES, names.SETUP)
        scoring = self.access().tables(layout.LOG, layout.JOURNAL, layout.DOCUMENTS).whole_log().artifacts().index()
        scoring.tables(layout.DECISIONS, layout.AUDIT, layout.WORKLIST, write=True).noting_unlisted().publish()
        scoring.inbox(WRITE, names.REPORTS)
        glue.job(names.NIGHTLY, scoring, workers=self.config.scale.glue_workers, hours=6, schedule="cron(0 7 * * ? *)")

        working = _reading(self.access().everything()).publish().inbox(WRITE, names.REPORTS)
        working.inbox(READ + DELETE, names.UPLOADS, names.TICKETS).work(READ, *requests, names.RUNS)
        working.work(WRITE, names.JOBS, names.ANSWERS, names.RUNS, names.CHECKED).briefs(self.config)
        job = glue.job(names.ON_REQUEST, working, workers=2, hours=24, at_once=10)

        launching = Access(self.data).work(WRITE, names.JOBS).work(READ, names.RUNS, names.HISTORY_SIZE)
        launcher = self.lane("launcher", launching.allow(["glue:StartJobRun"], job), (), 60, batch=1)
        launcher.on_object(self.data.storage.work, *requests)
        launcher.on_schedule(_MONTHLY)
        ended = {"jobName": glue.names, "state": ["FAILED", "TIMEOUT", "STOPPED", "ERROR"]}
        changed = {"source": ["aws.glue"], "detail-type": ["Glue Job State Change"]}
        launcher.on_event("GlueFailures", {**changed, "detail": ended})
        return job

    def _commands(self, job: str) -> None:
        serving = self.access().everything().work(READ + DELETE, names.COMMANDS).work(WRITE, names.ANSWERS)
        serving.briefs(self.config).settings[layout.WRITER_WAIT] = "300"
        layers = ("model", "command", "parquet")
        admin = self.function("admin", serving, layers, LONGEST, LARGE[self.config.size], 10).function

        dead_letters = {name: lane.dead_letters for name, lane in self.lanes.items()}
        dead_letters |= {"bus": self.data.bus_dead_letters} if self.data.bus_dead_letters else {}
        sender = Access(self.data).publish().inbox(WRITE, *names.FOLDERS).inbox(READ, names.REPORTS, *names.OUTBOX)
        operator = Access(self.data).work(WRITE, names.PARTS, names.COMMANDS, names.JOBS)
        operator.work(READ + DELETE, names.ANSWERS).queues("SendMessage", *(x.queue for x in self.lanes.values()))
        operator.queues("ReceiveMessage DeleteMessage ChangeMessageVisibility", *dead_letters.values())
        operator.work(READ + DELETE, names.RELEASES)
        logs = {name: self.functions[name].logs for name in ("scorer", "learner")}  # these two, for the smoke test
        operator.publish().logging(["logs:FilterLogEvents"], *(group.log_group_arn for group in logs.values()))
        operator.allow(["lambda:InvokeFunction"], admin.function_arn)
        operator.allow(["cloudformation:DescribeStacks"], self.stack_id)
        operator.allow(["glue:GetJobRun"], job).work(READ, names.RUNS)
        outputs = {
            "Bus": self.data.bus.event_bus_name,
            "InboxBucket": self.data.storage.inbox.bucket_name,
            "WorkBucket": self.data.storage.work.bucket_name,
            "AdminFunction": admin.function_name,
            "SenderPolicy": iam.ManagedPolicy(self, "Sender", document=sender.document()).managed_policy_arn,
            "OperatorPolicy": iam.ManagedPolicy(self, "Operator", document=operator.document()).managed_policy_arn,
            **{f"{name.title()}Logs": group.log_group_name for name, group in logs.items()},
            **{f"{name.title()}Queue": lane.queue.queue_url for name, lane in self.lanes.items()},
            **{f"{name.title()}DeadLetters": queue.queue_url for name, queue in dead_letters.items()},
        }
        for name, value in outputs.items():
            CfnOutput(self, f"{name}Output", key=name, value=value)


def _reading(access: Access) -> Access:
    return access.inbox((*READ, "s3:GetObjectVersion"), *names.FOLDERS).work(WRITE, names.PARTS)
