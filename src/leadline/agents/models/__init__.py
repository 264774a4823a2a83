"""Calls to a served model: providers, prices, streams, retries and the tool loop."""
