"""moto, with fake keys; and the resources that the stores need in it."""

import os
import secrets
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import jsonpath_ng.ext
from botocore.client import BaseClient
from botocore.loaders import create_loader
from botocore.serialize import create_serializer
from botocore.validate import validate_parameters
from moto import mock_aws
from requests.adapters import HTTPAdapter

from precedent.stores.aws import indexes, layout
from tests.aws.quick_dynamodb import answer, quick_dynamodb

FAKE_ACCOUNT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_loader, _json_path = cache(create_loader), cache(jsonpath_ng.ext.parse)


@contextmanager
def mocked_aws(validating=True):
    """When `validating`, botocore checks each request even for a client that leaves that to AWS.

    A checked request on DynamoDB's items then goes straight to moto, unless its client is marked `through_http`.
    """
    send, call = HTTPAdapter.send, BaseClient._make_api_call

    def serializer(protocol, asked=True, **options):
        return create_serializer(protocol, asked or validating, **options)

    def directly(client, operation, params):
        if client.meta.service_model.service_name == "dynamodb" and "through_http" not in vars(client):
            validate_parameters(params, client.meta.service_model.operation_model(operation).input_shape)
            if (found := answer(client.meta.region_name, operation, params)) is not None:
                return found
        return call(client, operation, params)

    with patch.dict(os.environ, FAKE_ACCOUNT), mock_aws(), quick_dynamodb():
        mocked = HTTPAdapter.send

        def route(adapter, request, **options):  # moto would first try hundreds of patterns on a loopback address
            return (send if request.url.startswith("http://127.0.0.1:") else mocked)(adapter, request, **options)

        with (
            patch.object(HTTPAdapter, "send", route),
            patch.object(BaseClient, "_make_api_call", directly if validating else call),
            patch("botocore.session.create_loader", _loader),  # or each session reads the models anew
            patch("botocore.serialize.create_serializer", serializer),
            patch("jsonpath_ng.ext.parse", _json_path),  # or moto builds a parser for each event
            patch.object(indexes, "time", SimpleNamespace(sleep=lambda _: None)),  # no other process is scoring
        ):
            yield


def provision(search_url="", session=boto3):
    """New tables and a bucket. Gives the environment that names them."""
    prefix, dynamodb = f"test-{secrets.token_hex(4)}", session.client("dynamodb")
    for table in layout.TABLES:
        keys = {name for each in (table, *table.indexes) for name in (each.partition, each.sort) if name}
        indexes = [
            {"IndexName": index.name, "KeySchema": _schema(index), "Projection": {"ProjectionType": "ALL"}}
            for index in table.indexes
        ]
        dynamodb.create_table(
            TableName=f"{prefix}-{table.name}",
            KeySchema=_schema(table),
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
            BillingMode="PAY_PER_REQUEST",
            **({"GlobalSecondaryIndexes": indexes} if indexes else {}),
        )
    session.client("s3").create_bucket(Bucket=prefix)
    names = {table.variable: f"{prefix}-{table.name}" for table in layout.TABLES}
    names[layout.SEARCH_WAIT] = "30"  # a shared test machine is slow
    return names | {layout.MODEL_BUCKET: prefix, layout.SEARCH_URL: search_url, layout.INDEX_PREFIX: prefix}


def _schema(keyed):
    pairs = (keyed.partition, "HASH"), (keyed.sort, "RANGE")
    return [{"AttributeName": name, "KeyType": kind} for name, kind in pairs if name]
