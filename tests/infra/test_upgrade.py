"""Deploying over an earlier release replaces nothing that holds data."""

import json

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from tests.infra.synthesis import synthesize
from tests.stored_homes.questions import STACKS, unpack
from tests.stored_homes.stack import STATEFUL, stateful_resources


def may_replace(kind):
    """The properties that can make CloudFormation replace such a resource, by AWS's own schema."""
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
    paths = [*schema.get("createOnlyProperties", ()), *schema.get("conditionalCreateOnlyProperties", ())]
    return {path.split("/")[2] for path in paths}


@pytest.mark.parametrize("archive", STACKS, ids=lambda path: path.name.removesuffix(".tar.xz"))
def test_no_table_bucket_key_domain_user_pool_or_queue_is_replaced(archive, tmp_path):
    unpack(archive, tmp_path)
    then, now = json.loads((tmp_path / "resources.json").read_text()), stateful_resources(synthesize())
    assert {resource["Type"].removeprefix("AWS::") for resource in then.values()} == set(STATEFUL)
    assert "KeySchema" in may_replace("AWS::DynamoDB::Table")
    for name, old in then.items():
        new = now[name]
        assert new["Type"] == old["Type"] and new["DeletionPolicy"].startswith("Retain")
        before, after = old["Properties"], new["Properties"]
        changed = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
        assert changed <= {"KeyPolicy", "LifecycleConfiguration", "VisibilityTimeout"} - may_replace(old["Type"]), name
