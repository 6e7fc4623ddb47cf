"""Run app.py as the CDK command does, once for each context, and read its templates."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from infra.wheels import ROOT, WHEELS
from tests.aws.mocked import FAKE_ACCOUNT

_FOLDER = tempfile.TemporaryDirectory(prefix="precedent-synth-")


def needs_wheels():
    if not WHEELS.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the wheels that `make wheels` fetches")


@cache
def synthesize(**context):
    needs_wheels()
    context = context or {"machines": {"billing": {"orgs": ["ORG001"]}}}
    out = Path(tempfile.mkdtemp(dir=_FOLDER.name))
    context |= json.loads((ROOT / "cdk.json").read_text())["context"] | {"aws:cdk:disable-asset-staging": True}
    environment = os.environ | FAKE_ACCOUNT | {"CDK_OUTDIR": str(out), "CDK_CONTEXT_JSON": json.dumps(context)}
    done = subprocess.run([sys.executable, "app.py"], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    return Assembly(out)


def everything_brought(home):
    """The other choice for each setting."""
    brought = {
        "vpc_id": "vpc-0a1b2c3d",
        "subnet_ids": "subnet-0000000a,subnet-0000000b,subnet-0000000c",
        "subnet_zone": "us-east-1c",
        "bus_name": "claims",
        "bedrock_model": "us.amazon.nova-lite-v1:0",
    }
    endpoints = {"primary_endpoint": "Their-Model", "embedding_endpoint": "create", "endpoint_home": str(home)}
    return synthesize(size="prod", alarm_email="ops@example.com", **brought, **endpoints)


def glue_job(stacks, task):
    """The job, its role's statements and its security groups."""
    [job] = (x for x in stacks.all("Glue::Job").values() if x["Name"].endswith(task))
    [role] = (x for id, x in stacks.all("IAM::Role").items() if stacks.arn(id) == job["Role"])
    connections = {stacks.name(id): x["ConnectionInput"] for id, x in stacks.all("Glue::Connection").items()}
    [where] = (connections[name]["PhysicalConnectionRequirements"] for name in job["Connections"]["Connections"])
    return job, role["Policies"][0]["PolicyDocument"]["Statement"], where["SecurityGroupIdList"]


class Assembly:
    """Both stacks as one. Their logical ids do not clash."""

    def __init__(self, folder):
        self.folder, self.resources, self.outputs, self.exports, self.assets = folder, {}, {}, {}, {}
        for path in folder.glob("*.template.json"):
            template = json.loads(path.read_text())
            self.resources |= template["Resources"]
            for name, output in template["Outputs"].items():
                if "Export" in output:
                    self.exports[output["Export"]["Name"]] = output["Value"]
                else:
                    self.outputs[name] = output["Value"]
        for path in folder.glob("*.assets.json"):
            files = json.loads(path.read_text())["files"]
            self.assets |= {digest: Path(file["source"]["path"]) for digest, file in files.items()}

    def resolved(self, account="111111111111"):
        return Resolved(self, account)

    def asset(self, key):
        return self.assets[Path(key).stem]


class Resolved:
    """The templates with names and ARNs filled in, as they would be in one account."""

    region = FAKE_ACCOUNT["AWS_REGION"]

    def __init__(self, assembly, account):
        self.assembly, self.account = assembly, account
        self.outputs = self.value(assembly.outputs)

    def all(self, kind):
        """The properties of each resource of a type, by logical id."""
        found = self.assembly.resources.items()
        return {id: self.value(each.get("Properties", {})) for id, each in found if each["Type"] == f"AWS::{kind}"}

    def name(self, id):
        own = self.assembly.resources[id].get("Properties", {})
        return self.value(own.get("FunctionName") or own.get("Name") or f"{id[:50].lower()}-{self.account}")

    def arn(self, id):
        kind, name = self.assembly.resources[id]["Type"].removeprefix("AWS::"), self.name(id)
        if kind == "S3::Bucket":
            return f"arn:aws:s3:::{name}"
        if kind == "IAM::Role":
            return f"arn:aws:iam::{self.account}:role/{name}"
        kinds = {"DynamoDB::Table": "table/", "Events::EventBus": "event-bus/", "Lambda::Function": "function:"}
        kinds |= {"Logs::LogGroup": "log-group:"}
        return f"arn:aws:{kind.split(':')[0].lower()}:{self.region}:{self.account}:{kinds.get(kind, '')}{name}"

    def value(self, node):
        if isinstance(node, list):
            return [self.value(each) for each in node]
        match node:
            case {"Ref": id}:
                return self._ref(id)
            case {"Fn::GetAtt": [id, attribute]}:
                return self.arn(id) if attribute == "Arn" else f"{self.name(id)}.{attribute}"
            case {"Fn::ImportValue": name}:
                return self.value(self.assembly.exports[name])
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.value(parts))
            case {"Fn::Sub": text}:
                for name in ("AWS::AccountId", "AWS::Region", "AWS::Partition"):
                    text = text.replace(f"${{{name}}}", self._ref(name))
                return text
            case dict():
                return {key: self.value(each) for key, each in node.items()}
        return node

    def _ref(self, id):
        if id.startswith("AWS::"):
            stack = f"arn:aws:cloudformation:{self.region}:{self.account}:stack/precedent/1"
            known = {"AccountId": self.account, "Region": self.region, "Partition": "aws", "StackId": stack}
            return (known | {"URLSuffix": "amazonaws.com"})[id.removeprefix("AWS::")]
        if self.assembly.resources[id]["Type"] == "AWS::SQS::Queue":
            return f"https://sqs.{self.region}.amazonaws.com/{self.account}/{self.name(id)}"
        return self.name(id)
