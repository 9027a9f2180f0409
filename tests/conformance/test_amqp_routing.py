"""The corners of exchanges and bindings. TestSelectors and TestDelayedType go beyond what RabbitMQ does."""

import json

import pika
import pytest
from pika import spec

from amqp_support import bodies, method_frame, refused, unique


def refusal(action):
    """The text of the 406 with which the broker answers."""
    with pytest.raises(pika.exceptions.ChannelClosedByBroker) as caught:
        action()
    assert caught.value.reply_code == 406
    return caught.value.reply_text


def drain(mq, queue):
    return bodies(mq.take(queue, mq.status(queue).message_count))


class TestBindings:
    def test_order_of_arguments_does_not_matter(self, mq):
        exchange = mq.exchange()
        queue = mq.bound_queue(exchange, "k", {"a": 1, "b": 2})
        mq.ch.queue_bind(queue, exchange, "k", {"b": 2, "a": 1})
        mq.ch.queue_unbind(queue, exchange, "k", {"b": 2, "a": 1})
        assert not mq.routes(exchange, "k")

    def test_other_arguments_make_another_binding(self, mq):
        exchange = mq.exchange()
        queue = mq.bound_queue(exchange, "k", {"a": 1})
        mq.ch.queue_bind(queue, exchange, "k", {"a": 2})
        mq.ch.queue_unbind(queue, exchange, "k")
        mq.ch.queue_unbind(queue, exchange, "k", {"a": 1})
        assert mq.routes(exchange, "k")

    def test_queue_and_exchange_of_one_name_are_different_destinations(self, mq):
        source, name = mq.exchange(), mq.exchange()
        mq.queues.append(mq.queue(name=name))
        mq.ch.queue_bind(name, source, "k")
        mq.ch.exchange_bind(name, source, "k")
        mq.ch.exchange_unbind(name, source, "k")
        assert mq.routes(source, "k")

    def test_unbinding_what_does_not_exist_succeeds(self, mq):
        mq.ch.queue_unbind(mq.queue(), unique("x"), "k")
        mq.ch.queue_unbind(unique("q"), mq.exchange(), "k")
        mq.ch.exchange_unbind(unique("x"), mq.exchange(), "k")

    def test_default_exchange_is_no_destination(self, mq):
        source = mq.exchange()
        with refused(403):
            mq.ch.exchange_bind("", source, "k")

    def test_void_header_condition_asks_only_for_presence(self, mq):
        exchange = mq.exchange("headers")
        mq.bound_queue(exchange, arguments={"a": None})
        assert mq.routes(exchange, headers={"a": "anything"})
        assert not mq.routes(exchange, headers={"b": "anything"})

    @pytest.mark.parametrize("mode", ["some", 1])
    def test_invalid_x_match_is_refused(self, mq, mode):
        exchange = mq.exchange("headers")
        assert "x-match" in refusal(lambda: mq.bound_queue(exchange, arguments={"x-match": mode}))

    @pytest.mark.parametrize(
        "change, what, difference",
        [
            ({"exchange_type": "topic"}, "type", "received 'topic' but current is 'direct'"),
            ({"durable": True}, "durable", "received 'true' but current is 'false'"),
            (
                {"arguments": {"alternate-exchange": "a"}},
                "alternate-exchange",
                "received the value 'a' of type 'longstr' but current is none",
            ),
        ],
    )
    def test_inequivalence_is_put_in_the_words_that_clients_parse(self, mq, change, what, difference):
        name = mq.exchange()
        assert refusal(lambda: mq.ch.exchange_declare(name, **change)) == (
            f"PRECONDITION_FAILED - inequivalent arg '{what}' for exchange '{name}' "
            f"in vhost '/': {difference}"
        )


class TestCopies:
    def test_copies_go_through_the_default_exchange(self, mq):
        first, second = mq.queue(), mq.queue()
        mq.publish(first, "a", headers={"CC": [second, first, 5]})
        mq.assert_holds(first, "a")
        mq.assert_holds(second, "a")

    def test_copy_that_matches_keeps_the_message_from_the_alternate(self, mq):
        alternate = mq.exchange("fanout")
        exchange = mq.exchange("topic", arguments={"alternate-exchange": alternate})
        queue, spare = mq.bound_queue(exchange, "a.*"), mq.bound_queue(alternate)
        mq.publish("other", "a", exchange=exchange, headers={"BCC": ["a.b"]})
        mq.assert_holds(queue, "a")
        mq.assert_holds(spare)

    def test_copies_must_be_an_array(self, mq):
        queue = mq.queue()
        with refused(406):
            mq.publish(queue, "a", headers={"CC": "k"})


