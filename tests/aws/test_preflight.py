"""The check before deploying, on moto. What moto does not have is answered here, in the shapes of botocore's models."""

from unittest.mock import patch

import boto3
import pytest
from botocore.client import BaseClient
from botocore.validate import validate_parameters

from infra import preflight
from tests.aws.interference import refusal

ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
SERVICES = ["events", "sqs", "logs", "glue", "kms"]


@pytest.fixture
def answers(moto_account, request, monkeypatch):
    """Those of an account that has room for the dev size."""
    monkeypatch.setenv("MOTO_ACCOUNT_ID", str(10**11 + hash(request.node.name) % 10**11))
    quotas = {"Max task dpus per account": 1000, "VPCs per Region": 5}
    nodes = ("t3.medium.search", "t3.small.search")
    details = [{"ServiceName": f"com.amazonaws.us-east-1.{x}", "AvailabilityZones": ZONES} for x in SERVICES]
    answers = {
        "GetAccountSettings": {"AccountLimit": {"UnreservedConcurrentExecutions": 1000}},
        "ListServiceQuotas": {"Quotas": []},
        "ListAWSDefaultServiceQuotas": {
            "Quotas": [{"QuotaName": x, "QuotaCode": "L-1", "Value": n} for x, n in quotas.items()]
        },
        "ListInstanceTypeDetails": {"InstanceTypeDetails": [{"InstanceType": node} for node in nodes]},
        "DescribeVpcEndpointServices": {"ServiceDetails": details},
        "DescribeStacks": refusal("ValidationError"),
        "ListFoundationModels": {"modelSummaries": []},
    }
    call = BaseClient._make_api_call

    def answer(client, operation, params):
        if (given := answers.get(operation)) is None:
            return call(client, operation, params)
        if isinstance(given, Exception):
            raise given
        model = client.meta.service_model.operation_model(operation)
        validate_parameters(params, model.input_shape)
        validate_parameters(given, model.output_shape)
        return given

    with patch.object(BaseClient, "_make_api_call", answer):
        yield answers


def check(capsys, **context):
    status = preflight.main([word for name, value in context.items() for word in ("-c", f"{name}={value}")])
    return status, capsys.readouterr().out


def prepare():
    boto3.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Value="28", Type="String")
    boto3.client("iam").create_role(RoleName="AWSServiceRoleForAmazonOpenSearchService", AssumeRolePolicyDocument="{}")


def test_a_new_account_is_told_what_to_run_and_is_then_ready(answers, capsys):
    no_training = {"QuotaName": "Max task dpus per account", "QuotaCode": "L-2", "Value": 0}
    answers["ListServiceQuotas"]["Quotas"] = [no_training]
    answers["GetAccountSettings"]["AccountLimit"]["UnreservedConcurrentExecutions"] = 10
    status, said = check(capsys)
    assert status == 1 and said.count("FAILED") == 3
    for advice in ("cdk bootstrap", "create-service-linked-role", "--quota-code L-2", "Concurrent executions"):
        assert advice in said

    prepare()
    no_training["Value"], answers["GetAccountSettings"]["AccountLimit"]["UnreservedConcurrentExecutions"] = 10, 100
    status, said = check(capsys)
    assert (status, said.count("\nok ")) == (0, len(preflight.CHECKS))


def test_it_names_what_the_region_lacks_what_is_left_over_and_what_it_may_not_read(answers, capsys):
    prepare()
    boto3.client("events").create_event_bus(Name="precedent")
    answers["DescribeVpcEndpointServices"]["ServiceDetails"][1]["AvailabilityZones"] = ZONES[:2]
    answers["GetAccountSettings"] = refusal("AccessDeniedException")
    status, said = check(capsys, size="prod", bedrock_model="amazon.nova-lite-v1:0")
    assert status == 1
    for problem in (
        "no r7g.xlarge.search",
        "sqs in us-east-1c",
        "profile's id",
        "bus precedent is left",
        "not be checked",
    ):
        assert problem in said


def test_your_own_vpc_must_reach_each_service_from_each_subnet(answers, capsys):
    prepare()
    ec2 = boto3.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{at}.0/24", AvailabilityZone=ZONES[at])["Subnet"]["SubnetId"]
        for at in (1, 2)
    ]
    ours = {"vpc_id": vpc, "subnet_ids": ",".join(subnets)}
    _, said = check(capsys, **ours)
    assert said.count("cannot be reached") == 7 and "subnet_zone=us-east-1b" in said and "enableDnsHostnames" in said

    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    [table] = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"]
    for service in ("s3", "dynamodb", *SERVICES):
        gateway = {"RouteTableIds": [table["RouteTableId"]], "PrivateDnsEnabled": False}
        interface = {"VpcEndpointType": "Interface", "SubnetIds": subnets, "PrivateDnsEnabled": True}
        how = interface if service in SERVICES else gateway
        ec2.create_vpc_endpoint(VpcId=vpc, ServiceName=f"com.amazonaws.us-east-1.{service}", **how)
    status, said = check(capsys, **ours, subnet_zone="us-east-1b")
    assert status == 0, said
