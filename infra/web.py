"""The API and the pages: an HTTP API, the function behind it, and the two that take in uploaded files."""

import json

from aws_cdk import Aws, CfnOutput
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_s3 as s3
from aws_cdk.aws_apigatewayv2_authorizers import HttpUserPoolAuthorizer
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from infra.access import DELETE, READ, WRITE, Access
from infra.function_stack import LONGEST, MODEL_DISK, FunctionStack
from infra.identity import Identity
from precedent.cloud import names
from precedent.stores.aws import layout

RATE = 1_000  # requests a second, from all callers together
# API Gateway waits 30. An instance that is still loading a large model by then finishes, and serves the next request.
_SECONDS = 120
# The route's pattern, and never the address, which may hold a claim's number.
_LOGGED = ("requestId", "requestTime", "identity.sourceIp", "httpMethod", "routeKey", "status", "responseLatency")


class Web(Construct):
    def __init__(self, stack: FunctionStack) -> None:
        super().__init__(stack, "Web")
        api = gateway.HttpApi(self, "Api", api_name=stack.config.name, create_default_stage=False)
        identity = Identity(self, stack.config, f"{api.api_endpoint}/sign-in")
        serving = _scoring(stack).inbox(WRITE, names.UPLOADS, names.TICKETS).briefs(stack.config)
        serving.whole_log().work(WRITE, names.SETUP)  # to try a new rule on the history, and to ask for training
        serving.settings[names.SIGN_IN_ORIGIN] = identity.origin
        serving.settings[names.SIGN_IN_CLIENT] = identity.people.user_pool_client_id
        web = stack.function("web", serving, ("model", "web", "parquet"), _SECONDS, 2048, MODEL_DISK[stack.config.size])
        app = HttpLambdaIntegration("App", web.function)
        tokens = HttpUserPoolAuthorizer("Tokens", identity.pool, user_pool_clients=identity.clients)
        for path in ("/v1/{proxy+}", "/openapi.json", "/session"):
            api.add_routes(path=path, integration=app, authorizer=tokens)
        gateway.HttpRoute(self, "Pages", http_api=api, route_key=gateway.HttpRouteKey.DEFAULT, integration=app)
        gateway.CfnStage(
            self,
            "Stage",
            api_id=api.api_id,
            stage_name="$default",
            auto_deploy=True,
            default_route_settings=gateway.CfnStage.RouteSettingsProperty(
                throttling_rate_limit=RATE, throttling_burst_limit=2 * RATE
            ),
            access_log_settings=gateway.CfnStage.AccessLogSettingsProperty(
                destination_arn=stack.data.keys.log_group(self, "Requests").log_group_arn,
                format=json.dumps({name: f"$context.{name}" for name in _LOGGED}),
            ),
        )
        CfnOutput(self, "UrlOutput", key="Url", value=api.api_endpoint)

        inbox = stack.data.storage.inbox
        # It is the signature that admits a file. Naming this one API would make the two stacks depend on each other.
        pages = f"https://*.execute-api.{Aws.REGION}.{Aws.URL_SUFFIX}"
        inbox.add_cors_rule(allowed_methods=[s3.HttpMethods.PUT], allowed_origins=[pages], allowed_headers=["*"])
        reading = Access(stack.data).inbox(READ + DELETE, names.UPLOADS, names.TICKETS)
        reading.inbox(WRITE, names.UNPACKED, names.STEPS)
        stack.lane("unpacker", reading, ("files",), LONGEST, batch=1).on_object(inbox, names.UPLOADS)
        importing = _scoring(stack).inbox(READ + DELETE, names.UNPACKED, names.STEPS).inbox(WRITE, names.STEPS)
        importing.inbox(READ + DELETE, names.UPLOADS, names.TICKETS).work(WRITE, names.SETUP)
        stack.lane("importer", importing, ("model",), LONGEST, batch=1).on_object(inbox, names.STEPS)


def _scoring(stack: FunctionStack) -> Access:
    return stack.access().intake().tables(layout.DECISIONS, layout.DOCUMENTS, write=True).index()
