"""The Glue jobs: the nightly scoring of open claims, and all other work over the history. Each has its own role."""

from pathlib import Path

from aws_cdk import Acknowledgment, Aws, FileAssetPackaging, Fn, Stack, Validations
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_glue as glue
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from infra import programs
from infra.access import READ, Access
from infra.config import Config
from infra.data_stack import DataStack
from precedent.cloud import names
from precedent.cloud.job_sizes import WORKERS

VERSION = "5.1"  # Python 3.11 and Spark 3.5.6, as in wheels.py and the `spark` extra
SCRIPT = Path(__file__).with_name("spark") / "job.py"
_INTERFACES = [
    *("ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces"),
    *("ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeRouteTables"),
    *("ec2:DescribeVpcAttribute", "ec2:DescribeVpcEndpoints"),
]


def _arn(service: str, resource: str) -> str:
    return f"arn:{Aws.PARTITION}:{service}:{Aws.REGION}:{Aws.ACCOUNT_ID}:{resource}"


class Glue(Construct):
    def __init__(self, scope: Construct, config: Config, data: DataStack) -> None:
        super().__init__(scope, "Glue")
        self._config, self._data = config, data
        self.names: list[str] = []
        self._connection, self._security = self._network(), self._encryption()
        code, wheels = programs.job_code(), programs.glue_wheels()
        self._script = assets.Asset(self, "Script", path=str(SCRIPT))
        self._code = assets.Asset(self, "Code", path=str(code), asset_hash=code.name)
        # Glue knows a zip of wheels by the end of its name, which CDK's own construct would drop.
        self._wheels = Stack.of(self).synthesizer.add_file_asset(
            source_hash=f"{wheels.parent.name}.gluewheels", file_name=str(wheels), packaging=FileAssetPackaging.FILE
        )

    def job(self, task: str, access: Access, *, workers: int, hours: int, at_once: int = 1, schedule: str = "") -> str:
        """Gives its ARN."""
        scope, name = Construct(self, task.title()), f"{self._config.name}-{task}"
        self.names.append(name)
        region = {"AWS_REGION": Aws.REGION, "AWS_DEFAULT_REGION": Aws.REGION}
        settings = access.settings | region | {names.STACK: self._config.name, names.GLUE_TASK: task}
        arguments = settings | {
            "additional-python-modules": self._wheels.s3_object_url,
            "python-modules-installer-option": "--no-index",
            "extra-py-files": self._code.s3_object_url,
            "custom-logGroup-prefix": names.glue_logs(self._config.name, task) + "runs",
            "enable-spark-ui": "false",
            "job-bookmark-option": "job-bookmark-disable",
        }
        job = glue.CfnJob(
            scope,
            "Job",
            name=name,
            role=self._role(scope, name, access).role_arn,
            command=glue.CfnJob.JobCommandProperty(
                name="glueetl", python_version="3", script_location=self._script.s3_object_url
            ),
            glue_version=VERSION,
            worker_type=WORKERS[0].name,
            number_of_workers=workers,
            timeout=60 * hours,
            max_retries=0,  # Spark tries each task again, and a command is not always safe to repeat
            execution_property=glue.CfnJob.ExecutionPropertyProperty(max_concurrent_runs=at_once),
            connections=glue.CfnJob.ConnectionsListProperty(connections=[self._connection.ref]),
            security_configuration=self._security.ref,
            non_overridable_arguments={f"--{key}": value for key, value in arguments.items()},
        )
        if schedule:
            start = glue.CfnTrigger.ActionProperty(job_name=job.ref)
            glue.CfnTrigger(
                scope, "Schedule", type="SCHEDULED", schedule=schedule, start_on_creation=True, actions=[start]
            )
        return _arn("glue", f"job/{name}")

    def _network(self) -> glue.CfnConnection:
        network = self._data.network
        group = ec2.SecurityGroup(
            self,
            "Executors",
            vpc=network.vpc,
            description="The driver and executors of Spark",
            allow_all_outbound=False,
        )
        group.connections.allow_internally(ec2.Port.all_tcp(), "Glue asks for every port")
        where = glue.CfnConnection.PhysicalConnectionRequirementsProperty(
            subnet_id=network.subnet_ids[0],
            availability_zone=self._config.subnet_zone or Fn.select(0, Fn.get_azs()),
            security_group_id_list=[each.security_group_id for each in (group, *network.groups(searches=True))],
        )
        connection = glue.CfnConnection.ConnectionInputProperty(
            connection_type="NETWORK", physical_connection_requirements=where
        )
        made = glue.CfnConnection(self, "Connection", catalog_id=Aws.ACCOUNT_ID, connection_input=connection)
        fixed_zone = Acknowledgment(id="CloudFormation-Validate::W3010", reason="It is that of a brought subnet.")
        Validations.of(made).acknowledge(fixed_zone)
        return made

    def _encryption(self) -> glue.CfnSecurityConfiguration:
        kinds, data, logs = glue.CfnSecurityConfiguration, self._data.keys.data.key_arn, self._data.keys.logs.key_arn
        encryption = kinds.EncryptionConfigurationProperty(
            cloud_watch_encryption=kinds.CloudWatchEncryptionProperty(
                cloud_watch_encryption_mode="SSE-KMS", kms_key_arn=logs
            ),
            job_bookmarks_encryption=kinds.JobBookmarksEncryptionProperty(
                job_bookmarks_encryption_mode="CSE-KMS", kms_key_arn=data
            ),
            s3_encryptions=[kinds.S3EncryptionProperty(s3_encryption_mode="SSE-KMS", kms_key_arn=data)],
        )
        return kinds(self, "Security", name=self._config.name, encryption_configuration=encryption)

    def _role(self, scope: Construct, name: str, access: Access) -> iam.Role:
        """With what Glue itself needs to start a job in the VPC."""
        keys = (self._script.s3_object_key, self._code.s3_object_key, self._wheels.object_key)
        access.allow(READ, *map(self._code.bucket.arn_for_objects, keys))
        access.allow([*_INTERFACES, "glue:GetSecurityConfiguration"], "*")
        its_tag = {"ForAllValues:StringEquals": {"aws:TagKeys": ["aws-glue-service-resource"]}}
        access.allow(["ec2:CreateTags", "ec2:DeleteTags"], _arn("ec2", "network-interface/*"), when=dict(its_tag))
        connection = _arn("glue", f"connection/{self._connection.ref}")
        access.allow(["glue:GetConnection", "glue:GetConnections"], _arn("glue", "catalog"), connection)
        logging = ["logs:CreateLogGroup", "logs:AssociateKmsKey", "logs:CreateLogStream", "logs:PutLogEvents"]
        access.logging(logging, _arn("logs", f"log-group:/aws-glue/{name}/*"))
        access.allow(["kms:DescribeKey"], self._data.keys.logs.key_arn)
        principal = iam.ServicePrincipal("glue.amazonaws.com")
        return iam.Role(scope, "Role", assumed_by=principal, inline_policies={"access": access.document()})
