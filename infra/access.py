"""What one role may do, and the settings that go with it. Every action is named; none is granted by a pattern."""

from collections.abc import Iterable
from typing import Self

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs

from infra.config import Config
from infra.data_stack import DataStack
from precedent.cloud import names
from precedent.stores.aws import layout

READ, WRITE, DELETE = ("s3:GetObject",), ("s3:PutObject", "s3:AbortMultipartUpload"), ("s3:DeleteObject",)


class Access:
    def __init__(self, data: DataStack) -> None:
        self._data = data
        self.statements: list[iam.PolicyStatement] = []
        self.settings: dict[str, str] = {}
        self.searches = False
        self._keys: dict[str, tuple[kms.IKey, set[str]]] = {}

    def allow(self, actions: Iterable[str], *resources: str, when: dict[str, object] | None = None) -> Self:
        self.statements.append(iam.PolicyStatement(actions=list(actions), resources=list(resources), conditions=when))
        return self

    def tables(self, *tables: layout.TableLayout, write: bool = False) -> Self:
        self.settings |= self._data.store_settings()
        for table in tables:
            arn = self._data.storage.tables[table.name].table_arn
            indexes = [f"{arn}/index/{index.name}" for index in table.indexes]
            self.allow(dict.fromkeys(table.reads + (table.writes if write else ())), arn, *indexes)
        return self._key(self._data.keys.data, "dynamodb")

    def scan(self, *scanned: layout.TableLayout) -> Self:
        return self.allow(layout.SCAN, *(self._data.storage.tables[table.name].table_arn for table in scanned))

    def artifacts(self, write: bool = False) -> Self:
        actions = layout.ARTIFACT_READS + (layout.ARTIFACT_WRITES if write else ())
        return self._objects(self._data.storage.models, actions, [layout.ARTIFACT_PREFIX])

    def whole_log(self, *, rewrite_copy: bool = False) -> Self:
        """To read every record: from the copy, or from the table until there is one."""
        bucket = self._data.storage.models
        actions = layout.ARTIFACT_READS + (layout.COPY_WRITES if rewrite_copy else ())
        if rewrite_copy:
            self.allow(layout.COPY_LIST, self._data.export_value(bucket.bucket_arn))
        return self.scan(layout.LOG)._objects(bucket, actions, [layout.COPY_PREFIX])

    def index(self, write: bool = False) -> Self:
        self.searches, arn = True, self._data.search.arn
        return (
            self.allow(layout.SEARCH_WRITES, f"{arn}/*")
            if write
            else self.allow(layout.SEARCH_READS, f"{arn}/_msearch")
        )

    def endpoints(self, endpoints: dict[str, str]) -> Self:
        """By the variable that names each."""
        self.settings |= endpoints
        prefix = f"arn:{Aws.PARTITION}:sagemaker:{Aws.REGION}:{Aws.ACCOUNT_ID}:endpoint/"
        arns = sorted({prefix + name.lower() for name in endpoints.values()})
        return self.allow(layout.INVOKE, *arns) if arns else self

    def briefs(self, config: Config) -> Self:
        if not config.bedrock_model:
            return self
        self.settings["PRECEDENT_BEDROCK_MODEL"] = config.bedrock_model
        invoke, bedrock = ["bedrock:InvokeModel"], f"arn:{Aws.PARTITION}:bedrock"
        model = f"foundation-model/{config.foundation_model}"
        if config.foundation_model == config.bedrock_model:
            return self.allow(invoke, f"{bedrock}:{Aws.REGION}::{model}")
        # A profile sends each request to the model in one of several regions.
        profile = f"{bedrock}:{Aws.REGION}:{Aws.ACCOUNT_ID}:inference-profile/{config.bedrock_model}"
        through_it: dict[str, object] = {"StringEquals": {"bedrock:InferenceProfileArn": profile}}
        return self.allow(invoke, profile).allow(invoke, f"{bedrock}:*::{model}", when=through_it)

    def logging(self, actions: Iterable[str], *groups: str) -> Self:
        self.statements.append(self._data.keys.for_logging())
        return self.allow(actions, *groups)

    def inbox(self, actions: tuple[str, ...], *prefixes: str) -> Self:
        self.settings[names.INBOX] = self._data.storage.inbox.bucket_name
        return self._objects(self._data.storage.inbox, actions, prefixes)

    def work(self, actions: tuple[str, ...], *prefixes: str) -> Self:
        self.settings[names.WORK] = self._data.storage.work.bucket_name
        return self._objects(self._data.storage.work, actions, prefixes)

    def publish(self) -> Self:
        self.settings[names.BUS] = self._data.bus.event_bus_name
        return self.allow(["events:PutEvents"], self._data.bus.event_bus_arn)._key(self._data.keys.messages, "events")

    def queues(self, actions: str, *queues: sqs.IQueue) -> Self:
        self.allow([f"sqs:{action}" for action in actions.split()], *(queue.queue_arn for queue in queues))
        return self._key(self._data.keys.messages, "sqs")

    def intake(self) -> Self:
        """To add claims and outcomes to the log, under the live model."""
        written = (layout.LOG, layout.JOURNAL, layout.AUDIT, layout.WORKLIST)
        return self.tables(*written, write=True).tables(layout.DOCUMENTS).artifacts()

    def scoring(self) -> Self:
        return self.intake().tables(layout.DECISIONS, write=True).noting_unlisted().index().publish()

    def noting_unlisted(self) -> Self:
        """To note the claims that could not be put on the worklist, and to change no other document."""
        theirs: dict[str, object] = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["kind#unlisted-patients"]}}
        return self.allow(["dynamodb:PutItem"], self._data.storage.tables[layout.DOCUMENTS.name].table_arn, when=theirs)

    def everything(self) -> Self:
        """What a command may need of the stores."""
        self.tables(*layout.TABLES, write=True).scan(layout.AUDIT, layout.DECISIONS, layout.WORKLIST)
        return self.whole_log(rewrite_copy=True).artifacts(write=True).index(write=True)

    def document(self) -> iam.PolicyDocument:
        keys = [
            iam.PolicyStatement(
                actions=["kms:Decrypt", "kms:GenerateDataKey"],
                resources=[key.key_arn],
                conditions={
                    "StringEquals": {"kms:ViaService": [f"{x}.{Aws.REGION}.amazonaws.com" for x in sorted(via)]}
                },
            )
            for key, via in self._keys.values()
        ]
        return iam.PolicyDocument(statements=self.statements + keys)

    def _objects(self, bucket: s3.IBucket, actions: tuple[str, ...], prefixes: Iterable[str]) -> Self:
        arn = self._data.export_value(bucket.bucket_arn)  # now, so that `compliance` sees it as the template will
        self.allow(actions, *(f"{arn}/{prefix}*" for prefix in prefixes))
        if READ[0] in actions:  # without it, a missing object looks like a forbidden one
            self.allow(layout.ARTIFACT_LIST, arn)
        return self._key(self._data.keys.data, "s3")

    def _key(self, key: kms.IKey, service: str) -> Self:
        self._keys.setdefault(key.node.id, (key, set()))[1].add(service)
        return self
