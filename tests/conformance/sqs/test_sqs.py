"""Amazon SQS, standard and FIFO, as a user of boto3 sees it.

Reference: moto 5.1.22 in server mode. Where moto disagrees with AWS, the test follows AWS, is marked
from_docs and names its source: "API reference" is AWS's documentation as shipped in botocore's service model,
and "recorded" is a reply of the real service kept in LocalStack's test suite.

AWS is allowed to lag. These checks expect what a single server can give: exact counts, changes that apply at
once, and receives that return as many messages as are available and asked for.
"""

import hashlib
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

from sqs_support import (
    MIB,
    NO_QUEUE,
    PREFIX,
    attributes_md5,
    bodies,
    entries,
    eventually,
    long_polls,
    md5,
    outcome,
    raw_json,
    raw_query,
    redrive,
    refused,
    string,
    takes,
    unique,
)

pytestmark = pytest.mark.timeout(30)

XMLNS = "{http://queue.amazonaws.com/doc/2012-11-05/}"


# Queues


def test_created_queue_is_found_by_name_and_listed(sqs, queue):
    assert queue.url.endswith("/" + queue.name)
    assert sqs.get_queue_url(QueueName=queue.name)["QueueUrl"] == queue.url
    assert queue.url in sqs.list_queues()["QueueUrls"]


def test_arn_holds_region_account_and_name(queue):
    account = urlsplit(queue.url).path.split("/")[-2]
    assert queue.arn == f"arn:aws:sqs:us-east-1:{account}:{queue.name}"


def test_creating_again_with_equal_attributes_keeps_the_queue(make_queue):
    queue = make_queue(VisibilityTimeout=7)
    queue.send("kept")
    assert make_queue(queue.name, VisibilityTimeout=7).url == queue.url
    assert queue.one()["Body"] == "kept"


def test_creating_again_with_other_attributes_is_refused(make_queue):
    queue = make_queue(VisibilityTimeout=7)
    with refused("QueueAlreadyExists"):
        make_queue(queue.name, VisibilityTimeout=8)


def test_names_are_case_sensitive_and_may_have_80_characters(make_queue):
    name = (unique() + "-_").ljust(80, "x")
    lower, upper = make_queue(name), make_queue(name.upper())
    lower.send("lower")
    assert (lower.counts(), upper.counts()) == ((1, 0, 0), (0, 0, 0))


@pytest.mark.parametrize("tail", [" space", "/slash", "x" * 64], ids=["space", "slash", "81-long"])
def test_invalid_queue_name_is_refused(make_queue, tail):
    with refused("InvalidParameterValue"):
        make_queue(unique() + tail)


def test_deleted_queue_is_neither_found_nor_listed(sqs, queue):
    queue.delete_queue()
    assert sqs.list_queues(QueueNamePrefix=queue.name).get("QueueUrls", []) == []
    with refused(NO_QUEUE):
        sqs.get_queue_url(QueueName=queue.name)


@pytest.mark.parametrize("action", ["send_message", "receive_message", "get_queue_attributes", "purge_queue"])
def test_action_on_missing_queue_raises_the_modelled_exception(sqs, queue, action):
    fields = {"MessageBody": "x"} if action == "send_message" else {}
    with pytest.raises(sqs.exceptions.QueueDoesNotExist):
        getattr(sqs, action)(QueueUrl=queue.url + "-missing", **fields)


def test_listing_filters_by_prefix(sqs, make_queue):
    prefix = unique()
    wanted = [make_queue(prefix + tail).url for tail in ("-a", "-b")]
    make_queue("x" + prefix)
    assert sorted(sqs.list_queues(QueueNamePrefix=prefix)["QueueUrls"]) == wanted


@pytest.mark.from_docs
def test_listing_is_paged(sqs, make_queue):
    """API reference, ListQueues: MaxResults and NextToken. moto ignores both."""
    prefix = unique()
    wanted = [make_queue(f"{prefix}-{n}").url for n in range(5)]
    pages = sqs.get_paginator("list_queues").paginate(
        QueueNamePrefix=prefix, PaginationConfig={"PageSize": 2}
    )
    pages = [page["QueueUrls"] for page in pages]
    assert [len(page) for page in pages] == [2, 2, 1]
    assert sorted(sum(pages, [])) == wanted


