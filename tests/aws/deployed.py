"""The synthesized stacks, stood up in moto. It plays the parts of Lambda, Glue and IAM.

Queues, tables, buckets, rules, handlers and their settings all come from the templates. Each call that a handler, a job
or the command makes is checked against its own policy, with the key and the network path that it needs.
"""

import io
import json
import os
import pickle
import runpy
import secrets
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from unittest.mock import patch

import boto3
from botocore.client import BaseClient
from botocore.validate import validate_parameters
from moto.sqs.models import sqs_backends

from precedent.batch import glue
from precedent.cli.main import run
from precedent.cloud import connections, deployment, names
from precedent.reference.built_in import built_in_file
from precedent.service import stores as opening
from precedent.service.executor import InProcess
from precedent.stores.aws import layout
from precedent.stores.aws.domain import Domain
from tests.aws.lambda_limits import NoSharedMemory
from tests.aws.policies import allows, for_item, listed, needed
from tests.infra.synthesis import glue_job

_OPEN_STORES = opening.open_stores


@dataclass
class Principal:
    name: str
    statements: list
    environment: dict
    groups: list | None = None  # None outside the VPC
    stores: object = None  # a warm process keeps them


@dataclass
class Function(Principal):
    handler: object = None
    source: dict = field(default_factory=dict)
    queue: str = ""
    has_diagnoses: bool = False  # the built-in ICD-10-CM is in its layers, and not only on this machine


class InPlaceOfSpark(InProcess):
    """With stores of its own, and only what can be pickled. tests/spark runs the jobs on the real one."""

    def map(self, work, pieces):
        return super().map(*pickle.loads(pickle.dumps((work, list(pieces)))))


