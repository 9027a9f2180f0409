"""The steps that rewrite a body: jq, xml_to_json and json_to_xml."""

import json

import pytest

LARGE = 2**53 + 1


def documents(bodies):
    assert isinstance(bodies, list), bodies
    return [json.loads(body) for body in bodies]


@pytest.mark.parametrize(
    "program, body, made",
    [
        (
            "{id, total: (.total | tonumber)}",
            {"id": "é", "total": "1.5", "x": 1},
            [{"id": "é", "total": 1.5}],
        ),
        ("del(.card) + {seen: true}", {"card": "4111"}, [{"seen": True}]),
        (".lines[]", {"lines": [1, {"a": None}]}, [1, {"a": None}]),
        ("select(.keep)", {"keep": False}, []),
        ("{copy: .id}\r\n# a comment", {"id": LARGE}, [{"copy": LARGE}]),
        ("[env, $ENV] | map(length)", {}, [[0, 0]]),
    ],
)
def test_jq_makes_a_message_of_each_output(routes, program, body, made):
    assert documents(routes.through({"jq": program}, json.dumps(body))) == made


def test_parts_of_a_message_get_ids_of_their_own(routes):
    routes.mq.queue(name="out", dedup_window=60000)
    routes.define({"jq": ".[]"})
    routes.mq.publish("in", "[1, 2]", message_id="m")
    parts = routes.mq.take("out", 2)
    assert [(part.props.message_id, part.props.content_type) for part in parts] == [
        (f"m_part{number}", "application/json") for number in (1, 2)
    ]


@pytest.mark.parametrize(
    "program, body",
    [(".id + 1", {"id": LARGE}), (".id | tonumber", {"id": str(LARGE)}), (".id * .id", {"id": 2**30 + 1})],
)
def test_jq_rounds_no_large_integer_in_silence(routes, program, body):
    assert "would round" in routes.through({"jq": program}, json.dumps(body))


@pytest.mark.parametrize(
    "trouble",
    [
        "until(false; .)",
        '[repeat("x" * 1000000)] | length',
        "range(1e9)",
        'error("no")',
        "error(null)",
        "halt",
        "input",
        '[1114112, "x"] | implode',
    ],
)
def test_a_program_in_trouble_costs_one_message(routes, trouble):
    routes.define({"jq": f"if . == 2 then {trouble} else . end"})
    routes.mq.publish("in", *"1234")
    assert routes.failures(1)[0].startswith("steps[0]: jq: ")
    routes.mq.assert_holds("out", *"134")


def test_a_body_that_is_not_json_fails(routes):
    for body in "<a/>", b'"\xff"', "":
        assert "not JSON" in routes.through({"jq": "."}, body)


def test_jq_reads_no_file(routes, tmp_path):
    (tmp_path / "secret.json").write_text("1")
    answer = routes.put({"jq": f'import "secret" as $s {{search: "{tmp_path}"}}; $s'})
    assert answer.status_code == 400 and "steps[0]: jq: " in answer.text


def test_a_program_that_does_not_compile_is_refused(routes):
    answer = routes.put({"filter": "a = 1"}, {"jq": "{id: }"})
    assert answer.status_code == 400 and "steps[1]: jq: syntax error" in answer.text


@pytest.mark.parametrize(
    "xml, document",
    [
        ("<a><b>007</b><c/></a>", {"a": {"b": "007", "c": ""}}),
        ("<a id='1'> x &amp; <![CDATA[<y>]]> </a>", {"a": {"@id": "1", "#text": "x & <y>"}}),
        ("<a><b>1</b><b>2</b><item>3</item></a>", {"a": {"b": ["1", "2"], "item": ["3"]}}),
        ("\r\n<?xml version='1.0'?>\r\n<n:a xmlns:n='u'>\r\n</n:a>\r\n", {"n:a": {"@xmlns:n": "u"}}),
        ("\ufeff<a>é</a>", {"a": "é"}),
        ("<a>é</a>".encode("utf-16"), {"a": "é"}),
        (b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>", {"a": "é"}),
    ],
)
def test_xml_becomes_json(routes, xml, document):
    assert documents(routes.through({"xml_to_json": {"lists": ["item"]}}, xml)) == [document]


@pytest.mark.parametrize(
    "xml, cause",
    [
        ("<a>\n<b></a>", "line 2"),
        ("<!DOCTYPE a [<!ENTITY b 'bb'><!ENTITY c '&b;&b;'>]><a>&c;</a>", "has declarations"),
        ("<!DOCTYPE a SYSTEM 'missing.dtd'><a>&b;</a>", "not fetched"),
        ("<a>" * 101 + "</a>" * 101, "nested too deeply"),
        ("<a>" + " " * 2**21 + "</a>", "2 MiB"),
    ],
    ids=["malformed", "entities", "external", "deep", "large"],
)
def test_xml_that_cannot_be_read_fails(routes, xml, cause):
    assert cause in routes.through({"xml_to_json": {}}, xml)


def test_json_becomes_xml_and_its_text_stays_text(routes):
    body = json.dumps({"@id": '"', "line": [LARGE, 0.1, True, None], "note": "</note>&"})
    assert routes.through({"json_to_xml": {"root": "order"}}, body) == [
        b'<?xml version="1.0" encoding="UTF-8"?><order id="&#34;"><line>%d</line><line>0.1</line>'
        b"<line>true</line><line></line><note>&lt;/note&gt;&amp;</note></order>" % LARGE
    ]


@pytest.mark.parametrize(
    "document, cause",
    [({"a": 1, "b": 2}, "one member"), ({"a b": 1}, "cannot be a name"), ({"a": "\1"}, "XML forbids")],
)
def test_json_that_xml_cannot_hold_fails(routes, document, cause):
    assert cause in routes.through({"json_to_xml": {}}, json.dumps(document))