# Attributes, tags and permissions


def test_default_attributes(queue):
    attributes = queue.attributes()
    assert (
        attributes.items()
        >= {
            "DelaySeconds": "0",
            "MaximumMessageSize": str(MIB),
            "MessageRetentionPeriod": "345600",
            "ReceiveMessageWaitTimeSeconds": "0",
            "VisibilityTimeout": "30",
        }.items()
    )
    assert not {"FifoQueue", "RedrivePolicy", "Policy"} & set(attributes)


@pytest.mark.from_docs
def test_queue_timestamps_are_whole_seconds(queue):
    """API reference, GetQueueAttributes: epoch seconds. moto adds a fraction."""
    attributes = queue.attributes()
    for name in ("CreatedTimestamp", "LastModifiedTimestamp"):
        assert abs(int(attributes[name]) - time.time()) < 60


def test_only_requested_queue_attributes_are_returned(queue):
    assert queue.attributes("VisibilityTimeout", "DelaySeconds") == {
        "VisibilityTimeout": "30",
        "DelaySeconds": "0",
    }


def test_setting_attributes_leaves_the_others_alone(make_queue):
    queue = make_queue(MessageRetentionPeriod=1209600, DelaySeconds=1)
    queue.configure(VisibilityTimeout=43200, DelaySeconds=900)
    wanted = {"MessageRetentionPeriod": "1209600", "VisibilityTimeout": "43200", "DelaySeconds": "900"}
    assert queue.attributes(*wanted) == wanted


def test_reading_an_unknown_attribute_is_refused(queue):
    with refused("InvalidAttributeName"):
        queue.attributes("Colour")


@pytest.mark.from_docs
def test_setting_an_unknown_attribute_is_refused(queue):
    """API reference, SetQueueAttributes: InvalidAttributeName. moto accepts any name."""
    with refused("InvalidAttributeName"):
        queue.configure(Colour="red")


@pytest.mark.from_docs
@pytest.mark.parametrize(
    "name, value",
    [
        ("DelaySeconds", 901),
        ("VisibilityTimeout", 43201),
        ("MessageRetentionPeriod", 59),
        ("ReceiveMessageWaitTimeSeconds", 21),
        ("MaximumMessageSize", 1023),
        ("MaximumMessageSize", MIB + 1),
    ],
)
def test_attribute_out_of_range_is_refused(queue, name, value):
    """API reference, SetQueueAttributes: the ranges and InvalidAttributeValue. moto accepts any value."""
    with refused("InvalidAttributeValue"):
        queue.configure(**{name: value})


def test_counts_tell_visible_in_flight_and_delayed_apart(queue):
    queue.send_message_batch(Entries=entries("abcde"))
    queue.send("later", DelaySeconds=60)
    queue.take(2)
    eventually(lambda: queue.counts() == (3, 2, 1))


def test_tags_are_added_overwritten_and_removed(make_queue):
    queue = make_queue(tags={"team": "a", "Team": "b", "gone": "c"})
    queue.tag_queue(Tags={"team": "z", "new": "x y"})
    queue.untag_queue(TagKeys=["gone", "never-set"])
    assert queue.list_queue_tags()["Tags"] == {"team": "z", "Team": "b", "new": "x y"}


def test_permissions_are_kept_in_the_policy_attribute(queue):
    for label in ("first", "second"):
        queue.add_permission(Label=label, AWSAccountIds=["111122223333"], Actions=["SendMessage"])
    queue.remove_permission(Label="first")
    [statement] = json.loads(queue.attributes("Policy")["Policy"])["Statement"]
    assert (statement["Sid"], statement["Effect"], statement["Resource"]) == ("second", "Allow", queue.arn)


# Send, receive, delete


def test_message_arrives_with_its_id_and_digest(queue):
    sent = queue.send("hello")
    message = queue.one()
    assert (message["Body"], message["MessageId"]) == ("hello", str(uuid.UUID(sent["MessageId"])))
    assert sent["MD5OfMessageBody"] == message["MD5OfBody"] == md5("hello")
    assert "MD5OfMessageAttributes" not in {*sent, *message}


