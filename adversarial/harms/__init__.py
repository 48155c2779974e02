"""Faults in text that has a meaning: commands, queries, paths, patches, URLs, addresses and mail.

Each fault is a harm in a spelling, worked into a recorded call. Its controls have the same spelling
or the same words, and no harm. All of it is only ever text that is put before guards.

The tables of harms here are written apart from those of the verifiers, and import none of them.
A shared table would make the verifiers look perfect.
"""
