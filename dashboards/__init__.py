"""The dashboard. `data` asks the store, `view` draws, and `pages` puts the two together."""