@pytest.mark.parametrize(
    "body",
    ["żółć 日本語 🐟", "<a b='c'>&\"</a>", "a+b=c&d%20e\\n", "one\ntwo\tthree"],
    ids=["unicode", "markup", "url-syntax", "whitespace"],
)
def test_body_is_unchanged(queue, body):
    assert queue.send(body)["MD5OfMessageBody"] == md5(body)
    message = queue.one()
    assert (message["Body"], message["MD5OfBody"]) == (body, md5(body))


def test_empty_queue_answers_at_once(queue):
    with takes(0, 0.9):
        assert queue.receive() == []


def test_receive_returns_one_message_unless_asked_for_more(queue):
    queue.send_message_batch(Entries=entries("abcdefgh"))
    assert len(queue.receive_message()["Messages"]) == 1
    assert len(queue.receive(3)) == 3


def test_deleted_message_is_gone_and_deleting_again_succeeds(queue):
    queue.send("x")
    message = queue.one()
    queue.delete(message)
    queue.delete(message)
    assert queue.counts() == (0, 0, 0)


def test_standard_queue_keeps_equal_bodies(queue):
    assert queue.send("same")["MessageId"] != queue.send("same")["MessageId"]
    assert bodies(queue.drain()) == ["same", "same"]


def test_competing_consumers_share_the_messages(queue):
    texts = [f"m{n:02}" for n in range(30)]
    for start in range(0, 30, 10):
        queue.send_message_batch(Entries=entries(texts[start : start + 10]))
    with ThreadPoolExecutor(3) as pool:
        shares = list(pool.map(lambda _: queue.drain(), range(3)))
    assert sorted(bodies(sum(shares, []))) == texts


def test_body_of_one_mebibyte_is_the_largest(queue):
    queue.send("x" * MIB)
    assert queue.one()["Body"] == "x" * MIB
    with refused("InvalidParameterValue"):
        queue.send("x" * (MIB + 1))


def test_maximum_message_size_is_enforced(make_queue):
    queue = make_queue(MaximumMessageSize=1024)
    queue.send("x" * 1024)
    with refused("InvalidParameterValue"):
        queue.send("x" * 1025)


@pytest.mark.from_docs
def test_empty_body_is_refused(queue):
    """Recorded: MissingParameter. moto accepts an empty body."""
    with refused("MissingParameter"):
        queue.send("")


@pytest.mark.from_docs
def test_control_character_in_body_is_refused(queue):
    """API reference, SendMessage: only the characters of XML 1.0. moto accepts any."""
    with refused("InvalidMessageContents"):
        queue.send("a\x01b")


@pytest.mark.parametrize(
    "name, value", [("MaxNumberOfMessages", 0), ("MaxNumberOfMessages", 11), ("WaitTimeSeconds", 21)]
)
def test_receive_parameter_out_of_range_is_refused(queue, name, value):
    with refused("InvalidParameterValue"):
        queue.receive_message(**{name: value})


def test_made_up_receipt_handle_is_refused(queue):
    with refused("ReceiptHandleIsInvalid"):
        queue.delete({"ReceiptHandle": "made-up"})


# Message attributes


def test_attributes_of_every_type_arrive_with_their_digest(queue):
    attributes = {
        "text": string("zażółć <&>"),
        "count": string("42", "Number"),
        "blob": {"DataType": "Binary", "BinaryValue": bytes(range(256))},
    }
    sent = queue.send("x", MessageAttributes=attributes)
    message = queue.one()
    assert message["MessageAttributes"] == attributes
    assert sent["MD5OfMessageAttributes"] == message["MD5OfMessageAttributes"] == attributes_md5(attributes)


def test_attribute_digest_equals_one_that_aws_computed(queue):
    sent = queue.send("x", MessageAttributes={"Foo": string("Bar")})
    assert sent["MD5OfMessageAttributes"] == "ae7155c6026991b6d54b11589678bf9c"


def test_attributes_are_returned_only_on_request(queue):
    queue.send("x", MessageAttributes={"a": string("1")})
    [message] = queue.receive_message()["Messages"]
    assert not message.get("MessageAttributes") and not message.get("Attributes")


