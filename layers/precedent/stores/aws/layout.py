"""What the AWS stores need, as plain data. The stacks are built from it, so the two cannot drift.

A process uses these stores when its environment has `LOG.variable`. It then needs every table's variable and
`MODEL_BUCKET`. Opening them calls nothing, so a role needs only the actions of the calls that it makes:

| Calls | Resource | Actions |
|---|---|---|
| log: `of_patients get find ledger_state`, a dry `add` | `LOG`, `JOURNAL` | their `reads` |
| log: `add` | `LOG`, `JOURNAL` | their `reads` and `writes` |
| log: `waiting changed_since` | `LOG`, `JOURNAL` | their `reads` |
| log: `position`, which seals the journal | `JOURNAL` | its `reads` and `writes` |
| log: `records shard part shard_count` | `COPY_PREFIX`, and `LOG` until there is a copy | `ARTIFACT_READS`; `SCAN` |
| log: `set_alias reclassify withdraw forget forget_before` | as for `add` and `records` | as for those |
| rewriting the log's copy | `COPY_PREFIX` | also `COPY_WRITES`, and `COPY_LIST` on the bucket |
| audit: `redact`, and `events` of decisions or views | `AUDIT` | also `SCAN` |
| decisions, documents, audit, worklist | the table of that name | its `reads`; `writes` to change it |
| patient documents | `WORKLIST` | its `reads`; `writes` to change it; `SCAN` for `scan` |
| decisions: `revise` | `DECISIONS` | also `SCAN` |
| worklist: `ranked` | the index `RANKED` | the table's `reads` |
| artifacts: `get names`; reading tombstones | `ARTIFACT_PREFIX` | `ARTIFACT_READS`, and `ARTIFACT_LIST` on the bucket |
| artifacts: `put remove`; writing the tombstones | the same | `ARTIFACT_WRITES` |
| artifacts: `writing` | `DOCUMENTS` | its `writes` |
| index: `search` | the domain | `SEARCH_READS` |
| index: `append rebuild update drop` | the domain | `SEARCH_WRITES` |
| an outside model | its endpoint | `INVOKE` |

IAM has no action for a transaction: each of its parts needs its own, PutItem or DeleteItem. A table or bucket under
a customer-managed key also needs kms:Decrypt, and a bucket's writer kms:GenerateDataKey.
"""

from dataclasses import dataclass

FORMAT = 1  # of the objects in the model bucket, and of the index. Items have that of `stores.encoding`

# All key attributes are strings.
PARTITION, SORT = "pk", "sk"


@dataclass(frozen=True)
class IndexLayout:
    """A global secondary index that projects every attribute."""

    name: str
    partition: str
    sort: str


@dataclass(frozen=True)
class TableLayout:
    name: str
    sort: str | None
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    indexes: tuple[IndexLayout, ...] = ()
    partition: str = PARTITION

    @property
    def variable(self) -> str:
        """The environment variable that holds the table's real name."""
        return f"PRECEDENT_{self.name.upper()}_TABLE"


def _actions(names: str) -> tuple[str, ...]:
    return tuple(f"dynamodb:{name}" for name in names.split())


LOG = TableLayout("log", None, _actions("GetItem BatchGetItem"), _actions("PutItem DeleteItem"))
JOURNAL = TableLayout(
    "journal", SORT, _actions("GetItem Query"), _actions("PutItem DeleteItem UpdateItem BatchWriteItem")
)
DECISIONS = TableLayout("decisions", None, _actions("BatchGetItem"), _actions("BatchWriteItem PutItem"))
DOCUMENTS = TableLayout("documents", SORT, _actions("GetItem BatchGetItem Query"), _actions("PutItem DeleteItem"))
AUDIT = TableLayout("audit", SORT, _actions("Query"), _actions("BatchWriteItem"))
RANKED = IndexLayout("ranked", "queue", "rank")
WORKLIST = TableLayout(
    "worklist", SORT, _actions("GetItem Query BatchGetItem"), _actions("BatchWriteItem PutItem DeleteItem"), (RANKED,)
)
TABLES = (LOG, JOURNAL, DECISIONS, DOCUMENTS, AUDIT, WORKLIST)
SCAN = _actions("Scan")

# Each refresh replaces objects that hold claims. In a versioned bucket, expire old versions within days.
MODEL_BUCKET = "PRECEDENT_MODEL_BUCKET"
ARTIFACT_PREFIX = "shelf/"
ARTIFACT_READS = ("s3:GetObject", "s3:GetObjectVersion")  # pages are read from the version that was opened
ARTIFACT_LIST = ("s3:ListBucket",)  # without it, S3 answers 403 for an object that has just been replaced
ARTIFACT_WRITES = ("s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload")
COPY_PREFIX = "log/"
COPY_WRITES = ("s3:PutObject", "s3:DeleteObjectVersion")
COPY_LIST = ("s3:ListBucketVersions",)
# Optional: the seconds that a writer waits for another before it raises `retrying.Busy`. The default is an hour.
WRITER_WAIT = "PRECEDENT_WRITER_WAIT"

# https://HOST, signed for AWS_REGION. Plain http is taken only on loopback, unsigned. Without it, search is down.
SEARCH_URL = "PRECEDENT_SEARCH_URL"
INDEX_PREFIX = "PRECEDENT_INDEX_PREFIX"  # optional, for deployments that share a domain
SEARCH_WAIT = "PRECEDENT_SEARCH_WAIT"  # optional: seconds until a search is given up, 2 by default; a batch gets more
SEARCH_VERSION = "2.19"  # the version that the tests run
SEARCH_READS = ("es:ESHttpPost",)  # on /_msearch only
SEARCH_WRITES = ("es:ESHttpGet", "es:ESHttpPost", "es:ESHttpPut", "es:ESHttpDelete")

# Optional: the names of SageMaker endpoints. See docs/reference/aws-stores.md.
PRIMARY_ENDPOINT = "PRECEDENT_PRIMARY_ENDPOINT"
EMBEDDING_ENDPOINT = "PRECEDENT_EMBEDDING_ENDPOINT"
INVOKE = ("sagemaker:InvokeEndpoint",)
