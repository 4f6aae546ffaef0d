"""Runs plaitmq, the brokers it stands in for, and their Java clients."""
