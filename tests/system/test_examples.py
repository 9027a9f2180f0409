import re
import subprocess

from server import BINARY, OWN_OFFSETS, ROOT, clean_environment


def run_example(name):
    environment = clean_environment() | {"HEADRACE": str(BINARY), "PORT_OFFSET": str(OWN_OFFSETS[0])}
    run = subprocess.run([ROOT / "examples" / name / "run"], env=environment, capture_output=True, text=True)
    assert run.returncode == 0 and "Sanitizer" not in run.stderr, run.stdout + run.stderr
    return run


def test_no_payment_is_lost_with_the_leader():
    assert "2000 confirmed, 2000 in the queue: 0 lost, 0 doubled" in run_example("cluster").stdout


def test_each_service_gets_every_payment_and_sms_catches_up():
    run = run_example("payments")
    for service in "email", "sms":
        assert re.findall(rf"{service}: sent a receipt for payment (\d+)", run.stdout) == list("123456789")
    while_stopped = run.stdout.partition("sms: stopped")[2].partition("sms: started, with 4 payments waiting")
    assert re.findall(r"email: sent a receipt for payment (\d+)", while_stopped[0]) == list("4567")
    assert "sms: sent a receipt for payment 4" in while_stopped[2]


def test_each_order_is_invoiced_once_although_the_invoicer_crashes():
    run = run_example("invoicing")
    assert re.findall(r"invoiced order (\d+)", run.stdout) == list("12345")
    assert re.findall(r"order (\d+) came again", run.stdout) == ["2"]
    assert "invoices for the orders [1, 2, 3, 4, 5]" in run.stdout


def service_lines(run):
    return re.findall(r"^ *(?:shop|payments|shipping|mail): (.*)", run.stdout, re.MULTILINE)


def test_an_orchestrated_order_is_confirmed_retried_or_refunded():
    run = run_example("orders-orchestrated")
    assert service_lines(run) == [
        "charged $25 for order 1",
        "shipped order 1",
        "confirmed order 1, with charge-1 and parcel-1",
        "the bank is busy; order 2 must be tried again",
        "charged $1200 for order 2",
        "shipped order 2",
        "confirmed order 2, with charge-2 and parcel-2",
        "charged $900 for order 3",
        "cannot ship order 3",
        "refunded charge-3: out of stock",
    ]
    assert re.findall(r'"state":"(\w+)"', run.stdout) == ["done", "done", "failed"]


def test_a_choreographed_order_is_confirmed_or_refunded():
    assert service_lines(run_example("orders-choreographed")) == [
        "placed order 1, for a book",
        "charged $25 for order 1",
        "shipped order 1",
        "confirmed order 1, with charge-1 and parcel-1",
        "placed order 2, for a piano",
        "charged $900 for order 2",
        "cannot ship order 2",
        "refunded charge-2: out of stock",
        "apologised for order 2",
    ]


def test_each_region_gets_every_order_once_and_catches_up():
    run = run_example("regions")
    origins = dict(zip("12345", ["east", "west", "east", "east", "west"]))
    for region in "east", "west":
        assert re.findall(rf"{region}: order (\d), (.*)", run.stdout) == [
            (number, "placed here" if origin == region else f"from {origin}")
            for number, origin in origins.items()
        ]
    assert "west: order 3" in run.stdout.partition("west: back")[2]


def test_xml_orders_are_sorted_by_their_content():
    run = run_example("xml-orders")
    assert re.findall(r'consume (\w+) --count 1\n\{"id":"(\d)".*"total":(.*)\}', run.stdout) == [
        ("domestic", "1", "25.5"),
        ("export", "2", "80"),
        ("review", "4", "1200"),
    ]
    assert "twelve" in run.stdout.partition("peek import.failed")[2]
