"""Agents that are whole programs in the sandbox, and the services that they call outside it."""
