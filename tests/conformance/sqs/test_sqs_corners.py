"""What the rest of AWS's documents say, and how SQS meets the other protocols."""

import base64
import json
import random

import pytest
from botocore.exceptions import ClientError

from sqs_support import (
    MIB,
    NO_QUEUE,
    Queue,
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
    unique,
)

# Messages


@pytest.mark.parametrize("body", ["a\r\nb\r", " padded ", "]]>\x7f\x85\u2028\ufffd\U0010ffff"], ids=range(3))
def test_awkward_text_is_unchanged(queue, body):
    queue.send(body, MessageAttributes={"a": string(body)})
    message = queue.one()
    assert (message["Body"], message["MessageAttributes"]) == (body, {"a": string(body)})


def test_the_largest_body_may_be_all_escapes(queue):
    body = "🐟" * (MIB // 4)
    assert queue.send(body)["MD5OfMessageBody"] == md5(body)
    assert queue.one()["Body"] == body


def test_attributes_that_no_header_can_hold_come_back_the_same(queue):
    attributes = {
        "price": string("1.50", "Number"),
        "huge": string("9" * 38, "Number.int"),
        "padded": string("007", "Number"),
        "labelled": {"DataType": "Binary.png", "BinaryValue": b"\0"},
        "n" * 256: string("long"),
        "x-delay": string("900000", "Number"),
        "x-group-id": string("g"),
        "CC": string("elsewhere"),
        "reply-to": string("r" * 300),
        "content-type": string("text/plain"),
    }
    queue.send("x", MessageAttributes=attributes)
    message = queue.one()
    assert message["MessageAttributes"] == attributes
    assert message["MD5OfMessageAttributes"] == attributes_md5(attributes)
    assert "MessageGroupId" not in message["Attributes"]


@pytest.mark.parametrize(
    "attributes",
    [
        {f"a{n}": string("x") for n in range(11)},
        {"a": string("")},
        {"a": string("one", "Number")},
        {"a": string("1" * 39, "Number")},
        {"a": string("x", "Binary")},
        {"a": string("\x01")},
        {"a..b": string("x")},
        {"a": string("x" * MIB)},
    ],
    ids=["eleven", "empty", "no number", "39 digits", "wrong value", "control", "dots", "too large"],
)
def test_bad_attributes_are_refused(queue, attributes):
    with refused("InvalidParameterValue"):
        queue.send("x", MessageAttributes=attributes)
    assert queue.counts() == (0, 0, 0)


def test_half_a_surrogate_pair_fails_only_its_entry(queue):
    reply = raw_json("SendMessageBatch", QueueUrl=queue.url, Entries=entries(["\ud83d", "whole"]))[2]
    assert outcome(reply) == (["e1"], {"e0": "InvalidMessageContents"})


def test_entries_of_a_query_count_by_number_in_whatever_order_they_come(fifo):
    fields = {}
    for number in sorted(map(str, range(1, 11))):
        entry = {"Id": number, "MessageBody": number, "MessageGroupId": "g"}
        fields |= {f"SendMessageBatchRequestEntry.{number}.{name}": value for name, value in entry.items()}
    assert raw_query("SendMessageBatch", QueueUrl=fifo.url, **fields)[0] == 200
    assert bodies(fifo.receive()) == [str(number) for number in range(1, 11)]


# Receipt handles


def test_a_handle_is_no_good_for_another_queue(make_queue):
    one, other = make_queue(), make_queue()
    for queue in (one, other):
        queue.send("x")
    message, _ = one.one(), other.one()
    with refused("ReceiptHandleIsInvalid"):
        other.delete(message)
    assert one.counts() == other.counts() == (0, 1, 0)


def test_a_handle_with_any_digit_changed_is_refused(queue):
    queue.send("x")
    handle = queue.one()["ReceiptHandle"]
    for at, digit in enumerate(handle):
        with refused("ReceiptHandleIsInvalid"):
            queue.delete({"ReceiptHandle": handle[:at] + "01"[digit == "0"] + handle[at + 1 :]})
    assert queue.counts() == (0, 1, 0)


def test_an_old_handle_does_not_delete_a_later_delivery(queue):
    queue.send("x")
    first, _ = queue.one(VisibilityTimeout=0), queue.one()
    queue.delete(first)
    assert queue.counts() == (0, 1, 0)
    with refused("InvalidParameterValue"):
        queue.hide(first, 0)


def test_a_late_delete_counts_until_the_next_delivery_but_not_in_fifo(queue, fifo):
    queue.send("x")
    queue.delete(queue.one(VisibilityTimeout=0))
    assert queue.counts() == (0, 0, 0)
    fifo.send("x", "g")
    with refused("InvalidParameterValue", saying="expired"):
        fifo.delete(fifo.one(VisibilityTimeout=0))
    assert fifo.one()["Body"] == "x"


# Queues


def test_deleting_a_queue_ends_its_long_polls(queue):
    with long_polls(queue) as [poll]:
        queue.delete_queue()
        with refused(NO_QUEUE):
            poll.result(timeout=5)


def test_a_refused_change_changes_nothing(sqs, queue):
    with refused("InvalidAttributeValue"):
        queue.configure(VisibilityTimeout=5, Policy="not JSON")
    assert queue.attributes("VisibilityTimeout") == {"VisibilityTimeout": "30"}
    name = unique()
    with refused("InvalidParameterValue"):
        sqs.create_queue(QueueName=name, tags={f"t{n}": "" for n in range(51)})
    assert "QueueUrls" not in sqs.list_queues(QueueNamePrefix=name)


def test_a_policy_is_returned_as_given_and_decides_nothing(queue):
    policy = json.dumps({"Statement": {"Effect": "Deny", "Principal": "*", "Action": "sqs:*"}}, indent=1)
    queue.configure(Policy=policy)
    queue.send("allowed")
    assert queue.attributes("Policy") == {"Policy": policy}


def test_asking_for_encryption_does_not_make_it_so(make_queue):
    attributes = make_queue(SqsManagedSseEnabled="true", KmsMasterKeyId="alias/aws/sqs").attributes()
    assert attributes["SqsManagedSseEnabled"] == "false" and "KmsMasterKeyId" not in attributes


def test_a_dead_letter_queue_chooses_its_sources(make_queue):
    allowed, other = make_queue(), make_queue()
    policy = {"redrivePermission": "byQueue", "sourceQueueArns": [allowed.arn]}
    dead = make_queue(RedriveAllowPolicy=json.dumps(policy))
    allowed.configure(RedrivePolicy=redrive(dead, "3"))
    with refused("InvalidParameterValue", saying="RedriveAllowPolicy"):
        other.configure(RedrivePolicy=redrive(dead, 3))


def test_a_move_task_goes_at_its_rate_until_it_is_cancelled(make_queue):
    dead, target = make_queue(), make_queue()
    make_queue(RedrivePolicy=redrive(dead, 1))
    for _ in range(4):
        dead.send_message_batch(Entries=entries("0123456789"))
    task = {"SourceArn": dead.arn, "DestinationArn": target.arn, "MaxNumberOfMessagesPerSecond": 1}
    handle = raw_json("StartMessageMoveTask", **task)[2]["TaskHandle"]
    assert raw_json("StartMessageMoveTask", **task)[0] == 400
    assert b"<Status>RUNNING</Status>" in raw_query("ListMessageMoveTasks", SourceArn=dead.arn)[2]
    eventually(lambda: target.counts()[0])
    moved = raw_json("CancelMessageMoveTask", TaskHandle=handle)[2]["ApproximateNumberOfMessagesMoved"]
    assert (target.counts(), dead.counts()) == ((moved, 0, 0), (40 - moved, 0, 0)) and moved < 40
    [result] = raw_json("ListMessageMoveTasks", SourceArn=dead.arn)[2]["Results"]
    assert result.items() >= (task | {"Status": "CANCELLED", "ApproximateNumberOfMessagesToMove": 40}).items()
    assert raw_query("CancelMessageMoveTask", TaskHandle=handle)[0] == 404


# FIFO queues


def test_a_duplicate_is_answered_as_its_original_was(fifo):
    first, second = (fifo.send(body, "g", "same") for body in "ab")
    assert (first["MessageId"], first["SequenceNumber"]) == (second["MessageId"], second["SequenceNumber"])


def test_deduplication_can_be_by_group(make_queue):
    fifo = make_queue(fifo=True, DeduplicationScope="messageGroup")
    for group in "aba":
        fifo.send(group, group, "same")
    assert [(m["Body"], m["Attributes"]["MessageDeduplicationId"]) for m in fifo.drain()] == [
        ("a", "same"),
        ("b", "same"),
    ]


def test_a_group_stays_locked_until_all_of_its_run_is_settled(fifo):
    fifo.send_message_batch(Entries=entries("1234", MessageGroupId="g"))
    first, second, third = fifo.receive(3)
    fifo.delete(first)
    fifo.delete(third)
    assert fifo.receive() == []
    fifo.hide(second, 0)
    assert bodies(fifo.receive()) == ["2", "4"]


def test_the_head_of_a_run_is_not_given_out_while_its_tail_is_in_flight(fifo):
    fifo.send_message_batch(Entries=entries("123", MessageGroupId="g"))
    first, second = fifo.receive(2)
    fifo.hide(first, 0)
    assert "3" not in bodies(again := fifo.receive())
    fifo.hide(second, 0)
    for message in again:
        fifo.hide(message, 0)
    assert bodies(fifo.receive()) == ["1", "2", "3"]


def test_a_purge_unlocks_the_groups(fifo):
    fifo.send_message_batch(Entries=entries("123", MessageGroupId="g"))
    fifo.receive(2)
    fifo.purge_queue()
    fifo.send("4", "g")
    assert bodies(fifo.drain()) == ["4"]


def test_a_run_is_dead_lettered_in_order_and_moved_back_in_order(make_queue):
    dead = make_queue(fifo=True)
    fifo = make_queue(fifo=True, RedrivePolicy=redrive(dead, 1))
    fifo.send_message_batch(Entries=entries("12345", MessageGroupId="g"))
    assert len(fifo.receive(VisibilityTimeout=0)) == 5
    eventually(lambda: dead.counts() == (5, 0, 0))
    assert raw_json("StartMessageMoveTask", SourceArn=dead.arn)[0] == 200
    assert bodies(fifo.take(5)) == list("12345")


@pytest.mark.parametrize("seed", range(2))
def test_groups_keep_their_order_whatever_the_consumers_do(fifo, seed):
    chance = random.Random(seed)
    waiting, in_flight = {group: [] for group in "abc"}, {}
    for number in range(120):
        action = chance.choice(["send", "send", "receive", "delete", "release"])
        if action == "send":
            group = chance.choice("abc")
            fifo.send(f"{group}{number}", group)
            waiting[group].append(f"{group}{number}")
        elif action == "receive":
            messages = fifo.receive(chance.randint(1, 10))
            for group, texts in waiting.items():
                run = [body for body in bodies(messages) if body[0] == group]
                assert run == texts[: len(run)] and not set(run) & set(in_flight)
            assert messages or all(set(texts) & set(in_flight) for texts in waiting.values() if texts)
            in_flight |= {message["Body"]: message for message in messages}
        elif in_flight:
            message = in_flight.pop(chance.choice(list(in_flight)))
            if action == "delete":
                fifo.delete(message)
                waiting[message["Body"][0]].remove(message["Body"])
            else:
                fifo.hide(message, 0)
    assert sum(fifo.counts()) == sum(map(len, waiting.values()))


# Other protocols


def test_amqp_sees_attributes_as_headers_and_properties(queue, mq):
    attributes = {
        "text": string("a"),
        "count": string("-42", "Number"),
        "blob": {"DataType": "Binary", "BinaryValue": b"\xff"},
        "reply-to": string("answers"),
    }
    sent = queue.send("hello", MessageAttributes=attributes)
    message = mq.get(queue.name)
    assert message.headers.items() >= {"text": "a", "count": -42, "blob": b"\xff"}.items()
    properties = message.props
    assert (properties.reply_to, properties.message_id, properties.delivery_mode) == (
        "answers",
        sent["MessageId"],
        2,
    )


def test_amqp_feeds_a_queue_that_it_may_also_declare(queue, mq):
    mq.channel().queue_declare(queue.name, durable=True)
    mq.publish(queue.name, "hello", headers={"n": 1, "ok": True, "deep": {}}, message_id="m-1", reply_to="r")
    first, second = queue.one(VisibilityTimeout=0), queue.one()
    assert first["MessageId"] == second["MessageId"]
    assert first["MessageAttributes"] == {
        "n": string("1", "Number"),
        "ok": string("true"),
        "message-id": string("m-1"),
        "reply-to": string("r"),
    }


def test_a_body_that_is_no_text_is_carried_in_base64_there_and_back(sqs, mq):
    name, body = mq.queue("quorum"), bytes(range(256))
    queue = Queue(sqs, name, sqs.get_queue_url(QueueName=name)["QueueUrl"])
    mq.publish(name, body)
    [message] = queue.receive_message()["Messages"]
    assert base64.b64decode(message["Body"]) == body and message["MD5OfBody"] == md5(message["Body"])
    assert message["MessageAttributes"] == {"x-sqs-body-encoding": string("base64")}
    queue.send(message["Body"], MessageAttributes=message["MessageAttributes"])
    channel = mq.channel()
    assert channel.basic_get(name)[2] == body


def test_an_empty_body_can_be_passed_on(queue, mq):
    mq.publish(queue.name, "")
    message = queue.one()
    assert (message["Body"], message["MD5OfBody"]) == ("", md5(""))


def test_a_full_queue_refuses_only_what_has_no_room(sqs, mq):
    name = mq.queue("classic", max_length=1, overflow="reject-publish")
    reply = sqs.send_message_batch(QueueUrl=name, Entries=entries("ab"))
    assert outcome(reply) == (["e0"], {"e1": "RequestThrottled"}) and not reply["Failed"][0]["SenderFault"]


def test_an_exclusive_queue_stays_its_owners(sqs, mq):
    name = mq.channel().queue_declare(unique(), exclusive=True).method.queue
    assert "QueueUrls" not in sqs.list_queues(QueueNamePrefix=name)
    for action in (sqs.receive_message, sqs.purge_queue, sqs.delete_queue):
        with pytest.raises(ClientError, match="AccessDenied"):
            action(QueueUrl=name)
