"""A SageMaker endpoint that serves the model of a local home. It is cut off from every network."""

from pathlib import Path

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3_assets as assets
from aws_cdk import aws_sagemaker as sagemaker
from constructs import Construct

from infra import programs
from infra.access import READ, Access
from infra.config import CREATE, ENDPOINT_INSTANCE, Config
from infra.data_stack import DataStack
from precedent.stores.aws import layout

_IMAGE = "pytorch-inference:2.6.0-cpu-py312-ubuntu22.04-sagemaker"


def endpoint_names(config: Config) -> dict[str, str]:
    """By the variable that names each, for those that are set."""
    given = {layout.PRIMARY_ENDPOINT: config.primary_endpoint, layout.EMBEDDING_ENDPOINT: config.embedding_endpoint}
    return {variable: _own(config) if name == CREATE else name for variable, name in given.items() if name}


class Endpoint(Construct):
    def __init__(self, scope: Construct, config: Config, data: DataStack) -> None:
        super().__init__(scope, "Endpoint")
        archive = programs.endpoint_model(Path(config.endpoint_home).expanduser())
        asset = assets.Asset(self, "Archive", path=str(archive), asset_hash=archive.parent.name)
        logs = data.keys.log_group(self, "Logs", f"/aws/sagemaker/Endpoints/{_own(config)}")
        role = _role(self, config, data, asset)
        model = sagemaker.CfnModel(
            self,
            "Model",
            execution_role_arn=role.role_arn,
            enable_network_isolation=True,
            primary_container=sagemaker.CfnModel.ContainerDefinitionProperty(
                image=f"{config.image_account}.dkr.ecr.{Aws.REGION}.{Aws.URL_SUFFIX}/{_IMAGE}",
                model_data_url=asset.s3_object_url,
                environment={"SAGEMAKER_PROGRAM": "inference.py", "SAGEMAKER_SUBMIT_DIRECTORY": "/opt/ml/model/code"},
            ),
        )
        variant = sagemaker.CfnEndpointConfig.ProductionVariantProperty(
            variant_name="AllTraffic",
            model_name=model.attr_model_name,
            instance_type=ENDPOINT_INSTANCE,
            initial_instance_count=config.scale.endpoints,
        )
        hosting = sagemaker.CfnEndpointConfig(
            self, "Hosting", production_variants=[variant], kms_key_id=data.keys.data.key_arn
        )
        sagemaker.CfnEndpoint(
            self, "Endpoint", endpoint_name=_own(config), endpoint_config_name=hosting.attr_endpoint_config_name
        ).node.add_dependency(logs)


def _role(scope: Construct, config: Config, data: DataStack, archive: assets.Asset) -> iam.Role:
    """What SageMaker itself needs to start the container."""
    access, key = Access(data), data.keys.data.key_arn
    repository = f"arn:{Aws.PARTITION}:ecr:{Aws.REGION}:{config.image_account}:repository/{_IMAGE.split(':')[0]}"
    access.allow(["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:BatchCheckLayerAvailability"], repository)
    access.allow(["ecr:GetAuthorizationToken"], "*")
    logs = f"arn:{Aws.PARTITION}:logs:{Aws.REGION}:{Aws.ACCOUNT_ID}:log-group:/aws/sagemaker/Endpoints/{_own(config)}:*"
    access.logging(
        ["logs:CreateLogGroup", "logs:CreateLogStream", "logs:DescribeLogStreams", "logs:PutLogEvents"], logs
    )
    access.allow(READ, archive.bucket.arn_for_objects(archive.s3_object_key))
    access.allow(["s3:ListBucket"], archive.bucket.bucket_arn)
    access.allow(["kms:CreateGrant"], key, when={"Bool": {"kms:GrantIsForAWSResource": "true"}})
    access.allow(["kms:DescribeKey"], key)
    principal = iam.ServicePrincipal("sagemaker.amazonaws.com")
    return iam.Role(scope, "Role", assumed_by=principal, inline_policies={"access": access.document()})


def _own(config: Config) -> str:
    return f"{config.name}-model"
