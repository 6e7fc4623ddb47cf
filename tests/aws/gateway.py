"""moto has no API Gateway in front of Lambda, so this plays its part, by the routes in the template."""

import json
import time


def person(*groups):
    return {"token_use": "id", "cognito:username": "office", "cognito:groups": f"[{' '.join(groups)}]"}


def machine(*scopes):
    return {"token_use": "access", "client_id": "c1", "scope": " ".join(scopes)}


class Gateway:
    def __init__(self, stack):
        self.stack = stack
        self.routes = {
            x["RouteKey"]: x["AuthorizationType"] for x in stack.template.all("ApiGatewayV2::Route").values()
        }

    def event(self, method, address, claims=None, body=None, cookies=(), **headers):
        """`claims` are those of a good token that is sent with the request."""
        path, _, query = address.partition("?")
        route = "ANY /v1/{proxy+}" if path.startswith("/v1/") else f"ANY {path}"
        context = {"http": {"method": method, "path": path, "sourceIp": "192.0.2.1"}}
        if self.routes.get(route, self.routes["$default"]) == "JWT":
            if claims is None:
                return None
            context["authorizer"] = {"jwt": {"claims": {"exp": str(int(time.time()) + 600)} | claims}}
        headers |= {"host": "api.test", "x-forwarded-proto": "https"} | (
            {"authorization": "Bearer x"} if claims else {}
        )
        event = {"version": "2.0", "rawPath": path, "rawQueryString": query, "cookies": list(cookies)}
        event |= {"headers": {name.replace("_", "-"): value for name, value in headers.items()}}
        return event | {"requestContext": context, "body": json.dumps(body) if body else ""}

    def ask(self, *request, **headers):
        event = self.event(*request, **headers)
        return self.stack.invoke("web", event) if event else {"statusCode": 401}

    def json(self, *request):
        return json.loads(self.ask(*request)["body"])
