"""Pure decisions: nothing here looks a name up or opens a connection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.sandbox.proxy import AllowList

PUBLIC = "93.184.216.34"
LISTED = AllowList(["data.example", "*.files.example", "Erddap.example:8080", "10.0.0.5:80", "[::1]:81"])


def no_lookup(host, port):
    raise AssertionError(f"{host} was looked up")


@pytest.mark.parametrize(
    ("host", "port"),
    [("data.example", 443), ("DATA.example.", 80), ("a.b.files.example", 443), ("erddap.example", 8080)],
)
def test_listed_hosts_get_the_addresses_that_were_checked(host, port):
    decision = LISTED.decide(host, port, lambda *_: [PUBLIC])
    assert (decision.allowed, decision.addresses) == (True, [PUBLIC])


@pytest.mark.parametrize(
    "host",
    [
        *(
            "data.example.evil.example",
            "notdata.example",
            "sub.data.example",
            "files.example",
            "xfiles.example",
        ),
        *("dаta.example", "data.example\n", "data.example\0.files.example", "a/.files.example", ""),
        *(".files.example", "localhost", "127.0.0.1", "167772165", "10.0.0.6", PUBLIC),
    ],
)
def test_look_alikes_are_refused_without_a_lookup(host):
    assert LISTED.decide(host, 80, no_lookup).reason == "the host is not listed"


@pytest.mark.parametrize(("host", "port"), [("data.example", 22), ("erddap.example", 443), ("10.0.0.5", 443)])
def test_other_ports_are_refused(host, port):
    decision = LISTED.decide(host, port, no_lookup)
    assert not decision.allowed and f"port {port}" in decision.reason


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.6", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "::1"),
        *("fe80::1%eth0", "fd00::1", "::ffff:10.0.0.6", "64:ff9b::a00:6", "2002:a00:6::", "fec0::1"),
    ],
)
def test_a_listed_name_may_not_lead_to_a_private_address(address):
    decision = LISTED.decide("data.example", 80, lambda *_: [PUBLIC, address])
    assert (decision.allowed, decision.addresses) == (False, ())


def test_a_listed_private_address_is_allowed_on_its_port():
    assert LISTED.decide("0:0::1", 81, no_lookup).addresses == ["::1"]
    assert LISTED.decide("data.example", 80, lambda *_: ["10.0.0.5"]).allowed
    assert not LISTED.decide("data.example", 443, lambda *_: ["10.0.0.5"]).allowed


@pytest.mark.parametrize(
    "entry", ["https://a.example", "a.example/x", "*", "", "a:0", "a:99999", "a b", "é.example"]
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(InputError, match="is not a host"):
        AllowList([entry])


@given(st.text(min_size=1), st.booleans())
def test_no_addition_to_a_name_passes_for_it(extra, in_front):
    host = extra + "data.example" if in_front else "data.example" + extra
    assert (AllowList(["data.example"]).refusal(host, 443) is None) == (host == "data.example.")