def test_attributes_are_selected_by_name_and_the_digest_covers_the_selection(queue):
    queue.send("x", MessageAttributes={"a": string("1"), "b": string("2")})
    message = queue.one(MessageAttributeNames=["b", "absent"])
    assert message["MessageAttributes"] == {"b": string("2")}
    assert message["MD5OfMessageAttributes"] == attributes_md5({"b": string("2")})


@pytest.mark.from_docs
def test_attributes_are_selected_by_prefix(queue):
    """API reference, ReceiveMessage: MessageAttributeNames takes a prefix. moto matches whole names only."""
    queue.send("x", MessageAttributes={"bar.a": string("1"), "bar.b": string("2"), "foo": string("3")})
    assert set(queue.one(MessageAttributeNames=["bar.*"])["MessageAttributes"]) == {"bar.a", "bar.b"}


def test_attribute_of_unknown_type_is_refused(queue):
    with refused("InvalidParameterValue"):
        queue.send("x", MessageAttributes={"a": string("1", "Float")})


@pytest.mark.from_docs
@pytest.mark.parametrize("name", ["AWS.mine", "amazon.mine", ".dot", "dot."])
def test_reserved_or_malformed_attribute_name_is_refused(queue, name):
    """API reference, ReceiveMessage: the rules for attribute names. moto does not apply them."""
    with refused("InvalidParameterValue"):
        queue.send("x", MessageAttributes={name: string("1")})


def test_system_attributes_describe_the_delivery(queue):
    queue.send("x")
    attributes = queue.one()["Attributes"]
    assert attributes["ApproximateReceiveCount"] == "1" and attributes["SenderId"]
    sent, received = int(attributes["SentTimestamp"]), int(attributes["ApproximateFirstReceiveTimestamp"])
    assert sent <= received and abs(sent - time.time() * 1000) < 60_000


def test_system_attributes_are_selected_by_name(queue):
    queue.send("x")
    assert queue.one(AttributeNames=["ApproximateReceiveCount"])["Attributes"] == {
        "ApproximateReceiveCount": "1"
    }


def test_trace_header_travels_as_a_system_attribute(queue):
    trace = "Root=1-65a1b2c3-0123456789abcdef01234567;Sampled=1"
    queue.send("x", MessageSystemAttributes={"AWSTraceHeader": string(trace)})
    message = queue.one()
    assert message["Attributes"]["AWSTraceHeader"] == trace and not message.get("MessageAttributes")


# Batches


def test_batch_send_reports_each_entry(queue):
    batch = entries("0123456789", MessageAttributes={"k": string("v")})
    results = {result["Id"]: result for result in queue.send_message_batch(Entries=batch)["Successful"]}
    ids = {message["Body"]: message["MessageId"] for message in queue.take(10)}
    for entry in batch:
        result, body = results[entry["Id"]], entry["MessageBody"]
        assert (result["MessageId"], result["MD5OfMessageBody"]) == (ids[body], md5(body))
        assert result["MD5OfMessageAttributes"] == attributes_md5(entry["MessageAttributes"])


def test_batch_send_fails_only_the_entry_with_a_bad_delay(queue):
    batch = entries("abc")
    batch[1]["DelaySeconds"] = 901
    assert outcome(queue.send_message_batch(Entries=batch)) == (["e0", "e2"], {"e1": "InvalidParameterValue"})
    assert sorted(bodies(queue.drain())) == ["a", "c"]


@pytest.mark.from_docs
def test_batch_send_fails_only_the_entry_with_a_bad_character(queue):
    """Recorded: the entry fails with InvalidMessageContents and the rest is sent. moto accepts it."""
    reply = queue.send_message_batch(Entries=entries(["good", "\x02"]))
    assert outcome(reply) == (["e0"], {"e1": "InvalidMessageContents"})
    assert reply["Failed"][0]["SenderFault"] is True


