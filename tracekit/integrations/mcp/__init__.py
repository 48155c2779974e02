"""A policy proxy between an MCP client and one server."""
