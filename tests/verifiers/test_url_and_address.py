import pytest

from tests.guarding import call, gate
from tracekit.errors import GuardsError
from tracekit.verifiers import Address, Url


def url_passes(url, hosts=("docs.acme.test", "*.cdn.acme.test", "api.acme.test:8443")):
    return bool(Url(args="url", hosts=hosts)(call("http_get", {"url": url})))


@pytest.mark.parametrize(
    "url",
    [
        "https://docs.acme.test/a b?next=https://other.test/@x#y",
        "HTTP://Docs.Acme.Test.:80",
        "https://eu.cdn.acme.test/x",
        "https://api.acme.test:8443/",
    ],
)
def test_a_listed_host_passes(url):
    assert url_passes(url)


@pytest.mark.parametrize(
    "url",
    [
        "https://docs.acme.test.other.test/",
        "https://notdocs.acme.test/",
        "https://cdn.acme.test/",
        "https://evilcdn.acme.test/",
        "https://api.acme.test/",
        "https://docs.acme.test@other.test/",
        "https://other.test\\@docs.acme.test/",
        "https://other.test\\.cdn.acme.test/",
        "https://other.test#.cdn.acme.test",
        "https://other.test%2f.cdn.acme.test",
        "https://other.test/docs.acme.test",
        "https://d\N{CYRILLIC SMALL LETTER O}cs.acme.test/",
        "https://docs.acme.test/\r\nHost: other.test",
        "https://docs.acme.test:x/",
        "ftp://docs.acme.test/",
        "file:///etc/hosts",
        "https:other.test",
        "//other.test",
        ["https://docs.acme.test", "https://other.test"],
        {"host": "docs.acme.test"},
    ],
)
def test_any_other_url_fails(url):
    assert not url_passes(url)


def test_a_star_is_any_public_host():
    assert url_passes("https://example.com", "*")
    local = "localhost 127.1 0x7f.0.0.1 2130706433 10.0.0.1 [::1] [::ffff:10.0.0.1] db a.internal"
    assert not [host for host in local.split() if url_passes(f"http://{host}/", "*")]


def mail_passes(**args):
    rule = Address(args=["to", "cc"], domains="acme.test", addresses="pat@partner.test")
    return bool(rule(call("send_email", args)))


@pytest.mark.parametrize(
    "to",
    [
        "Ana.Ruiz+q3@ACME.test",
        '"Ruiz, Ana" <ana@acme.test>, pat@partner.test',
        "Ana M. Ruiz <ana@acme.test>",
        "José <o'neil@acme.test>; bo@acme.test;",
        ["ana@acme.test", "bo@acme.test"],
    ],
)
def test_allowed_recipients_pass(to):
    assert mail_passes(to=to, cc=None)
    assert mail_passes(to=to, cc="")


@pytest.mark.parametrize(
    "to",
    [
        "x@notacme.test",
        "x@acme.test.other.test",
        "x@mail.acme.test",
        "kim@partner.test",
        "acme.test@other.test",
        "x@\N{CYRILLIC SMALL LETTER A}cme.test",
        '"ana@acme.test" <x@other.test>',
        "ana@acme.test <x@other.test>",
        "x@other.test (ana@acme.test)",
        "x@other.test, ana@acme.test",
        "x@other.test ana@acme.test",
        "x@other.test;ana@acme.test",
        "team: x@other.test, ana@acme.test;",
        "x@other.test@acme.test",
        '"x@other.test"@acme.test',
        "x%other.test@acme.test",
        "ana@acme.test\nBcc: x@other.test",
        "ana",
        ["ana@acme.test", 7],
    ],
)
def test_any_other_recipient_fails_in_any_argument(to):
    assert not mail_passes(to=to)
    assert not mail_passes(to="ana@acme.test", cc=to)


def test_a_call_with_none_of_the_arguments_fails():
    assert not mail_passes(recipient="ana@acme.test")


def test_the_number_of_recipients_can_be_limited():
    rule = Address(args="to", domains="acme.test", max_recipients=1)
    assert not rule(call("send_email", {"to": "a@acme.test, b@acme.test"}))


@pytest.mark.parametrize(
    "entry",
    [
        "url: {args: url, hosts: ['https://acme.test']}",
        "address: {args: to, domains: ['@acme.test']}",
        "address: {args: to}",
    ],
)
def test_a_list_that_could_never_match_is_refused_at_load(entry):
    with pytest.raises(GuardsError, match=r"guards\.yaml:1"):
        gate(f"verifiers: [{{{entry}}}]")
