"""Stands in for a model's server: reads the clients' requests, and writes replies in their form."""
