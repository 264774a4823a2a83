import pytest

from leadline.core.privacy import redact, split_secrets


@pytest.mark.parametrize(
    ("value", "shown", "secret"),
    [
        ("postgres://ada:made-up@db/x", "postgres://[secret]@db/x", "made-up"),
        ("https://host/?token=made-up&page=2", "https://host/?token=[secret]&page=2", "made-up"),
    ],
)
def test_a_secret_inside_a_value_is_split_off(value, shown, secret):
    hidden, secrets = split_secrets(value)
    assert hidden == shown and secret in secrets


def test_a_secret_that_holds_another_is_hidden_whole():
    assert redact("made-up-too, made-up", ["", "made-up", "made-up-too"], "*") == "*, *"
