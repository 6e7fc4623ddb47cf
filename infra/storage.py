"""The tables and the buckets. All are kept when the stack is deleted."""

from aws_cdk import Duration
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from infra.keys import RETAINED, Keys
from precedent.cloud import names
from precedent.stores.aws import layout


class Storage(Construct):
    def __init__(self, scope: Construct, keys: Keys) -> None:
        super().__init__(scope, "Storage")
        self.tables = {table.name: self._table(table, keys.data) for table in layout.TABLES}
        self.models = self.bucket("Models", keys.data, {})
        # These hold copies of claims, which forgetting a patient does not reach. Parts and held messages are not yet
        # in the log, so they are deleted when they are, and never by age.
        self.inbox = self.bucket("Inbox", keys.data, {"": 30})
        self.work = self.bucket(
            "Work",
            keys.data,
            {
                names.RESULTS: 30,
                names.JOBS: 7,
                names.LARGE_FILES: 7,
                names.SETUP: 7,
                names.RUNS: 7,
                names.CHECKED: 7,
                names.ANSWERS: 7,
                names.RELEASES: 7,
                names.COMMANDS: 1,
            },
        )
        for bucket in (self.inbox, self.work):
            # CDK's own switch for this deploys a function.
            resource = bucket.node.default_child
            assert isinstance(resource, s3.CfnBucket)
            resource.add_property_override(
                "NotificationConfiguration.EventBridgeConfiguration.EventBridgeEnabled", True
            )

    def bucket(self, id: str, key: kms.IKey, days_kept: dict[str, int]) -> s3.Bucket:
        tidy = s3.LifecycleRule(
            noncurrent_version_expiration=Duration.days(1),
            abort_incomplete_multipart_upload_after=Duration.days(1),
            expired_object_delete_marker=True,
        )
        expiries = [s3.LifecycleRule(prefix=at or None, expiration=Duration.days(n)) for at, n in days_kept.items()]
        return s3.Bucket(
            self,
            id,
            encryption_key=key,
            bucket_key_enabled=True,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            versioned=True,
            lifecycle_rules=[tidy, *expiries],
            removal_policy=RETAINED,
        )

    def _table(self, shape: layout.TableLayout, key: kms.IKey) -> dynamodb.Table:
        table = dynamodb.Table(
            self,
            shape.name.title(),
            partition_key=_text(shape.partition),
            sort_key=_text(shape.sort) if shape.sort else None,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            encryption_key=key,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RETAINED,
        )
        for index in shape.indexes:
            table.add_global_secondary_index(
                index_name=index.name, partition_key=_text(index.partition), sort_key=_text(index.sort)
            )
        return table


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
