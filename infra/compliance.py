"""cdk-nag's AwsSolutions and HIPAA packs, and every exception to them. Any other finding stops the synth."""

import re

from aws_cdk import Acknowledgment, App, Validations
from cdk_nag import AwsSolutionsChecks, HIPAASecurityChecks

_TRAIL = "CloudTrail records each access to claims, under our key. Server access logs cannot go under one."
_SLOW = "A slow log quotes queries and documents, which are health records."
_POLLED = "It is never invoked asynchronously: its queue has a dead-letter queue, or its caller waits."

# A pattern for the construct's path, one for the finding, and the reason.
EXCEPTIONS = (
    (r"/Storage/", r"AwsSolutions-S1|HIPAA.Security-S3BucketLoggingEnabled", _TRAIL),
    (
        r"/Storage/",
        r"HIPAA.Security-S3BucketReplicationEnabled",
        "Models are rebuilt from the log, and the inbox and work buckets hold copies. A replica would keep forgotten "
        "patients. Where the trail is copied to is the account's choice.",
    ),
    (
        r"/Storage/",
        r"HIPAA.Security-DynamoDBInBackupPlan",
        "Point-in-time recovery covers 35 days. Longer-lived backups would keep forgotten patients.",
    ),
    (r"/Search/Domain", r"AwsSolutions-OS3", "A VPC domain takes no IP conditions. Its security group does this."),
    (r"/Search/Domain", r"AwsSolutions-OS9\[LogExport::(SEARCH|INDEX)_SLOW_LOGS\]", _SLOW),
    (r"/BusDeadLetters/", r"AwsSolutions-SQS3", "It is the bus's dead-letter queue."),
    (
        r"/Network/Vpc/",
        r"HIPAA.Security-VPCDefaultSecurityGroupClosed",
        "Nothing is placed in the default group, and CloudFormation can close it only by deploying a function.",
    ),
    (
        r"/Web/Pages/",
        r"AwsSolutions-APIG4",
        "A browser sends no token with a page. The app checks a session, which only a verified token can open.",
    ),
    (r"Function/", r"AwsSolutions-L1", "The functions share wheels with the endpoint, and so its image's Python."),
    (r"Function/", r"HIPAA.Security-LambdaDLQ", _POLLED),
    (
        r"Function/",
        r"HIPAA.Security-LambdaConcurrency",
        "Each queue limits its function's concurrency, and only operators may call the admin function. Reserving "
        "concurrency fails in a new account, and throttling would turn good messages into dead letters.",
    ),
    (r"Role/", r"HIPAA.Security-IAMNoInlinePolicy", "Each role has one use, and its policy should end with it."),
    (
        r"Role/|/Sender/|/Operator/",
        r"AwsSolutions-IAM5\[Resource::.*Storage\w+/([a-z/]+/|history-size)\*\]",
        "The objects under one prefix of one bucket.",
    ),
    (r"Role/", r"AwsSolutions-IAM5\[Resource::.*:domain/[\w-]+/\*\]", "Each model has a new index in this domain."),
    (
        r"/Endpoint/Role/",
        r"AwsSolutions-IAM5\[Resource::.*:log-group:/aws/sagemaker/[\w/-]+:\*\]",
        "Each instance has a new log stream.",
    ),
    (
        r"/Glue/\w+/Role/",
        r"AwsSolutions-IAM5\[Resource::.*(:network-interface|:log-group:/aws-glue/[\w-]+)/\*\]",
        "Glue makes and names a job's network interfaces and log groups.",
    ),
    (r"WatcherFunction/Role/", r"AwsSolutions-IAM5\[Resource::.*:log-group:/aws-glue/[\w-]+/\*\]", "Glue names them."),
    (
        r"Role/",
        r"AwsSolutions-IAM5\[Resource::.*:bedrock:\*::foundation-model/[\w.:-]+\]",
        "One model, in whichever region its inference profile chooses, and only through that profile.",
    ),
    (
        r"Role/",
        r"AwsSolutions-IAM5\[Resource::\*\]",
        "To join the VPC, sign in to ECR, list log groups and read Glue's security configuration, where no resource "
        "can be named. A test lists these actions.",
    ),
)


def check(app: App) -> None:
    constructs = {each.node.path: each for each in app.node.find_all()}
    for pack in (AwsSolutionsChecks(app), HIPAASecurityChecks(app)):
        # Findings are named after generated ids, so they are found first, and then matched.
        for finding in pack.validate_scope(app).violations:
            for path in (resource.construct_path or "" for resource in finding.violating_resources):
                for where, what, reason in EXCEPTIONS:
                    if re.search(where, path) and re.fullmatch(what, finding.rule_name):
                        Validations.of(constructs[path]).acknowledge(
                            Acknowledgment(id=finding.rule_name, reason=reason)
                        )
        Validations.of(app).add_plugins(pack)