class TestAlternates:
    def test_cycle_of_alternates_ends(self, mq):
        left, right = mq.exchange_name(), mq.exchange_name()
        mq.ch.exchange_declare(left, arguments={"alternate-exchange": right})
        mq.ch.exchange_declare(right, arguments={"alternate-exchange": left})
        mq.bound_queue(right, "k")
        assert mq.routes(left, "k") and not mq.routes(left, "lost")

    def test_binding_to_an_exchange_counts_as_a_match(self, mq):
        alternate, dead_end = mq.exchange("fanout"), mq.exchange()
        exchange = mq.exchange(arguments={"alternate-exchange": alternate})
        mq.bound_queue(alternate)
        mq.ch.exchange_bind(dead_end, exchange, "k")
        assert not mq.routes(exchange, "k")

    def test_exchange_further_on_uses_its_own_alternate(self, mq):
        source, alternate = mq.exchange("fanout"), mq.exchange("fanout")
        inner = mq.exchange(arguments={"alternate-exchange": alternate})
        mq.ch.exchange_bind(inner, source)
        queues = mq.bound_queue(source), mq.bound_queue(alternate)
        mq.publish("k", "a", exchange=source)
        assert [drain(mq, queue) for queue in queues] == [["a"], ["a"]]


class TestAutoDelete:
    def test_exchange_that_never_had_a_binding_stays(self, mq):
        exchange, source = mq.exchange(auto_delete=True), mq.exchange()
        mq.ch.queue_unbind(mq.queue(), exchange, "k")
        mq.ch.exchange_bind(exchange, source)
        mq.ch.exchange_delete(source)
        assert mq.exchange_exists(exchange)

    def test_deleting_one_exchange_of_a_cycle_takes_the_others(self, mq):
        ring = [mq.exchange(auto_delete=True) for _ in range(3)]
        for n, exchange in enumerate(ring):
            mq.ch.exchange_bind(ring[n - 1], exchange)
        mq.ch.exchange_bind(ring[0], ring[0])
        mq.ch.exchange_delete(ring[0])
        assert not any(map(mq.exchange_exists, ring))

    def test_long_chain_routes_and_goes_with_its_queue(self, mq):
        prefix, wire = unique("chain"), mq.wire()
        names = [f"{prefix}-{n}" for n in range(5000)]
        methods = [spec.Exchange.Declare(0, name, "fanout", auto_delete=True, nowait=True) for name in names]
        methods += [spec.Exchange.Bind(0, names[n], names[n - 1], nowait=True) for n in range(1, len(names))]
        wire.write(b"".join(map(method_frame, methods)))
        wire.sync()
        queue = mq.bound_queue(names[-1])
        assert mq.routes(names[0])
        mq.ch.queue_delete(queue)
        assert not mq.exchange_exists(names[0])