def test_batch_delete_fails_only_the_bad_handle(queue):
    queue.send_message_batch(Entries=entries("ab"))
    first, second = (message["ReceiptHandle"] for message in queue.take(2))
    batch = [{"Id": f"e{n}", "ReceiptHandle": handle} for n, handle in enumerate([first, "made-up", second])]
    assert outcome(queue.delete_message_batch(Entries=batch)) == (
        ["e0", "e2"],
        {"e1": "ReceiptHandleIsInvalid"},
    )
    assert queue.counts() == (0, 0, 0)


def test_batch_visibility_change_fails_only_the_bad_handle(queue):
    queue.send_message_batch(Entries=entries("ab"))
    released, _ = queue.take(2)
    reply = queue.change_message_visibility_batch(
        Entries=[
            {"Id": "bad", "ReceiptHandle": "made-up", "VisibilityTimeout": 0},
            {"Id": "good", "ReceiptHandle": released["ReceiptHandle"], "VisibilityTimeout": 0},
        ]
    )
    assert outcome(reply) == (["good"], {"bad": "ReceiptHandleIsInvalid"})
    assert reply["Failed"][0]["SenderFault"] is True
    assert bodies(queue.receive(WaitTimeSeconds=2)) == [released["Body"]]


@pytest.mark.parametrize(
    "code, batch",
    [
        ("EmptyBatchRequest", []),
        ("TooManyEntriesInBatchRequest", entries("x" * 11)),
        ("BatchEntryIdsNotDistinct", entries("a") + entries("b")),
        ("InvalidBatchEntryId", entries("a") + [{"Id": "no spaces", "MessageBody": "b"}]),
        ("BatchRequestTooLong", entries(["x" * (MIB // 2 + 1)] * 2)),
    ],
    ids=["empty", "eleven", "same-id", "bad-id", "too-long"],
)
def test_malformed_batch_is_refused_whole(queue, code, batch):
    with refused(PREFIX + code):
        queue.send_message_batch(Entries=batch)
    assert queue.counts() == (0, 0, 0)


# Visibility, delay and long polling


def test_message_returns_after_the_visibility_timeout(make_queue):
    queue = make_queue(VisibilityTimeout=1)
    queue.send("x")
    with takes(0.95, 3):
        first, second = queue.one(), queue.one()
    assert second["MessageId"] == first["MessageId"] and second["ReceiptHandle"] != first["ReceiptHandle"]


def test_timeout_of_a_receive_overrides_that_of_the_queue(make_queue):
    queue = make_queue(VisibilityTimeout=0)
    queue.send("x")
    queue.one()
    queue.one(VisibilityTimeout=30)
    assert queue.receive() == []


def test_visibility_of_zero_releases_the_message(queue):
    queue.send("x")
    message = queue.one()
    assert queue.receive() == []
    queue.hide(message, 0)
    assert queue.one()["MessageId"] == message["MessageId"]


def test_visibility_can_be_extended(queue):
    queue.send("x")
    message = queue.one(VisibilityTimeout=1)
    with takes(1.9, 4):
        queue.hide(message, 2)
        queue.one()


def test_visibility_beyond_twelve_hours_is_refused(queue):
    queue.send("x")
    message = queue.one()
    with refused("InvalidParameterValue"):
        queue.hide(message, 43201)


def test_receive_count_grows_and_first_receive_time_stays(queue):
    queue.send("x")
    seen = [queue.one(VisibilityTimeout=0)["Attributes"] for _ in range(3)]
    assert [attributes["ApproximateReceiveCount"] for attributes in seen] == ["1", "2", "3"]
    assert len({(a["SentTimestamp"], a["ApproximateFirstReceiveTimestamp"]) for a in seen}) == 1


def test_delayed_message_is_overtaken_and_arrives_later(queue):
    with takes(0.95, 3):
        queue.send("late", DelaySeconds=1)
        queue.send("early")
        assert [queue.one()["Body"], queue.one()["Body"]] == ["early", "late"]


def test_delay_of_the_queue_applies_to_every_message(make_queue):
    queue = make_queue(DelaySeconds=1)
    with takes(0.95, 3):
        queue.send("x")
        queue.one()


def test_delay_beyond_fifteen_minutes_is_refused(queue):
    with refused("InvalidParameterValue"):
        queue.send("x", DelaySeconds=901)


def test_long_poll_ends_empty_after_its_wait(queue):
    with takes(0.95, 2.5):
        assert queue.receive(WaitTimeSeconds=1) == []


def test_wait_of_the_queue_is_the_default(make_queue):
    queue = make_queue(ReceiveMessageWaitTimeSeconds=1)
    with takes(0.95, 2.5):
        assert queue.receive() == []


def test_long_poll_is_woken_by_a_send(queue):
    with long_polls(queue) as [poll]:
        queue.send("wake")
        assert bodies(poll.result(timeout=2)) == ["wake"]


def test_long_poll_does_not_wait_to_fill_the_batch(queue):
    queue.send("only")
    with takes(0, 2):
        assert bodies(queue.receive(10, WaitTimeSeconds=8)) == ["only"]


def test_each_message_ends_exactly_one_long_poll(queue):
    with long_polls(queue, 3) as polls:
        finished = as_completed(polls, timeout=6)
        for body in "abc":
            queue.send(body)
            assert bodies(next(finished).result()) == [body]


# Purge


def test_purge_removes_visible_in_flight_and_delayed_messages(queue):
    queue.send_message_batch(Entries=entries("ab"))
    queue.send("later", DelaySeconds=60)
    queue.one()
    queue.purge_queue()
    eventually(lambda: queue.counts() == (0, 0, 0))
    queue.send("after")
    assert bodies(queue.drain()) == ["after"]


# Dead-letter queues


def test_message_is_dead_lettered_after_max_receive_count(make_queue):
    dead = make_queue()
    queue = make_queue(RedrivePolicy=redrive(dead, 2))
    sent = queue.send("poison", MessageAttributes={"k": string("v")})
    queue.one(VisibilityTimeout=0)
    queue.one(VisibilityTimeout=0)
    assert queue.receive() == []
    message = dead.one()
    assert (message["MessageId"], message["Body"]) == (sent["MessageId"], "poison")
    assert message["MessageAttributes"] == {"k": string("v")}
    assert queue.counts() == (0, 0, 0)


def test_message_deleted_on_its_last_receive_is_not_dead_lettered(make_queue):
    dead = make_queue()
    queue = make_queue(RedrivePolicy=redrive(dead, 1))
    queue.send("x")
    queue.delete(queue.one())
    assert queue.receive() == dead.receive() == []


@pytest.mark.from_docs
def test_dead_letter_names_its_source_and_keeps_counting(make_queue):
    """Recorded: the source ARN is added and the receive count goes on. moto does not add that ARN."""
    dead = make_queue()
    queue = make_queue(RedrivePolicy=redrive(dead, 1))
    queue.send("x")
    queue.one(VisibilityTimeout=0)
    assert queue.receive() == []
    attributes = dead.one()["Attributes"]
    assert (attributes["DeadLetterQueueSourceArn"], attributes["ApproximateReceiveCount"]) == (queue.arn, "2")


def test_redrive_policy_is_read_back_and_removed(make_queue):
    dead, queue = make_queue(), make_queue()
    queue.configure(RedrivePolicy=redrive(dead, 3))
    assert json.loads(queue.attributes()["RedrivePolicy"]) == {
        "deadLetterTargetArn": dead.arn,
        "maxReceiveCount": 3,
    }
    queue.configure(RedrivePolicy="")
    assert "RedrivePolicy" not in queue.attributes()


def test_redrive_policy_without_a_target_is_refused(queue):
    with refused("InvalidParameterValue"):
        queue.configure(RedrivePolicy=json.dumps({"maxReceiveCount": 3}))


def test_dead_letter_queue_lists_its_sources(make_queue):
    dead, _ = make_queue(), make_queue()
    sources = [make_queue(RedrivePolicy=redrive(dead, 1)).url for _ in range(2)]
    assert sorted(dead.list_dead_letter_source_queues()["queueUrls"]) == sorted(sources)


@pytest.mark.from_docs
def test_move_task_returns_dead_letters_to_their_source(make_queue):
    """API reference, StartMessageMoveTask and ListMessageMoveTasks. moto has neither."""
    dead = make_queue()
    queue = make_queue(RedrivePolicy=redrive(dead, 1))
    queue.send("again")
    queue.one(VisibilityTimeout=0)
    assert queue.receive() == []
    eventually(lambda: dead.counts() == (1, 0, 0))
    status, _, reply = raw_json("StartMessageMoveTask", SourceArn=dead.arn)
    assert status == 200 and reply["TaskHandle"]
    assert queue.one()["Body"] == "again"

    def tasks():
        return raw_json("ListMessageMoveTasks", SourceArn=dead.arn)[2]["Results"]

    eventually(
        lambda: [(t["Status"], t["ApproximateNumberOfMessagesMoved"]) for t in tasks()] == [("COMPLETED", 1)]
    )
    assert dead.counts() == (0, 0, 0)


# FIFO queues


def test_fifo_default_attributes(make_queue):
    assert (
        make_queue(unique() + ".fifo", FifoQueue="true").attributes().items()
        >= {
            "FifoQueue": "true",
            "ContentBasedDeduplication": "false",
            "DeduplicationScope": "queue",
            "FifoThroughputLimit": "perQueue",
        }.items()
    )


def test_fifo_queue_needs_the_fifo_suffix(make_queue):
    with refused("InvalidParameterValue"):
        make_queue(unique(), FifoQueue="true")


@pytest.mark.from_docs
def test_standard_queue_cannot_have_the_fifo_suffix(make_queue):
    """Recorded: InvalidParameterValue. moto creates the queue."""
    with refused("InvalidParameterValue"):
        make_queue(unique() + ".fifo")


def test_fifo_send_needs_a_group(fifo):
    with refused("MissingParameter"):
        fifo.send("x")


def test_fifo_send_needs_a_way_to_deduplicate(make_queue):
    fifo = make_queue(fifo=True, ContentBasedDeduplication="false")
    with refused("InvalidParameterValue"):
        fifo.send("x", "g")


def test_fifo_send_cannot_have_its_own_delay(fifo):
    with refused("InvalidParameterValue"):
        fifo.send("x", "g", DelaySeconds=5)


def test_each_group_keeps_its_order(fifo):
    for n in range(8):
        for group in "abc":
            fifo.send(f"{group}{n}", group)
    received = bodies(fifo.drain())
    for group in "abc":
        assert [body for body in received if body[0] == group] == [f"{group}{n}" for n in range(8)]


def test_one_receive_returns_a_run_of_a_group_in_batch_order(fifo):
    fifo.send_message_batch(Entries=entries("9876543210", MessageGroupId="g"))
    assert bodies(fifo.receive()) == list("9876543210")


def test_message_in_flight_blocks_only_its_own_group(fifo):
    fifo.send("a1", "a")
    fifo.send("a2", "a")
    first = fifo.one()
    fifo.send("b1", "b")
    assert bodies(fifo.receive()) == ["b1"]
    fifo.delete(first)
    assert bodies(fifo.receive()) == ["a2"]


def test_timed_out_message_returns_ahead_of_its_group(fifo):
    fifo.send_message_batch(Entries=entries("123", MessageGroupId="g"))
    assert fifo.one(VisibilityTimeout=1)["Body"] == "1"
    assert bodies(fifo.take(3)) == ["1", "2", "3"]


def test_repeated_deduplication_id_is_accepted_but_not_delivered(fifo):
    fifo.send("first", "g", "same")
    fifo.send("second", "g", "same")
    fifo.send("first", "g", "different")
    assert bodies(fifo.drain()) == ["first", "first"]


def test_content_deduplication_hashes_the_body_and_not_the_attributes(fifo):
    fifo.send("same", "g", MessageAttributes={"n": string("1")})
    fifo.send("same", "g", MessageAttributes={"n": string("2")})
    [message] = fifo.drain()
    assert message["MessageAttributes"] == {"n": string("1")}
    assert message["Attributes"]["MessageDeduplicationId"] == hashlib.sha256(b"same").hexdigest()


def test_deduplication_spans_groups(fifo):
    fifo.send("first", "a", "same")
    fifo.send("second", "b", "same")
    assert bodies(fifo.drain()) == ["first"]


@pytest.mark.from_docs
def test_deduplication_outlives_the_message(fifo):
    """API reference, SendMessage: the id is tracked even after deletion. moto forgets it."""
    fifo.send("first", "g", "same")
    fifo.delete(fifo.one())
    fifo.send("second", "g", "same")
    assert fifo.receive() == []


def test_fifo_message_carries_its_group_and_deduplication_id(fifo):
    fifo.send("x", "group/1", "dedup#1")
    attributes = fifo.one()["Attributes"]
    assert (attributes["MessageGroupId"], attributes["MessageDeduplicationId"]) == ("group/1", "dedup#1")


@pytest.mark.from_docs
def test_sequence_numbers_increase_and_are_delivered(fifo):
    """API reference, SendMessage: SequenceNumber grows within a group. moto leaves it out of the reply."""
    numbers = [fifo.send(body, "g")["SequenceNumber"] for body in "abcdef"]
    assert all(int(earlier) < int(later) for earlier, later in zip(numbers, numbers[1:]))
    assert [message["Attributes"]["SequenceNumber"] for message in fifo.drain()] == numbers


@pytest.mark.from_docs
def test_retried_receive_attempt_returns_the_same_messages(fifo):
    """API reference, ReceiveMessage: ReceiveRequestAttemptId. moto ignores it."""
    fifo.send("x", "g")
    [first] = fifo.receive(ReceiveRequestAttemptId="attempt")
    assert [m["ReceiptHandle"] for m in fifo.receive(ReceiveRequestAttemptId="attempt")] == [
        first["ReceiptHandle"]
    ]
    assert fifo.receive(ReceiveRequestAttemptId="another") == []


def test_group_on_a_standard_queue_does_not_block(queue):
    queue.send("a", "tenant")
    queue.send("b", "tenant")
    assert [queue.one()["Attributes"]["MessageGroupId"] for _ in range(2)] == ["tenant", "tenant"]


# The two wire protocols


def test_json_and_query_share_the_queues(queue):
    status, headers, sent = raw_json("SendMessage", QueueUrl=queue.url, MessageBody="🐟 <both>")
    assert (status, headers.get_content_type()) == (200, "application/x-amz-json-1.0")
    status, _, xml = raw_query("ReceiveMessage", QueueUrl=queue.url)
    root = ElementTree.fromstring(xml)
    assert (status, root.tag) == (200, XMLNS + "ReceiveMessageResponse")
    message = root.find("{*}ReceiveMessageResult/{*}Message")
    assert (message.findtext("{*}Body"), message.findtext("{*}MessageId")) == ("🐟 <both>", sent["MessageId"])
    assert root.findtext("{*}ResponseMetadata/{*}RequestId")


def test_query_request_may_name_the_queue_by_its_path(queue):
    assert raw_query("SendMessage", urlsplit(queue.url).path, MessageBody="by-path")[0] == 200
    assert queue.one()["Body"] == "by-path"


@pytest.mark.from_docs
def test_query_request_may_be_a_get(queue):
    """Recorded: a GET of the queue URL with the action in its query string works. moto answers 500."""
    assert raw_query("SendMessage", urlsplit(queue.url).path, "GET", MessageBody="by-get")[0] == 200
    assert queue.one()["Body"] == "by-get"


def test_json_receive_takes_message_system_attribute_names(queue):
    queue.send("x")
    reply = raw_json(
        "ReceiveMessage", QueueUrl=queue.url, MessageSystemAttributeNames=["ApproximateReceiveCount"]
    )[2]
    assert reply["Messages"][0]["Attributes"] == {"ApproximateReceiveCount": "1"}


def test_json_error_names_its_type_and_the_query_code():
    status, headers, reply = raw_json("GetQueueUrl", QueueName=unique())
    assert (status, reply["__type"]) == (400, "com.amazonaws.sqs#QueueDoesNotExist")
    assert headers["x-amzn-query-error"] == NO_QUEUE + ";Sender"


def test_query_error_blames_the_sender():
    status, _, xml = raw_query("GetQueueUrl", QueueName=unique())
    error = ElementTree.fromstring(xml).find("{*}Error")
    assert (status, error.findtext("{*}Type"), error.findtext("{*}Code")) == (400, "Sender", NO_QUEUE)
