"""Which permission each call needs, and whether a policy gives it. moto checks none of this."""

from fnmatch import fnmatchcase

_S3_ACTIONS = {
    "HeadObject": "GetObject",
    "ListObjectsV2": "ListBucket",
    "ListObjectVersions": "ListBucketVersions",
    **dict.fromkeys(("CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"), "PutObject"),
}


def listed(value):
    return value if isinstance(value, list) else [value]


def allows(statements, action, resource):
    return any(
        each["Effect"] == "Allow"
        and action in listed(each["Action"])
        and any(fnmatchcase(resource, pattern) for pattern in listed(each["Resource"]))
        for each in statements
    )


def for_item(statements, params):
    """Less those that are limited to other partitions than that of the item being put."""
    partition = params.get("Item", {}).get("pk", {}).get("S")
    limits = (
        x.get("Condition", {}).get("ForAllValues:StringEquals", {}).get("dynamodb:LeadingKeys") for x in statements
    )
    return [each for each, keys in zip(statements, limits) if keys is None or partition in keys]


def needed(service, operation, params, where):
    """Pairs of an action and an ARN. `where` is the region and the account."""

    def table(name):
        return f"arn:aws:dynamodb:{where}:table/{name}"

    match service, operation:
        case "dynamodb", "TransactWriteItems":
            parts = [part for each in params["TransactItems"] for part in each.items()]
            return {
                (f"dynamodb:{verb}{'Item' * (verb != 'ConditionCheck')}", table(x["TableName"])) for verb, x in parts
            }
        case "dynamodb", _:
            index = f"/index/{params['IndexName']}" if "IndexName" in params else ""
            return {
                (f"dynamodb:{operation}", table(x) + index) for x in params.get("RequestItems") or [params["TableName"]]
            }
        case "s3", _:
            action = _S3_ACTIONS.get(operation, operation) + "Version" * ("VersionId" in params)
            return {
                (f"s3:{action}", f"arn:aws:s3:::{params['Bucket']}" + (f"/{params['Key']}" if "Key" in params else ""))
            }
        case "sqs", _:
            return {(f"sqs:{operation}", f"arn:aws:sqs:{where}:{params['QueueUrl'].rpartition('/')[2]}")}
        case "events", _:
            return {
                ("events:PutEvents", f"arn:aws:events:{where}:event-bus/{x['EventBusName']}") for x in params["Entries"]
            }
        case "glue", _:
            return {(f"glue:{operation}", f"arn:aws:glue:{where}:job/{params['JobName']}")}
        case "sagemaker-runtime", _:
            return {
                ("sagemaker:InvokeEndpoint", f"arn:aws:sagemaker:{where}:endpoint/{params['EndpointName'].lower()}")
            }
        case "logs", _:
            return {(f"logs:{operation}", f"arn:aws:logs:{where}:log-group:{params.get('logGroupName', '')}")}
        case "lambda", "Invoke":
            return {("lambda:InvokeFunction", f"arn:aws:lambda:{where}:function:{params['FunctionName']}")}
        case "cloudformation", _:
            return {(f"cloudformation:{operation}", f"arn:aws:cloudformation:{where}:stack/{params['StackName']}/1")}
        case "sts", "GetCallerIdentity":
            return set()
    raise AssertionError(f"Which permission does {service} {operation} need?")