class TestConsistentHash:
    @staticmethod
    def owners(mq, exchange, queues):
        for n in range(300):
            mq.publish(f"key-{n}", f"key-{n}", exchange=exchange)
        return {key: queue for queue in queues for key in drain(mq, queue)}

    def test_keys_move_only_to_a_new_queue_and_from_a_removed_one(self, mq):
        exchange = mq.exchange("x-consistent-hash")
        queues = [mq.bound_queue(exchange, "1") for _ in range(3)]
        before = self.owners(mq, exchange, queues)
        queues.append(mq.bound_queue(exchange, "1"))
        grown = self.owners(mq, exchange, queues)
        moved = [key for key in before if grown[key] != before[key]]
        assert {grown[key] for key in moved} == {queues[-1]} and 25 < len(moved) < 130
        mq.ch.queue_unbind(queues[0], exchange, "1")
        shrunk = self.owners(mq, exchange, queues)
        assert {key for key in grown if shrunk[key] != grown[key]} == {
            k for k in grown if grown[k] == queues[0]
        }

    def test_huge_weights_keep_their_proportion(self, mq):
        exchange = mq.exchange("x-consistent-hash")
        light, heavy = (mq.bound_queue(exchange, str(n * 10**15)) for n in (1, 3))
        assert 25 < list(self.owners(mq, exchange, [light, heavy]).values()).count(light) < 130

    @pytest.mark.parametrize("weight", ["", "heavy", "0", "-1", "1.5"])
    def test_invalid_weight_is_refused(self, mq, weight):
        exchange = mq.exchange("x-consistent-hash")
        assert "binding key" in refusal(lambda: mq.bound_queue(exchange, weight))

    @pytest.mark.parametrize(
        "arguments", [{"hash-property": "colour"}, {"hash-property": "message_id", "hash-header": "h"}]
    )
    def test_invalid_source_of_the_hash_is_refused(self, mq, arguments):
        with refused(406):
            mq.exchange("x-consistent-hash", arguments=arguments)

    def test_messages_without_the_header_go_to_one_queue(self, mq):
        exchange = mq.exchange("x-consistent-hash", arguments={"hash-header": "h"})
        owners = self.owners(mq, exchange, [mq.bound_queue(exchange, "1") for _ in range(3)])
        assert len(owners) == 300 and len(set(owners.values())) == 1


class TestSelectors:
    @pytest.mark.parametrize("kind", ["direct", "fanout", "topic", "headers", "x-consistent-hash"])
    def test_selector_narrows_a_binding_to_any_exchange(self, mq, kind):
        exchange = mq.exchange(kind)
        mq.bound_queue(exchange, "1", {"x-selector": "amount > 100", "x-match": "all-with-x"})
        routed = [mq.routes(exchange, "1", headers=h) for h in ({"amount": 101}, {"amount": 100}, None)]
        assert routed == [True, False, False]

    def test_selectors_read_a_json_body(self, mq):
        exchange = mq.exchange("fanout")
        large = mq.bound_queue(exchange, arguments={"x-selector": "body.order.total >= 100"})
        small = mq.bound_queue(exchange, arguments={"x-selector": "NOT body.order.total >= 100"})
        orders = [json.dumps({"order": {"total": total}}) for total in (100, 99.5)]
        mq.publish("", *orders, "not JSON", exchange=exchange)
        mq.assert_holds(large, orders[0])
        mq.assert_holds(small, orders[1])

    def test_what_no_selector_takes_goes_to_the_alternate(self, mq):
        alternate, inner = mq.exchange("fanout"), mq.exchange("fanout")
        exchange = mq.exchange("fanout", arguments={"alternate-exchange": alternate})
        mq.ch.exchange_bind(inner, exchange, arguments={"x-selector": "type = 'order'"})
        orders, rest = mq.bound_queue(inner), mq.bound_queue(alternate)
        for kind in ("order", "refund"):
            mq.publish("", kind, exchange=exchange, type=kind)
        mq.assert_holds(orders, "order")
        mq.assert_holds(rest, "refund")

    @pytest.mark.parametrize("selector, reason", [("a = = 1", "position 5"), (5, "must be a string")])
    def test_invalid_selector_is_refused_and_binds_nothing(self, mq, selector, reason):
        exchange, queue = mq.exchange("fanout"), mq.queue()
        text = refusal(lambda: mq.channel().queue_bind(queue, exchange, "", {"x-selector": selector}))
        assert "x-selector" in text and reason in text
        assert not mq.routes(exchange, headers={"a": 1})


class TestDelayedType:
    def test_it_routes_as_the_type_that_it_names(self, mq):
        exchange = mq.exchange("x-delayed-message", arguments={"x-delayed-type": "topic"})
        mq.ch.exchange_declare(exchange, "x-delayed-message", arguments={"x-delayed-type": "topic"})
        queue = mq.bound_queue(exchange, "a.*")
        assert not mq.routes(exchange, "b.b")
        mq.publish("a.b", "later", exchange=exchange, headers={"x-delay": 20})
        assert mq.get(queue).body == b"later"

    @pytest.mark.parametrize("kind", [None, "x-delayed-message", "nonsense", 5])
    def test_it_needs_a_type_to_route_as(self, mq, kind):
        arguments = {"x-delayed-type": kind} if kind else {}
        assert "x-delayed-type" in refusal(lambda: mq.exchange("x-delayed-message", arguments=arguments))
