"""Signatures, and requests that no SDK would write."""

import datetime
import json
import random
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

import botocore.auth
import pytest
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from sqs_support import (
    ENDPOINT,
    MIB,
    REGION,
    client_of,
    entries,
    json_headers,
    plain_request,
    refused,
    sign,
    signed_request,
    string,
)


def code_of(answer):
    status, headers, body = answer
    if headers.get_content_type() == "text/xml":
        return status, ElementTree.fromstring(body).findtext("{*}Error/{*}Code")
    assert ("__type" in json.loads(body)) == (status != 200)
    return status, headers.get("x-amzn-query-error", "").partition(";")[0] or None


def test_a_wrong_secret_and_an_unknown_key_are_told_apart():
    with refused("SignatureDoesNotMatch", 403):
        client_of(secret="other").list_queues()
    with refused("InvalidClientTokenId", 403, saying="sqs-key add"):
        client_of(key="AKIAIOSFODNN7EXAMPLE").list_queues()


def test_an_unsigned_request_is_refused():
    assert code_of(plain_request("GET", "/?Action=ListQueues", b"", {})) == (
        403,
        "MissingAuthenticationToken",
    )


def test_the_signature_covers_body_path_query_and_action():
    headers = sign("POST", "/", b"{}", json_headers("ListQueues"))
    assert code_of(plain_request("POST", "/", b"{}", headers)) == (200, None)
    for changed in (
        ("/", b"{ }", headers),
        ("/other", b"{}", headers),
        ("/?a=b", b"{}", headers),
        ("/", b"{}", headers | json_headers("PurgeQueue")),
    ):
        assert code_of(plain_request("POST", *changed)) == (403, "SignatureDoesNotMatch")


def test_the_action_must_be_signed():
    headers = sign("POST", "/", b"{}", {}) | json_headers("ListQueues")
    assert code_of(plain_request("POST", "/", b"{}", headers)) == (400, "IncompleteSignature")


def test_a_signature_for_another_service_is_refused():
    headers = sign("POST", "/", b"{}", json_headers("ListQueues"), service="sns")
    assert code_of(plain_request("POST", "/", b"{}", headers)) == (403, "SignatureDoesNotMatch")


def set_clock(monkeypatch, minutes):
    then = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(minutes=minutes)
    clock = SimpleNamespace(datetime=SimpleNamespace(utcnow=lambda: then))
    monkeypatch.setattr(botocore.auth, "datetime", clock)
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: then, raising=False)


@pytest.mark.parametrize("minutes, status", [(-16, 403), (-14, 200), (14, 200), (16, 403)])
def test_clocks_may_differ_by_fifteen_minutes(monkeypatch, minutes, status):
    set_clock(monkeypatch, minutes)
    assert signed_request("POST", "/", b"{}", json_headers("ListQueues"))[0] == status


@pytest.mark.parametrize("lifetime, status", [(60, 403), (7200, 200)])
def test_a_presigned_url_works_until_it_expires(monkeypatch, lifetime, status):
    set_clock(monkeypatch, -60)
    request = AWSRequest("GET", f"{ENDPOINT}/?Action=ListQueues")
    botocore.auth.SigV4QueryAuth(Credentials("guest", "guest"), "sqs", REGION, lifetime).add_auth(request)
    assert plain_request("GET", f"/?{urlsplit(request.url).query}", b"", {})[0] == status


def test_a_client_presigns_a_url():
    url = client_of().generate_presigned_url("list_queues", {"QueueNamePrefix": "a b+ü"}, 60, "GET")
    assert plain_request("GET", f"/?{urlsplit(url).query}", b"", {})[0] == 200


def test_a_session_token_is_signed_and_otherwise_ignored():
    assert client_of(aws_session_token="a  token").list_queues()["ResponseMetadata"]["HTTPStatusCode"] == 200


@pytest.mark.parametrize(
    "action, body, code",
    [
        ("Publish", b"{}", "InvalidAction"),
        ("ListQueues", b'{"a": }', "MalformedInput"),
        ("ListQueues", b"[]", "MalformedInput"),
        ("ListQueues", b'{"a":' + b"[" * 100000, "MalformedInput"),
        ("ListQueues", b'{"a":[' + b"1," * 100000 + b"1]}", "InvalidParameterValue"),
        ("ListQueues", b'{"MaxResults": {"a": 1}}', "InvalidParameterValue"),
        ("SendMessage", b'{"MessageBody": "x"}', "MissingParameter"),
    ],
    ids=["action", "syntax", "no object", "deep", "long", "type", "no queue"],
)
def test_bad_json_is_refused(action, body, code):
    assert code_of(signed_request("POST", "/", body, json_headers(action))) == (400, code)


@pytest.mark.parametrize(
    "form, code",
    [
        (b"", "MissingAction"),
        (b"Action=%3C%00%FF", "InvalidAction"),
        (b"Action=ListQueues&a=%", "MalformedQueryString"),
        (b"Action=ListQueues&" + b"a." * 100000 + b"=", "MalformedQueryString"),
        (b"Action=ListQueues&" + b"a=&" * MIB, "MalformedQueryString"),
    ],
    ids=["empty", "action", "escape", "deep", "long"],
)
def test_a_bad_form_is_refused(form, code):
    assert code_of(signed_request("POST", "/", form, {})) == (400, code)


def test_damaged_requests_get_well_formed_answers(queue):
    chance = random.Random(1)
    batch = entries("ab", MessageAttributes={"k": string("1.5", "Number")}, DelaySeconds=0)
    text = json.dumps({"QueueUrl": queue.url, "Entries": batch}).encode()
    entry = {"Id": "a", "MessageBody": "é", "MessageAttribute.1.Name": "k"}
    entry |= {"MessageAttribute.1.Value.DataType": "Binary", "MessageAttribute.1.Value.BinaryValue": "AA=="}
    fields = {f"SendMessageBatchRequestEntry.1.{name}": value for name, value in entry.items()}
    form = urlencode({"Action": "SendMessageBatch", "QueueUrl": queue.url, **fields}).encode()
    statuses = set()
    for original, headers in [(text, json_headers("SendMessageBatch")), (form, {})] * 100:
        at = chance.randrange(len(original))
        patch = bytes(chance.choices(b'"\\{}[],:.&=%u01\xff\0', k=chance.randint(0, 2)))
        damaged = original[:at] + patch + original[at + chance.randint(0, 8) :]
        statuses.add(code_of(signed_request("POST", "/", damaged, headers))[0])
    assert statuses == {200, 400}
