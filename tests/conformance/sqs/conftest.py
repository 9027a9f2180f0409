"""Each test that has a client runs in both of SQS's protocols."""

import contextlib

import pytest
from botocore.exceptions import ClientError

from sqs_support import client_of, create


@pytest.fixture(scope="session", params=["query", "json"])
def sqs(request):
    client = client_of(protocol=request.param)
    assert client.meta.service_model.protocol in (request.param, "json")
    return client


@pytest.fixture
def make_queue(sqs):
    """Takes what sqs_support.create does. The queues are deleted afterwards."""
    queues = []

    def make(*arguments, **options):
        queues.append(create(sqs, *arguments, **options))
        return queues[-1]

    yield make
    for queue in reversed(queues):
        with contextlib.suppress(ClientError):
            queue.delete_queue()


@pytest.fixture
def queue(make_queue):
    return make_queue()


@pytest.fixture
def fifo(make_queue):
    """A FIFO queue with content-based deduplication."""
    return make_queue(fifo=True)