class Deployed:
    def __init__(self, assembly, search_url):
        self.template = template = assembly.resolved(str(10**11 + secrets.randbelow(10**11)))
        self.outputs, self.calls, self.jobs, self.refused = template.outputs, [], [], []
        self.fault = lambda service, operation, params: None  # may raise, or give the answer in moto's place
        self.overrides = {
            layout.SEARCH_URL: search_url,
            layout.INDEX_PREFIX: template.account,
            layout.SEARCH_WAIT: "30",
        }
        self._acting, self._where = None, f"{template.region}:{template.account}"
        self._roles = {
            template.arn(id): [x for policy in role.get("Policies", ()) for x in policy["PolicyDocument"]["Statement"]]
            for id, role in template.all("IAM::Role").items()
        }
        self._keys = self._keys_by_arn()
        self._reachable = {x["ServiceName"].split(".", 3)[3] for x in template.all("EC2::VPCEndpoint").values()}
        [self._searchers] = (
            f"{template.name(id)}.GroupId" for id in template.all("EC2::SecurityGroup") if "Searchers" in id
        )
        self.functions = dict(map(self._function, template.all("Lambda::Function").items()))
        self.operator, self.sender = (
            Principal(name, policy["PolicyDocument"]["Statement"], {})
            for name in ("Operator", "Sender")
            for id, policy in template.all("IAM::ManagedPolicy").items()
            if id.startswith(name)
        )
        self.aws = {name: boto3.client(name) for name in ("sqs", "s3", "events", "dynamodb")}
        with self.as_tester():
            self._create()

    def send(self, detail_type, details):
        """As the claims system would. Gives the events' ids."""
        envelope = {"Source": "claims", "DetailType": detail_type, "EventBusName": self.outputs["Bus"]}
        with self.acting_as(self.sender):
            answers = [self.aws["events"].put_events(Entries=[envelope | {"Detail": json.dumps(x)}]) for x in details]
        return [answer["Entries"][0]["EventId"] for answer in answers]

    def drop(self, key, body, **metadata):
        with self.acting_as(self.sender):
            self.aws["s3"].put_object(Bucket=self.outputs["InboxBucket"], Key=key, Body=body, Metadata=metadata)

    def report(self, key):
        with self.acting_as(self.sender):
            return self.aws["s3"].get_object(Bucket=self.outputs["InboxBucket"], Key=f"reports/{key}")["Body"].read()

    def tick(self, name):
        """Fire a function's schedule."""
        rules = self.template.all("Events::Rule").values()
        queue = self.functions[name].source["EventSourceArn"]
        assert any("ScheduleExpression" in rule and rule["Targets"][0]["Arn"] == queue for rule in rules)
        self.enqueue(name, {"source": "aws.events", "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "detail": {}})
        self.settle()

    def enqueue(self, name, event):
        with self.as_tester():
            body = event if isinstance(event, str) else json.dumps(event)
            self.aws["sqs"].send_message(QueueUrl=self.functions[name].queue, MessageBody=body)

    def command(self, *args):
        """From an operator's machine. Gives the exit status."""

        def waiting():
            for _ in range(5):
                yield
                self.settle()
            raise AssertionError("The command would wait for ever.")

        with self.acting_as(self.operator), patch.object(deployment, "polls", waiting):
            return run([*map(str, args), "--stack", "precedent"])

    def settle(self):
        """Run functions and jobs until nothing is left to do. What is to be retried stays hidden until `retry`."""
        while sum(self.deliver(name) for name, each in self.functions.items() if each.queue) or self.jobs:
            while self.jobs:
                self.run_job(names.ON_REQUEST, self.jobs.pop(0)["Arguments"])

    def run_job(self, task, arguments=None, *, on_spark=False):
        """On Spark, only the driver's calls are checked against the role."""
        job, statements, groups = glue_job(self.template, task)
        script = str(self.template.assembly.asset(job["Command"]["ScriptLocation"]))
        given = {"--JOB_RUN_ID": f"jr_{secrets.token_hex(8)}", **(arguments or {}), **job["NonOverridableArguments"]}
        given |= {f"--{name}": value for name, value in self.overrides.items()}
        executor = glue.glue_executor if on_spark else lambda: InPlaceOfSpark(_OPEN_STORES())
        with (
            self.acting_as(Principal("job", statements, {}, groups)),
            patch.object(sys, "argv", [script, *(word for pair in given.items() for word in pair)]),
            patch.object(glue, "glue_executor", executor),
        ):
            runpy.run_path(script, run_name="__main__")

    def deliver(self, name):
        """One batch, as Lambda would. False if there was none."""
        function = self.functions[name]
        if not (messages := self.receive(function.queue, function.source["BatchSize"])):
            return False
        answer = self.invoke(name, as_batch(messages))
        failed = {each["itemIdentifier"] for each in answer["batchItemFailures"]}
        self._hidden += [(function.queue, x["ReceiptHandle"]) for x in messages if x["MessageId"] in failed]
        self._delete(function.queue, [x for x in messages if x["MessageId"] not in failed])
        return True

    def invoke(self, name, event):
        with self.acting_as(self.functions[name]):
            return json.loads(json.dumps(self.functions[name].handler(event, None)))

    def retry(self):
        """Skip the pause before the next attempt. Gives how many messages were waiting for one."""
        hidden, delayed, self._hidden, self._delayed = self._hidden, self._delayed, [], []
        with self.as_tester():
            for message in delayed:
                self.aws["sqs"].send_message(**message | {"DelaySeconds": 0})
            for url, receipt in hidden:
                self.aws["sqs"].change_message_visibility(QueueUrl=url, ReceiptHandle=receipt, VisibilityTimeout=0)
        self.settle()
        return len(hidden + delayed)

    def heard(self):
        """The events that Precedent has sent since the last call."""
        messages = self.receive(self._listener, 10**6)
        self._delete(self._listener, messages)
        return [json.loads(message["Body"]) for message in messages]

    def receive(self, url, most):
        found, queues = [], sqs_backends[self.template.account][self.template.region].queues
        if not queues[url.rpartition("/")[2]].messages:  # most are empty, and asking costs far more
            return found
        with self.as_tester():
            while len(found) < most and (
                more := self.aws["sqs"]
                .receive_message(
                    QueueUrl=url,
                    MaxNumberOfMessages=min(10, most - len(found)),
                    MessageSystemAttributeNames=["All"],
                    MessageAttributeNames=["All"],
                )
                .get("Messages")
            ):
                found += more
        return found

    def keys(self, prefix=""):
        with self.as_tester():
            listing = self.aws["s3"].list_objects_v2(Bucket=self.outputs["WorkBucket"], Prefix=prefix)
        return [each["Key"] for each in listing.get("Contents", ())]

    @contextmanager
    def as_tester(self):
        """In this account, with no policy."""
        with patch.dict(os.environ, MOTO_ACCOUNT_ID=self.template.account), patch.object(self, "_acting", None):
            yield

    @contextmanager
    def stores(self):
        with self.as_tester(), patch.dict(os.environ, self.functions["admin"].environment | self.overrides):
            yield _OPEN_STORES()

    @contextmanager
    def acting_as(self, principal):
        def kept():
            principal.stores = principal.stores or _OPEN_STORES()
            return principal.stores

        environment = {name: value for name, value in os.environ.items() if not name.startswith("PRECEDENT_")}
        environment |= principal.environment | (self.overrides if layout.SEARCH_URL in principal.environment else {})
        deployed, call, ask = self, BaseClient._make_api_call, Domain.ask
        with ExitStack() as stack:
            stack.enter_context(
                patch.dict(os.environ, environment | {"MOTO_ACCOUNT_ID": self.template.account}, clear=True)
            )
            if not hasattr(call, "checks"):

                def checked(client, operation, params):
                    return deployed._call(partial(call, client, operation), client, operation, params)

                def asked(domain, method, path, *others, **options):
                    return deployed._search(partial(ask, domain, method, path, *others, **options), method, path)

                checked.checks = True
                stack.enter_context(patch.object(BaseClient, "_make_api_call", checked))
                stack.enter_context(patch.object(Domain, "ask", asked))
            stack.enter_context(patch.object(self, "_acting", principal))
            if isinstance(principal, Function):
                stack.enter_context(patch("_multiprocessing.SemLock", NoSharedMemory))
            built_in = built_in_file if getattr(principal, "has_diagnoses", False) else lambda: None
            stack.enter_context(patch("precedent.service.reference.built_in_file", built_in))
            if principal.name not in ("admin", "job", "Operator"):  # there, each command opens its own
                stack.enter_context(patch.object(opening, "open_stores", kept))
            connections.stores.cache_clear()
            yield
        connections.stores.cache_clear()
        assert not self.refused, self.refused

    def _call(self, moto, client, operation, params):
        if not (who := self._acting):
            return moto(params)
        service = client.meta.service_model.service_name
        self.calls.append((who.name, operation))
        if who.groups is not None and self._reachable:
            endpoint = service.replace("sagemaker-", "sagemaker.")
            self._require(endpoint in self._reachable, f"the VPC has no endpoint for {service}")
        for action, arn in needed(service, operation, params, self._where):
            self._require(allows(for_item(who.statements, params), action, arn), f"{who.name} may not {action} {arn}")
            if key := self._keys.get(
                arn if service == "events" else "/".join(arn.split("/")[: 1 + (service == "dynamodb")])
            ):
                via = f"{service}.{self.template.region}.amazonaws.com"
                usable = [
                    x
                    for x in who.statements
                    if via in listed(x.get("Condition", {}).get("StringEquals", {}).get("kms:ViaService"))
                ]
                self._require(allows(usable, "kms:Decrypt", key), f"{who.name} may not use the key of {arn}")
        if (answer := self.fault(service, operation, params)) is not None:
            return answer
        if params.get("DelaySeconds"):
            return self._delay(params)
        if operation == "DescribeStacks":
            return {"Stacks": [{"Outputs": [{"OutputKey": k, "OutputValue": v} for k, v in self.outputs.items()]}]}
        if operation == "Invoke":
            return {"Payload": io.StringIO(json.dumps(self.invoke("admin", json.loads(params["Payload"]))))}
        if operation == "StartJobRun":
            validate_parameters(params, client.meta.service_model.operation_model(operation).input_shape)
            self.jobs.append(params)
            return {"JobRunId": "jr_1"}
        return moto(params)

    def _delay(self, message):
        self._delayed.append(message)
        return {}

    def _search(self, ask, method, path):
        if who := self._acting:
            self.calls.append((who.name, path.partition("?")[0].rpartition("/")[2]))
            [domain] = self.template.all("OpenSearchService::Domain").values()
            arn = f"arn:aws:es:{self._where}:domain/{domain['DomainName']}{path.partition('?')[0]}"
            self._require(self._searchers in (who.groups or ()), f"{who.name} cannot reach the domain")
            self._require(
                allows(who.statements, f"es:ESHttp{method.title()}", arn), f"{who.name} may not {method} {path}"
            )
        return ask()

    def _require(self, holds, refusal):
        """Kept as well as raised, since a handler catches what it meets."""
        if not holds:
            self.refused.append(refusal)
            raise AssertionError(refusal)

    def _keys_by_arn(self):
        key_in = {
            "DynamoDB::Table": lambda x: x["SSESpecification"]["KMSMasterKeyId"],
            "S3::Bucket": lambda x: x["BucketEncryption"]["ServerSideEncryptionConfiguration"][0][
                "ServerSideEncryptionByDefault"
            ]["KMSMasterKeyID"],
            "SQS::Queue": lambda x: x["KmsMasterKeyId"],
            "Events::EventBus": lambda x: x["KmsKeyIdentifier"],
        }
        return {
            self.template.arn(id): key(x) for kind, key in key_in.items() for id, x in self.template.all(kind).items()
        }

    def _function(self, found):
        id, about = found
        name, _, entry = about["Handler"].partition(".")
        handler = runpy.run_path(str(self.template.assembly.asset(about["Code"]["S3Key"]) / f"{name}.py"))[entry]
        groups = about["VpcConfig"]["SecurityGroupIds"]
        function = Function(
            name, self._roles[about["Role"]], about["Environment"]["Variables"], groups, handler=handler
        )
        function.has_diagnoses = any(layer.startswith("diagnoses") for layer in about["Layers"])
        for source in self.template.all("Lambda::EventSourceMapping").values():
            if source["FunctionName"] == self.template.name(id):
                [queue] = (
                    x for x in self.template.all("SQS::Queue") if self.template.arn(x) == source["EventSourceArn"]
                )
                function.source, function.queue = source, self.template.value({"Ref": queue})
        return name, function

    def _delete(self, url, messages):
        with self.as_tester():
            for message in messages:
                self.aws["sqs"].delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

    def _create(self):
        self._hidden, self._delayed = [], []
        self._listener = create(self.template, self.aws)


def as_batch(messages):
    fields = {"messageId": "MessageId", "receiptHandle": "ReceiptHandle", "body": "Body", "attributes": "Attributes"}
    records = [{ours: message[theirs] for ours, theirs in fields.items()} for message in messages]
    for record, message in zip(records, messages):
        attributes = message.get("MessageAttributes", {}).items()
        record["messageAttributes"] = {name: {"stringValue": value["StringValue"]} for name, value in attributes}
    return {"Records": records}


def create(template, aws):
    """Gives the URL of a queue that hears all that Precedent sends."""
    for id, table in template.all("DynamoDB::Table").items():
        shape = ("KeySchema", "AttributeDefinitions", "BillingMode", "GlobalSecondaryIndexes")
        aws["dynamodb"].create_table(TableName=template.name(id), **{x: table[x] for x in shape if x in table})
    for id, bucket in template.all("S3::Bucket").items():
        where = {"Bucket": template.name(id)}
        aws["s3"].create_bucket(**where)
        aws["s3"].put_bucket_versioning(**where, VersioningConfiguration=bucket["VersioningConfiguration"])
        if bucket.get("NotificationConfiguration") == {"EventBridgeConfiguration": {"EventBridgeEnabled": True}}:
            aws["s3"].put_bucket_notification_configuration(
                **where, NotificationConfiguration={"EventBridgeConfiguration": {}}
            )
    for id, queue in sorted(template.all("SQS::Queue").items(), key=lambda pair: "RedrivePolicy" in pair[1]):
        settings = {x: json.dumps(queue[x]) for x in ("VisibilityTimeout", "RedrivePolicy") if x in queue}
        aws["sqs"].create_queue(QueueName=template.name(id), Attributes=settings)
    listener, bus = aws["sqs"].create_queue(QueueName="listener")["QueueUrl"], template.outputs["Bus"]
    aws["events"].create_event_bus(Name=bus)
    heard = [{"Id": "listener", "Arn": f"arn:aws:sqs:{template.region}:{template.account}:listener"}]
    listening = {"listener": {"EventBusName": bus, "EventPattern": {"source": [names.SOURCE]}, "Targets": heard}}
    for id, rule in (template.all("Events::Rule") | listening).items():
        if "EventPattern" in rule:
            on = {"EventBusName": rule.get("EventBusName", "default")}
            aws["events"].put_rule(Name=id, EventPattern=json.dumps(rule["EventPattern"]), **on)
            aws["events"].put_targets(Rule=id, Targets=rule["Targets"], **on)
    return listener
