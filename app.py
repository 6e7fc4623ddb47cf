"""The CDK app: `cdk deploy --all`. See docs/operations/deploy.md."""

from aws_cdk import App

from infra import compliance
from infra.config import read_config
from infra.data_stack import DataStack
from infra.service_stack import ServiceStack

app = App()
config = read_config(app.node.try_get_context)
ServiceStack(app, config, DataStack(app, config))
compliance.check(app)
app.synth()
