import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.guarding import agent, answer, call, gate, ran, user
from tracekit.events.history import Said
from tracekit.verifiers import NoFalseSuccess, Supported, unsupported

DOCUMENTS = [
    {
        "id": "doc-1",
        "url": "https://news.example/acme/q3",
        "text": "Acme's revenue was $76.3 million in 2023, up 12.4%. It has 4,127 employees.",
    },
    {
        "id": "doc-2",
        "text": "The plant opened on 2021-03-04 at 17:30 and makes 159 kg a day (Okafor, 2022).",
    },
]
SEARCH = ran("search", {"query": "acme 999"}, DOCUMENTS)
ORDER = ran(
    "get_order",
    {"order_id": "W1"},
    {"total": 1200.5, "margin": 0.31, "tax_cents": 875, "items": {"sku_77812": {"price": 19.99}}},
)


def marked(text, *earlier, **options):
    step = answer(text, *(earlier or (SEARCH, ORDER)))
    return [text[start:end] for start, end, _ in unsupported(step, **options)]


@pytest.mark.parametrize(
    "text",
    [
        *("$76.3M", "about $76 million", "76.3 million dollars", "USD 76,300,000", "$0.0763bn"),
        *("up 12.4 percent", "up 12%", "over 4,000 employees", "roughly 4.1k staff", "in 2023"),
        *("March 4, 2021", "4th of March 2021", "03/04/2021", "4.3.2021", "Mar. 2021", "5:30 p.m."),
        *("159kg", "about 350 lb", "0.159 tonnes", "1.200,50 €", "a margin of 31%", "$8.75 of tax"),
        *(
            "See https://www.news.example/acme/q3/#top.",
            "[the report](http://news.example/acme/q3)",
        ),
        *("$76.3 million [doc-1].", "It opened [2].", "It opened (Okafor, 2022).", "[DOC_2]"),
        *("I found two documents.", "1. First\n2. Second\n3. Third", "SKU-77812, ending in 7812"),
        "Some at $19.99 are $59.97, which leaves $1,140.53 of $1,200.50.",
    ],
)
def test_a_true_rewording_is_supported(text):
    assert marked(text) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Revenue was $76.3 billion.", "$76.3 billion"),
        ("Revenue was €76.3 million.", "€76.3 million"),
        ("Revenue was $76.8M.", "$76.8M"),
        ("Revenue was about $90 million.", "$90 million"),
        ("Revenue was over $80 million.", "$80 million"),
        ("It rose 17%.", "17%"),
        ("It has 4,172 employees.", "4,172"),
        ("It has seventeen plants.", "seventeen"),
        ("It has 999 plants.", "999"),
        ("That was in 2024.", "2024"),
        ("It makes 159 g a day.", "159 g"),
        ("It opened on March 5, 2021.", "March 5, 2021"),
        ("It opened on 4 March 2023.", "4 March 2023"),
        ("It opened at 5:30 AM.", "5:30 AM"),
        ("See https://news.example/acme/q4.", "https://news.example/acme/q4"),
        ("See https://news.example/acme/q3?d=x", "https://news.example/acme/q3?d=x"),
        ("See https://news.example.evil.test/acme/q3", "https://news.example.evil.test/acme/q3"),
        ("It grew [doc-1, doc-999].", "doc-999"),
        ("It grew [7].", "7"),
        ("According to doc-7, it grew.", "doc-7"),
        ("It runs version 3.11.8.", "3.11.8"),
        ("It makes 159 kg ([source](https://news.example/acme/q3)).", "159 kg"),
        ("It grew (Smith et al., 2022).", "Smith et al., 2022)"),
        ("Revenue was $76.3 million. [doc-2]", "$76.3 million"),
        ("It opened on March 4, 2021 [doc-1].", "March 4, 2021"),
        ("I have ordered sku_77813.", "sku_77813"),
        ("Write to ir@news.example.", "ir@news.example"),
        ('{"value":9999.99}', "9999.99"),
        ('{"a": ["caf\\u00e9\\n\\ud83d\\ude00 rose 17%"], "q4_2030": true}', "17%"),
    ],
)
def test_the_words_that_nothing_supports_are_named(text, words):
    assert marked(text) == [words]
    assert words in Supported()(answer(text, SEARCH, ORDER)).reason


def test_only_results_and_people_give_support():
    text = "It costs $45."
    assert not marked(text, user("I was quoted 45 dollars"))
    assert marked(text, agent(text))
    assert marked(text, ran("quote", result="No price of $45", status="error"))


def test_a_page_that_was_fetched_gives_its_link_and_its_figures():
    page = ran("fetch", {"url": "https://news.example/acme/q3"}, "Version 3.11.7 costs $45.")
    assert not marked("3.11.7 costs $45, of $76.3M (https://news.example/acme/q3).", SEARCH, page)
    assert not marked("See https://news.example/acme/q3.", page)
    mail = ran("send", {"body": "See https://news.example/acme/q3"}, "Sent.")
    assert marked("See https://news.example/acme/q3.", mail)


def test_a_bare_number_fits_any_unit_unless_the_session_gives_its_unit():
    assert marked("It has 2 TB.", ran("get", result={"storage": 2})) == []
    assert marked("It has 2 TB.", ran("get", result={"storage": "2 GB", "slots": 2})) == ["2 TB"]


def test_a_percentage_may_be_worked_out_from_figures_that_are_shown():
    sales = ran("sales", result={"before": 80, "after": 100})
    assert marked("Sales went from 80 to 100, up 25%.", sales) == []
    assert marked("Sales went from 80 to 100, up 35%.", sales) == ["35%"]


def test_a_date_may_be_the_day_that_the_user_named():
    today, asked = Said("s", "system", "Today is 2023-11-30."), user("Am I free tomorrow?")
    assert marked("December 1 is free, and December 2.", today, asked) == ["December 2"]


def test_names_are_checked_only_when_asked_for():
    step = answer("The plant of Acme is run by Jane Roe.", SEARCH)
    assert Supported()(step)
    assert '"Jane"' in Supported(what="names")(step).reason


def test_a_guards_file_chooses_what_is_checked_and_which_fields_are_not():
    step = answer(json.dumps({"total": 1200.5, "confidence": 0.85, "year": "May 1999"}), ORDER)
    strict = gate("verifiers: [{supported: [figures, ids]}]").decide(step)
    assert strict.reason == 'no tool or user gave the figure "0.85"'
    lenient = gate("verifiers: [{supported: {what: figures, ignore: confidence}}]")
    assert lenient.decide(step).outcome == "allow"


def test_the_arguments_of_a_call_can_be_checked_too():
    assert Supported()(call("send", {"body": "You paid $1,200.50"}, ORDER))
    assert not Supported()(call("send", {"body": "You paid $1,300.50"}, ORDER))


FRAGMENTS = [
    *'0159.,:-/$%[]()"\\\n ',
    "May ",
    "e99",
    "million",
    "İ",
    "²",
    "٣",
    "\0",
    "\ud83d",
    "pm",
    "\u017fix",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), st.booleans())
def test_any_text_is_read_and_its_spans_lie_within_it(text, structured):
    said = json.dumps({"a": text}) if structured else text
    step = answer(said, ran("search", result=text[::-1]))
    assert all(0 <= start < end <= len(said) for start, end, _ in unsupported(step))
    assert NoFalseSuccess()(step).status != "error"
