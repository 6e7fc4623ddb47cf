"""Check that an account is ready for `cdk deploy`. It only reads.

    python -m infra.preflight [-c NAME=VALUE]...

Give it the context, the profile and the region that you will deploy with. Exit status: 0, ready; 1, not ready, or
something could not be checked.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import boto3
from botocore.config import Config as ClientConfig
from botocore.exceptions import BotoCoreError, ClientError

from infra.config import ENDPOINT_INSTANCE, Config, read_config
from infra.wheels import ROOT
from precedent.stores.aws.layout import SEARCH_VERSION

Problems = Iterator[str]  # each says what is wrong, and how to mend it
_OTHER_FUNCTIONS = 20  # at once: the API, the schedules, the readers and the admin function
_JOB_DPUS = {"dev": 6, "prod": 72}  # at once: a command, the daily checks and a refresh; in prod, at 100 million claims


class Account:
    def __init__(self, config: Config) -> None:
        self.config, self._session = config, boto3.Session()
        self.region = self._session.region_name
        retries = ClientConfig(connect_timeout=5, retries={"mode": "adaptive", "max_attempts": 8})
        self.client = cache(lambda service: self._session.client(service, config=retries))

    def listed(self, service: str, operation: str, key: str, **request: Any) -> Iterator[Any]:
        for page in self.client(service).get_paginator(operation).paginate(**request):
            yield from page[key]

    def has(self, service: str, operation: str, missing: str, **request: Any) -> bool:
        try:
            getattr(self.client(service), operation)(**request)
        except ClientError as error:
            if error.response["Error"]["Code"] != missing:
                raise
            return False
        return True

    def is_deployed(self) -> bool:
        return self.has("cloudformation", "describe_stacks", "ValidationError", StackName=f"{self.config.name}-data")

    def quota(self, service: str, name: str, needed: int) -> Problems:
        """An account lists a quota as its own only for some services."""
        for operation in ("list_service_quotas", "list_aws_default_service_quotas"):
            for quota in self.listed("service-quotas", operation, "Quotas", ServiceCode=service):
                if quota["QuotaName"].casefold() == name.casefold():
                    if quota["Value"] < needed:
                        yield (
                            f'The quota "{name}" is {quota["Value"]:g}, and {needed} is needed. Run: aws '
                            f"service-quotas request-service-quota-increase --service-code {service} "
                            f"--quota-code {quota['QuotaCode']} --desired-value {needed}"
                        )
                    return
        yield f'Service Quotas lists no "{name}" for {service}. Check that the region offers it.'


def bootstrap(account: Account) -> Problems:
    if not account.has("ssm", "get_parameter", "ParameterNotFound", Name="/cdk-bootstrap/hnb659fds/version"):
        yield "The region is not set up for CDK. Run: cdk bootstrap"


def service_linked_role(account: Account) -> Problems:
    if not account.has("iam", "get_role", "NoSuchEntity", RoleName="AWSServiceRoleForAmazonOpenSearchService"):
        yield (
            "OpenSearch cannot join a VPC without its role. Run: "
            "aws iam create-service-linked-role --aws-service-name opensearchservice.amazonaws.com"
        )


def quotas(account: Account) -> Problems:
    config, size = account.config, account.config.scale
    needed = 2 * size.concurrency + size.loaders + _OTHER_FUNCTIONS
    free = account.client("lambda").get_account_settings()["AccountLimit"]["UnreservedConcurrentExecutions"]
    if free < needed:
        yield (
            f"Lambda lets {free} functions run at once, and {needed} may need to. "
            'In Service Quotas, raise Lambda\'s "Concurrent executions".'
        )
    if config.creates_endpoint:  # an update runs the old instances and the new together
        yield from account.quota("sagemaker", f"{ENDPOINT_INSTANCE} for endpoint usage", 2 * size.endpoints)
    yield from account.quota("glue", "Max task DPUs per account", size.glue_workers + _JOB_DPUS[config.size])
    if not (config.vpc_id or account.is_deployed()):
        yield from account.quota(
            "vpc", "VPCs per Region", 1 + len(list(account.listed("ec2", "describe_vpcs", "Vpcs")))
        )


def offerings(account: Account) -> Problems:
    config, size, version = account.config, account.config.scale, f"OpenSearch_{SEARCH_VERSION}"
    request, types = {"EngineVersion": version}, set()
    while True:
        page = account.client("opensearch").list_instance_type_details(**request)
        types |= {each["InstanceType"] for each in page["InstanceTypeDetails"]}
        if not page.get("NextToken"):
            break
        request["NextToken"] = page["NextToken"]
    for node in sorted({size.data_node, size.master_node} - types):
        yield f"The region has no {node} for {version}. Choose another in infra/config.py."
    if not config.vpc_id:
        if len(zones := _zones(account)) < size.zones:
            yield f"The {config.size} size needs {size.zones} zones, and the region has {len(zones)}. Choose another."
        details = account.listed("ec2", "describe_vpc_endpoint_services", "ServiceDetails")
        offered = {each["ServiceName"]: set(each["AvailabilityZones"]) for each in details}
        for service in config.interface_services:
            if missing := set(zones[: size.zones]) - offered.get(_endpoint(account, service), set()):
                yield (
                    f"There is no VPC endpoint for {service} in {', '.join(sorted(missing))}. "
                    "Bring a VPC with subnets in other zones, or choose another region."
                )
    if model := config.bedrock_model:
        if model != config.foundation_model:
            profiles = account.listed("bedrock", "list_inference_profiles", "inferenceProfileSummaries")
            callable_ids = {each["inferenceProfileId"] for each in profiles}
        else:
            models = account.client("bedrock").list_foundation_models(byInferenceType="ON_DEMAND")["modelSummaries"]
            callable_ids = {each["modelId"] for each in models}
        if model not in callable_ids:
            yield f"Bedrock does not serve {model} on demand here. Many models need a profile's id, such as us.MODEL."


def your_vpc(account: Account) -> Problems:
    config, ec2 = account.config, account.client("ec2")
    if not config.vpc_id:
        return
    in_vpc = {"Filters": [{"Name": "vpc-id", "Values": [config.vpc_id]}]}
    zone_of = {
        x["SubnetId"]: x["AvailabilityZone"] for x in account.listed("ec2", "describe_subnets", "Subnets", **in_vpc)
    }
    if strangers := [subnet for subnet in config.subnets if subnet not in zone_of]:
        yield f"{config.vpc_id} has no subnet {', '.join(strangers)}. Correct vpc_id or subnet_ids."
        return
    if len({zone_of[subnet] for subnet in config.subnets}) < len(config.subnets):
        yield "Two of subnet_ids are in the same zone. Give one for each zone."
    if (first := zone_of[config.subnets[0]]) != (config.subnet_zone or _zones(account)[0]):
        yield f"Glue would look for the first subnet in another zone. Set subnet_zone={first}."
    for attribute in ("DnsSupport", "DnsHostnames"):
        answer = ec2.describe_vpc_attribute(VpcId=config.vpc_id, Attribute=f"enable{attribute}")
        if not answer[f"Enable{attribute}"]["Value"]:
            yield f"The VPC cannot find its endpoints by name. Turn on its enable{attribute} attribute."
    tables = list(account.listed("ec2", "describe_route_tables", "RouteTables", **in_vpc))
    endpoints = list(account.listed("ec2", "describe_vpc_endpoints", "VpcEndpoints", **in_vpc))
    unreached: dict[str, list[str]] = {}
    for subnet in config.subnets:
        table = _route_table(tables, subnet)
        if any(map(_leads_out, table["Routes"])):
            continue
        usable = (
            x for x in endpoints if x.get("PrivateDnsEnabled") or table["RouteTableId"] in x.get("RouteTableIds", ())
        )
        reached = {each["ServiceName"] for each in usable if each["State"].lower() == "available"}
        for service in ("s3", "dynamodb", *config.interface_services):
            if _endpoint(account, service) not in reached:
                unreached.setdefault(service, []).append(subnet)
    for service, subnets in unreached.items():
        kind = (
            "a gateway endpoint in their route tables"
            if service in ("s3", "dynamodb")
            else "an interface endpoint with private DNS"
        )
        yield f"{service} cannot be reached from {', '.join(subnets)}. Add {kind}, for {_endpoint(account, service)}."


def names(account: Account) -> Problems:
    config = account.config
    if config.bus_name and not account.has(
        "events", "describe_event_bus", "ResourceNotFoundException", Name=config.bus_name
    ):
        yield f"There is no bus {config.bus_name}. Create it, or leave bus_name out."
    if account.is_deployed():
        return
    taken = "is left from an earlier deployment. Delete it, or choose another name."
    if not config.bus_name and account.has(
        "events", "describe_event_bus", "ResourceNotFoundException", Name=config.name
    ):
        yield f"The bus {config.name} {taken}"
    if account.has("opensearch", "describe_domain", "ResourceNotFoundException", DomainName=config.domain_name):
        yield f"The OpenSearch domain {config.domain_name} {taken}"


CHECKS: dict[str, Callable[[Account], Problems]] = {
    "CDK bootstrap": bootstrap,
    "Service-linked role": service_linked_role,
    "Quotas": quotas,
    "The region's offerings": offerings,
    "Your VPC, if you bring one": your_vpc,
    "Names": names,
}


def _zones(account: Account) -> list[str]:
    answer = account.client("ec2").describe_availability_zones()["AvailabilityZones"]
    return sorted(each["ZoneName"] for each in answer if each["ZoneType"] == "availability-zone")


def _endpoint(account: Account, service: str) -> str:
    return f"com.amazonaws.{account.region}.{service}"


def _route_table(tables: list[Any], subnet: str) -> Any:
    """Its own, or else the VPC's main one."""
    own = (table for table in tables if any(x.get("SubnetId") == subnet for x in table["Associations"]))
    main = (table for table in tables if any(x.get("Main") for x in table["Associations"]))
    return next(own, None) or next(main)


