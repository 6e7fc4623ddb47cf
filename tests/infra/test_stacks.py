"""What the templates promise. cdk-nag and CloudFormation's own checks run in the synth, which fails on a finding."""

import json
import re

import pytest
from cfnlint.api import ManualArgs, lint

from infra import wheels
from infra.config import read_config
from precedent.cloud import names
from tests.aws.policies import allows, listed


@pytest.fixture(scope="module", params=["dev", "prod"])
def stacks(request):
    return request.getfixturevalue(request.param)


def statements(stacks, role):
    [found] = (x for id, x in stacks.all("IAM::Role").items() if id.startswith(role))
    return found["Policies"][0]["PolicyDocument"]["Statement"]


def test_both_rule_packs_ran_and_left_no_finding(stacks):
    metadata = "".join(path.read_text() for path in stacks.assembly.folder.glob("*.metadata.json"))
    assert "AwsSolutions-S1" in metadata and "HIPAA.Security-LambdaDLQ" in metadata
    report = json.loads((stacks.assembly.folder / "validation-report.json").read_text())
    assert [finding for plugin in report["pluginReports"] for finding in plugin["violations"]] == []


def test_the_vpc_has_no_way_to_the_internet(dev):
    assert len(dev.all("EC2::VPC")) == 1
    assert not [kind for kind in ("InternetGateway", "NatGateway", "Route") if dev.all(f"EC2::{kind}")]


def test_a_brought_vpc_and_bus_are_used_and_not_made(prod):
    assert not prod.all("EC2::VPC") and not prod.all("Events::EventBus")
    assert {len(x["VpcConfig"]["SubnetIds"]) for x in prod.all("Lambda::Function").values()} == {3}
    assert {x.get("EventBusName") for x in prod.all("Events::Rule").values()} == {"claims", None}


def test_only_a_named_bedrock_model_may_be_called(dev, prod):
    assert "bedrock" not in json.dumps(dev.all("IAM::Role"))
    profile = f"arn:aws:bedrock:{prod.region}:{prod.account}:inference-profile/us.amazon.nova-lite-v1:0"
    models = [
        f"arn:aws:bedrock:{region}::foundation-model/amazon.nova-lite-v1:0" for region in ("us-east-2", "us-west-2")
    ]
    for role in ("Admin", "Web"):
        granted = statements(prod, f"{role}Function")
        assert all(allows(granted, "bedrock:InvokeModel", arn) for arn in (profile, *models))
        assert not allows([x for x in granted if "Condition" not in x], "bedrock:InvokeModel", models[0])


def test_the_templates_pass_cfn_lint(stacks):
    """Less its advice on the DependsOn that CDK writes, a brought subnet's zone, and outputs from the data stack."""
    config = ManualArgs(regions=[stacks.region], ignore_checks=["W3005", "W3010", "W6001"])
    found = [
        x for path in stacks.assembly.folder.glob("*.template.json") for x in lint(path.read_text(), config=config)
    ]
    assert list(map(str, found)) == []


def test_whoever_writes_a_log_may_use_its_key(stacks):
    [(key, about)] = ((id, x) for id, x in stacks.all("KMS::Key").items() if "Logs" in id)
    policies = {stacks.name(id): role.get("Policies", []) for id, role in stacks.all("IAM::Role").items()}
    for policy in stacks.all("IAM::Policy").values():
        policies[policy["Roles"][0]].append(policy)
    granted = [[x for policy in its for x in policy["PolicyDocument"]["Statement"]] for its in policies.values()]
    writers = [each for each in granted if "logs:PutLogEvents" in json.dumps(each)]
    assert len(writers) > len(stacks.all("Lambda::Function"))
    assert all(allows(each, "kms:GenerateDataKey", stacks.arn(key)) for each in writers)
    trail = [x for x in about["KeyPolicy"]["Statement"] if x["Principal"] == {"Service": "cloudtrail.amazonaws.com"}]
    assert allows(trail, "kms:Decrypt", stacks.arn(key))


def test_each_function_behind_a_queue_may_send_to_it_more_than_16_times(stacks):
    loops = {x["FunctionName"] for x in stacks.all("Lambda::Function").values() if x.get("RecursiveLoop") == "Allow"}
    assert loops == {x["FunctionName"] for x in stacks.all("Lambda::EventSourceMapping").values()}


