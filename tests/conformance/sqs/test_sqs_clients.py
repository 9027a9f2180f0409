"""AWS's SDK for JavaScript, which `make deps` installs, and its command line."""

import json
import os
import subprocess

from server import ROOT
from sqs_support import ENDPOINT, REGION, unique

# Nothing of a developer's own account or proxy gets through.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "AWS_ACCESS_KEY_ID": "guest",
    "AWS_SECRET_ACCESS_KEY": "guest",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def run(*command):
    return subprocess.run(command, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_sdk_for_javascript_can_use_every_action():
    assert (ROOT / "tests/clients/node_modules").exists(), "run make deps"
    assert run("node", ROOT / "tests/clients/sqs.js", ENDPOINT) == "deleted 6 queues\n"


def test_the_command_line_sends_and_receives():
    def aws(*arguments):
        return json.loads(run("aws", "--endpoint-url", ENDPOINT, "sqs", *arguments) or "{}")

    queue = ["--queue-url", aws("create-queue", "--queue-name", unique())["QueueUrl"]]
    aws("send-message", *queue, "--message-body", "resize 17.png")
    assert aws("receive-message", *queue)["Messages"][0]["Body"] == "resize 17.png"