def _leads_out(route: dict[str, Any]) -> bool:
    """A function has no public address, so an internet gateway is of no use to it."""
    default = route.get("DestinationCidrBlock") == "0.0.0.0/0" and route["State"] == "active"
    return default and not route.get("GatewayId", "").startswith("igw-")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-c", "--context", action="append", default=[], metavar="NAME=VALUE")
    given = dict(pair.partition("=")[::2] for pair in parser.parse_args(arguments).context)
    account = Account(read_config((json.loads((ROOT / "cdk.json").read_text())["context"] | given).get))
    if not account.region:
        print("No region is set. Set AWS_DEFAULT_REGION, or give your profile one.")
        return 1
    try:
        print(f"Account {account.client('sts').get_caller_identity()['Account']}, {account.region}")
    except (BotoCoreError, ClientError) as error:
        print(f"Could not sign in to AWS. {error}")
        return 1
    ready = True
    for title, check in CHECKS.items():
        problems: list[str] = []
        try:
            problems.extend(check(account))
        except (BotoCoreError, ClientError) as error:
            problems.append(f"This could not be checked. {error}")
        print(f"{'FAILED' if problems else 'ok':<8}{title}", *(f"        {each}" for each in problems), sep="\n")
        ready &= not problems
    return 0 if ready else 1


if __name__ == "__main__":
    sys.exit(main())
