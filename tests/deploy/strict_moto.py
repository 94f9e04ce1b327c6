"""moto's server, brought closer to AWS where a deploy needs it. As a program, it prints its port and serves."""

import json
import logging
import sys
from urllib.parse import unquote

from moto.apigateway.models import APIGatewayBackend
from moto.iam.access_control import IAMPolicy
from moto.s3.models import FakeBucket
from moto.s3.responses import S3Response
from moto.secretsmanager.responses import SecretsManagerResponse
from moto.server import ThreadedMotoServer
from moto.sns.responses import SNSResponse


def around(owner, name):
    def patch(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))

    return patch


def as_openapi(document):
    """moto reads only OpenAPI 3. Paths and methods, which are all that it keeps, are the same in Swagger 2."""
    return {"openapi": "3.0.1", "info": {**document["info"], "description": ""}, "paths": document["paths"]}


@around(APIGatewayBackend, "import_rest_api")
def import_swagger(original, self, api_doc, fail_on_warnings):
    return original(self, as_openapi(api_doc), False)


@around(APIGatewayBackend, "put_rest_api")
def put_swagger(original, self, function_id, api_doc, fail_on_warnings, **options):
    return original(self, function_id, as_openapi(api_doc), False, **options)


@around(S3Response, "_notification_config_from_body")
def take_capitalised_filters(original, self):
    self.body = self.body.replace(b"<Name>Prefix</Name>", b"<Name>prefix</Name>")
    return original(self)


@around(FakeBucket, "create_from_cloudformation_json")
def keep_versions(original, name, resource, *arguments, **options):
    bucket = original(name, resource, *arguments, **options)
    bucket.versioning_status = resource["Properties"]["VersioningConfiguration"]["Status"]
    return bucket


@around(IAMPolicy, "__init__")
def take_a_stack_s_policies(original, self, policy):
    original(self, json.dumps(policy) if isinstance(policy, dict) and "Statement" in policy else policy)


@around(S3Response, "_key_response_put")
def check_the_source_of_a_copy(original, self, query, key_name):
    if source := self.headers.get("x-amz-copy-source"):
        path, _, version = source.partition("?versionId=")
        self.data["Action"] = "GetObjectVersion" if version else "GetObject"
        self._authenticate_and_authorize_s3_action(*unquote(path).lstrip("/").split("/", 1))
        if self.headers.get("x-amz-object-annotation-directive") != "EXCLUDE":
            self.data["Action"] = "GetObjectAnnotation"
            self._authenticate_and_authorize_s3_action(*unquote(path).lstrip("/").split("/", 1))
    return original(self, query, key_name)


def secret_arn(self):
    name = self._get_param("SecretId") or self._get_param("Name")
    return f"arn:aws:secretsmanager:{self.region}:{self.current_account}:secret:{name}-AbCdEf"


if __name__ == "__main__":
    # Without these, moto judges every secret and topic as "*".
    SecretsManagerResponse._determine_resource = secret_arn
    SNSResponse._determine_resource = lambda self: self.querystring.get("TopicArn", ["*"])[0]
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    logging.getLogger("moto").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    print(server.get_host_and_port()[1], flush=True)
    sys.stdin.read()