def test_the_domain_is_private_spread_and_open_to_its_callers_alone(stacks):
    [domain] = stacks.all("OpenSearchService::Domain").values()
    cluster, [group] = domain["ClusterConfig"], domain["VPCOptions"]["SecurityGroupIds"]
    assert cluster["DedicatedMasterCount"] == 3
    assert cluster["InstanceCount"] == len(domain["VPCOptions"]["SubnetIds"]) > 1
    assert domain["DomainEndpointOptions"]["EnforceHTTPS"]
    [way_in] = (x for x in stacks.all("EC2::SecurityGroupIngress").values() if x["GroupId"] == group)
    functions = stacks.all("Lambda::Function").values()
    outside = [
        x["Handler"] for x in functions if way_in["SourceSecurityGroupId"] not in x["VpcConfig"]["SecurityGroupIds"]
    ]
    assert (way_in["FromPort"], way_in["ToPort"]) == (443, 443)
    assert {"reader.handler", "launcher.handler"} <= set(outside)


def test_every_store_queue_and_log_is_under_our_own_rotating_key_and_outlives_the_stack(stacks):
    keys = stacks.all("KMS::Key")
    assert all(key["EnableKeyRotation"] for key in keys.values())
    for kind in (
        "DynamoDB::Table",
        "S3::Bucket",
        "SQS::Queue",
        "Logs::LogGroup",
        "OpenSearchService::Domain",
        "Events::Archive",
    ):
        assert stacks.all(kind)
        for id, resource in stacks.all(kind).items():
            assert any(stacks.name(key) in json.dumps(resource) for key in keys), id
            # A log group with a fixed name would block the next deployment.
            policy = "Delete" if "LogGroupName" in resource else "RetainExceptOnCreate"
            assert stacks.assembly.resources[id]["DeletionPolicy"] == policy, id
    assert {stacks.assembly.resources[id]["DeletionPolicy"] for id in keys} == {"RetainExceptOnCreate"}
    tables = stacks.all("DynamoDB::Table").values()
    assert all(x["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] for x in tables)


def test_a_dead_letter_queue_with_an_alarm_stands_behind_every_queue_rule_and_schedule(stacks):
    queues = {stacks.arn(id): queue for id, queue in stacks.all("SQS::Queue").items()}
    alarmed = {
        alarm["Dimensions"][0]["Value"].partition(".")[0]
        for alarm in stacks.all("CloudWatch::Alarm").values()
        if alarm["MetricName"] == "ApproximateNumberOfMessagesVisible" and alarm["AlarmActions"]
    }
    behind = {x["RedrivePolicy"]["deadLetterTargetArn"] for x in queues.values() if "RedrivePolicy" in x}
    behind |= {x["DeadLetterConfig"]["Arn"] for rule in stacks.all("Events::Rule").values() for x in rule["Targets"]}
    behind |= {bus["DeadLetterConfig"]["Arn"] for bus in stacks.all("Events::EventBus").values()}
    assert behind == {arn for arn, queue in queues.items() if "RedrivePolicy" not in queue}
    assert {arn.rpartition(":")[2] for arn in behind} == alarmed


def test_each_queue_outwaits_its_function_and_takes_partial_failures(stacks):
    queues = {stacks.arn(id): queue for id, queue in stacks.all("SQS::Queue").items()}
    timeouts = {x["FunctionName"]: x["Timeout"] for x in stacks.all("Lambda::Function").values()}
    for source in stacks.all("Lambda::EventSourceMapping").values():
        queue, window = queues[source["EventSourceArn"]], source.get("MaximumBatchingWindowInSeconds", 0)
        assert queue["VisibilityTimeout"] >= 6 * timeouts[source["FunctionName"]] + window
        assert (
            queue["MessageRetentionPeriod"]
            < queues[queue["RedrivePolicy"]["deadLetterTargetArn"]]["MessageRetentionPeriod"]
        )
        assert source["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


def test_our_rules_may_reach_their_queues_and_no_service_is_trusted_blindly(stacks):
    policies = [x["PolicyDocument"] for x in stacks.all("SQS::QueuePolicy").values()]
    policies += [x["KeyPolicy"] for x in stacks.all("KMS::Key").values()]
    granted = [x for policy in policies for x in policy["Statement"] if "Service" in x["Principal"]]
    assert all("Condition" in statement for statement in granted)
    for id, rule in stacks.all("Events::Rule").items():
        its_own = [x for x in granted if x["Condition"] == {"ArnEquals": {"aws:SourceArn": stacks.arn(id)}}]
        [target] = rule["Targets"]
        assert allows(its_own, "sqs:SendMessage", target["Arn"])
        assert allows(its_own, "sqs:SendMessage", target["DeadLetterConfig"]["Arn"])


def test_each_function_has_its_own_role_with_named_actions(stacks):
    roles = [function["Role"] for function in stacks.all("Lambda::Function").values()]
    assert len(set(roles)) == len(roles)
    for role in stacks.all("IAM::Role").values():
        assert "ManagedPolicyArns" not in role
        for statement in (x for policy in role.get("Policies", ()) for x in policy["PolicyDocument"]["Statement"]):
            actions = listed(statement["Action"])
            assert not [action for action in actions if "*" in action]
            if "*" in listed(statement["Resource"]):
                unnamed = r"ec2:(Describe\w+|\w+(Interface|Permission|Addresses))|ecr:GetAuth\w+|glue:GetSecurity\w+"
                unnamed += "|logs:DescribeLogGroups"
                assert all(re.fullmatch(unnamed, action) for action in actions)


def test_no_function_that_takes_outside_input_can_change_the_model_or_run_a_command(dev):
    [models] = (dev.arn(id) for id in dev.all("S3::Bucket") if "Models" in id)
    work = f"arn:aws:s3:::{dev.outputs['WorkBucket']}"
    for role in ("Scorer", "Learner", "Reader", "Loader", "Web", "Unpacker", "Importer"):
        assert not allows(statements(dev, role), "s3:PutObject", f"{models}/log/1/000000.parquet")
        assert not allows(statements(dev, role), "s3:PutObject", f"{models}/shelf/all-bundle-1")
        assert not allows(statements(dev, role), "s3:PutObject", f"{work}/{names.COMMANDS}1")
        assert not allows(statements(dev, role), "s3:PutObject", f"{work}/{names.JOBS}1")
    assert allows(statements(dev, "Writer"), "s3:PutObject", f"{models}/shelf/all-bundle-1")
    assert "dynamodb" not in json.dumps(statements(dev, "Reader"))


def test_the_trail_records_every_table_and_each_bucket_of_claims(stacks):
    [trail] = stacks.all("CloudTrail::Trail").values()
    recorded = {arn.rstrip("/") for each in trail["EventSelectors"][0]["DataResources"] for arn in each["Values"]}
    stores = [*stacks.all("DynamoDB::Table"), *(id for id in stacks.all("S3::Bucket") if "Trail" not in id)]
    assert recorded >= set(map(stacks.arn, stores))


def test_settings_fit_in_lambdas_four_kilobytes(stacks):
    for function in stacks.all("Lambda::Function").values():
        settings = function["Environment"]["Variables"]
        assert len(json.dumps(settings)) < 3500  # real names are somewhat longer
        assert len(function["Layers"]) <= 5


def test_each_alarm_has_its_entry_in_the_runbook_and_each_entry_an_alarm(stacks):
    entries = set(re.findall(r"^### (.+)$", (wheels.ROOT / "docs/operations/runbook.md").read_text(), re.M))
    assert {x["AlarmDescription"].partition("#")[2] for x in stacks.all("CloudWatch::Alarm").values()} == entries


def test_each_kind_of_alert_has_an_alarm(dev):
    code = "".join(
        path.read_text()
        for part in ("monitoring", "service")
        for path in (wheels.ROOT / "layers/precedent" / part).rglob("*.py")
    )
    kinds = re.findall(r'\(Alert, .*tag="(\w+)"', code) + re.findall(r'keep_spells\(stores, [^,]+, "(\w+)"', code)
    watched = {x["MetricName"] for x in dev.all("CloudWatch::Alarm").values() if x["MetricName"].startswith("Alerts.")}
    assert watched == {f"Alerts.{kind}" for kind in kinds}


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"size": "huge"}, "size"),
        ({"name": "Has Capitals"}, "lower-case"),
        ({"vpc_id": "vpc-1", "subnet_ids": "subnet-1"}, "2 subnet_ids"),
        ({"primary_endpoint": "create"}, "endpoint_home"),
    ],
)
def test_a_bad_setting_is_named(context, cause):
    with pytest.raises(SystemExit, match=cause):
        read_config(context.get)


def test_missing_wheels_say_how_to_get_them(monkeypatch, tmp_path):
    monkeypatch.setattr(wheels, "WHEELS", tmp_path)
    with pytest.raises(SystemExit, match="make wheels"):
        wheels.wheels_for(["numpy"])
