"""What a deployment can choose, read from CDK context: `cdk deploy --all -c size=prod`."""

import re
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import msgspec
from aws_cdk.aws_logs import RetentionDays
from msgspec import Meta, Struct

CREATE = "create"
ENDPOINT_INSTANCE = "ml.m5.large"


class Size(NamedTuple):
    zones: int  # with a data node in each
    data_node: str
    node_memory_gib: int
    disk_gib: int
    master_node: str
    concurrency: int  # of each function that takes claims
    loaders: int  # a single one can use all the writes of a new table
    glue_workers: int  # of the nightly job, one of which is the driver
    endpoints: int  # instances
    log_days: int

    @property
    def log_retention(self) -> RetentionDays:
        return {30: RetentionDays.ONE_MONTH, 2192: RetentionDays.SIX_YEARS}[self.log_days]


SIZES = {
    "dev": Size(2, "t3.medium.search", 4, 20, "t3.small.search", 5, 2, 2, 1, 30),
    "prod": Size(3, "r7g.xlarge.search", 32, 400, "m7g.large.search", 50, 8, 6, 2, 2192),
}


class Config(Struct, frozen=True):
    name: str = "precedent"
    size: Literal["dev", "prod"] = "dev"
    vpc_id: str = ""
    subnet_ids: str = ""  # separated by commas, one for each zone
    subnet_zone: str = ""  # of the first of them, if it is not the region's first
    bus_name: str = ""
    alarm_email: str = ""
    archive_days: Annotated[int, Meta(ge=1)] = 30
    primary_endpoint: str = ""  # a name, or `create`
    embedding_endpoint: str = ""
    endpoint_home: str = ""  # the local home whose model a created endpoint serves
    bedrock_model: Annotated[str, Meta(pattern=r"^[\w.:-]*$")] = ""  # a foundation model or an inference profile
    image_account: str = "763104351884"  # of AWS's Deep Learning Containers, in most regions

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]{1,18}[a-z0-9]", self.name):
            raise ValueError("name must be 3 to 20 lower-case letters, digits and hyphens")
        if (self.vpc_id or self.subnets) and not (self.vpc_id and len(self.subnets) == self.scale.zones):
            raise ValueError(f"a {self.size} stack in your VPC needs vpc_id, and {self.scale.zones} subnet_ids")
        if self.subnet_zone and not self.vpc_id:
            raise ValueError("subnet_zone goes with vpc_id")
        if self.creates_endpoint != bool(self.endpoint_home):
            raise ValueError(f"endpoint_home goes with primary_endpoint={CREATE} or embedding_endpoint={CREATE}")

    @property
    def scale(self) -> Size:
        return SIZES[self.size]

    @property
    def domain_name(self) -> str:
        return f"{self.name}-index"

    @property
    def subnets(self) -> list[str]:
        return self.subnet_ids.replace(",", " ").split()

    @property
    def interface_services(self) -> list[str]:
        """What the VPC must reach, beside S3 and DynamoDB."""
        services = ["events", "sqs", "logs", "glue", "kms"]
        services += ["sagemaker.runtime"] * bool(self.primary_endpoint or self.embedding_endpoint)
        return services + ["bedrock-runtime"] * bool(self.bedrock_model)

    @property
    def foundation_model(self) -> str:
        """An inference profile's id is its model's, after a geography."""
        return re.sub(r"^(us|us-gov|ca|eu|apac|jp|au|global)\.", "", self.bedrock_model)

    @property
    def creates_endpoint(self) -> bool:
        return CREATE in (self.primary_endpoint, self.embedding_endpoint)


def read_config(context: Callable[[str], object]) -> Config:
    given = {name: value for name in Config.__struct_fields__ if (value := context(name)) is not None}
    try:
        return msgspec.convert(given, Config, strict=False)
    except msgspec.ValidationError as error:
        raise SystemExit(f"The context is not valid: {str(error).replace('$.', '')}.") from None
