"""What MassTransit and Spring AMQP declare and call, as their sources show it."""

import time

import pika
import pytest

from amqp_support import Consumer, unique

REPLY_TO = "amq.rabbitmq.reply-to"
ENVELOPE = {"content_type": "application/vnd.masstransit+json", "delivery_mode": 2}


class TestMassTransit:
    """Each message type is a fanout exchange, and so is each endpoint, with a queue of its name."""

    def endpoint(self, mq, name, temporary=False):
        mq.queues.append(name)
        mq.exchanges.append(name)
        mq.ch.exchange_declare(name, "fanout", durable=not temporary, auto_delete=temporary)
        arguments = {"x-expires": 60000} if temporary else {}
        mq.ch.queue_declare(name, durable=not temporary, auto_delete=temporary, arguments=arguments)
        mq.ch.queue_bind(name, name, "")
        return name

    def test_publish_reaches_an_endpoint_once_through_the_types_that_it_consumes(self, mq):
        concrete, interface = (mq.exchange_name(f"Shop.Contracts:{name}") for name in ("Placed", "IEvent"))
        endpoint = self.endpoint(mq, unique("orders"))
        for message_type in concrete, interface:
            mq.ch.exchange_declare(message_type, "fanout", durable=True)
            mq.ch.exchange_bind(endpoint, message_type, "")
        mq.ch.exchange_bind(interface, concrete, "")
        mq.publish("", "{}", exchange=concrete, headers={"publishId": "1"}, **ENVELOPE)
        assert [message.method.exchange for message in mq.take(endpoint, 1)] == [concrete]

    def test_response_goes_to_the_temporary_endpoint_of_the_bus_which_ends_with_it(self, mq):
        bus = self.endpoint(mq, unique("host_app_bus"), temporary=True)
        responses = mq.consume(bus, prefetch=16)
        mq.ch.exchange_declare(bus, "fanout", auto_delete=True)
        mq.publish("", "response", exchange=bus, **ENVELOPE)
        responses.channel.basic_ack(responses.take(1)[0].tag)
        responses.cancel()
        assert not mq.queue_exists(bus) and not mq.exchange_exists(bus)

    def test_delayed_redelivery_goes_through_an_exchange_beside_the_endpoint(self, mq):
        endpoint = self.endpoint(mq, unique("orders"))
        delay = endpoint + "_delay"
        mq.exchanges.append(delay)
        mq.ch.exchange_declare(
            delay, "x-delayed-message", durable=True, arguments={"x-delayed-type": "fanout"}
        )
        mq.ch.exchange_bind(endpoint, delay, "")
        sent = time.time()
        mq.publish("", "{}", exchange=delay, headers={"x-delay": 300, "MT-Redelivery-Count": 1}, **ENVELOPE)
        again = mq.get(endpoint, auto_ack=True)
        assert time.time() - sent >= 0.29 and again.headers["MT-Redelivery-Count"] == 1

    @pytest.mark.parametrize("suffix, reason", [("_error", "fault"), ("_skipped", "dead-letter")])
    def test_message_is_moved_aside_with_a_mandatory_publish(self, mq, suffix, reason):
        endpoint = self.endpoint(mq, unique("orders"))
        mq.publish("", "{}", exchange=endpoint, **ENVELOPE)
        message = mq.get(endpoint)
        aside = self.endpoint(mq, endpoint + suffix)
        message.props.headers = {"MT-Reason": reason, "MT-Fault-Message": "x" * 20000}
        mq.ch.basic_publish(aside, message.method.routing_key, message.body, message.props, mandatory=True)
        mq.ch.basic_ack(message.tag)
        assert mq.take(aside, 1)[0].headers == message.props.headers
        mq.assert_holds(endpoint)


class TestSpring:
    def test_anonymous_queue_is_declared_and_looked_for_before_it_is_consumed(self, mq):
        name = mq.queue_name("spring.gen")
        mq.ch.queue_declare(
            name, exclusive=True, auto_delete=True, arguments={"x-queue-leader-locator": "client-local"}
        )
        mq.ch.queue_declare(name, passive=True)
        consumer = mq.consume(name, prefetch=250, arguments={"x-priority": 0})
        mq.publish(name, "m", priority=0, delivery_mode=2, headers={"__TypeId__": "shop.Order"})
        consumer.channel.basic_nack(consumer.take(1)[0].tag, multiple=True)
        assert consumer.take(1)[0].method.redelivered

    def test_template_probes_for_direct_replies_and_then_uses_them(self, mq):
        service, caller = mq.queue(), mq.channel()
        caller.queue_declare(REPLY_TO, passive=True)
        replies = Consumer(caller, REPLY_TO, auto_ack=True, exclusive=True)
        caller.basic_publish("", service, "ask", pika.BasicProperties(reply_to=REPLY_TO, correlation_id="1"))
        request = mq.get(service)
        mq.publish(request.props.reply_to, "answer", correlation_id=request.props.correlation_id)
        assert [(reply.body, reply.props.correlation_id) for reply in replies.take(1)] == [(b"answer", "1")]

    def test_return_carries_its_correlation_and_comes_before_the_confirm(self, mq):
        headers = {"spring_returned_message_correlation": "7", "spring_listener_return_correlation": "t"}
        with pytest.raises(pika.exceptions.UnroutableError) as refusal:
            mq.ch.basic_publish(mq.exchange(), "nowhere", "m", pika.BasicProperties(headers=headers), True)
        assert refusal.value.messages[0].properties.headers == headers

    def test_errors_have_the_ids_and_words_that_it_tells_them_apart_by(self, mq):
        queue = mq.queue()
        mq.consume(queue, exclusive=True)
        for method, expected in [
            (pika.spec.Queue.Declare(queue=unique("missing"), passive=True), (404, 50, 10)),
            (pika.spec.Queue.Declare(queue=queue, durable=True, auto_delete=True), (406, 50, 10)),
            (pika.spec.Exchange.Declare(exchange=mq.exchange(), type="topic"), (406, 40, 10)),
            (pika.spec.Basic.Consume(queue=queue, consumer_tag=""), (403, 60, 20)),
        ]:
            close = mq.wire().call(method, pika.spec.Channel.Close)
            assert (close.reply_code, close.class_id, close.method_id) == expected
        assert "exclusive" in close.reply_text

    def test_delayed_exchange_keeps_its_type(self, mq):
        exchange = mq.exchange("x-delayed-message", durable=True, arguments={"x-delayed-type": "topic"})
        wanted, other = mq.bound_queue(exchange, "a.*"), mq.bound_queue(exchange, "b.*")
        mq.publish("a.1", "later", exchange=exchange, headers={"x-delay": 100})
        assert mq.get(wanted).body == b"later"
        mq.assert_holds(other)

    def test_retry_queue_counts_the_rounds_in_x_death(self, mq):
        work = mq.queue_name()
        wait = mq.queue(message_ttl=10, dead_letter_exchange="", dead_letter_routing_key=work)
        mq.queue(name=work, dead_letter_exchange="", dead_letter_routing_key=wait)
        mq.publish(work, "m")
        for _ in range(3):
            mq.ch.basic_reject(mq.get(work).tag, requeue=False)
        deaths = {death["queue"]: death["count"] for death in mq.get(work).headers["x-death"]}
        assert deaths == {work: 3, wait: 3}
