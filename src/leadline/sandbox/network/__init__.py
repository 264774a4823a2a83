"""The hosts that a trial may reach, and the proxy that holds it to them."""
