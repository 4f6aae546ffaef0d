"""Measures plaitmq beside the brokers that it replaces."""
