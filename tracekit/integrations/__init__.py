"""Model clients, agent frameworks and protocols, joined to the harness."""
