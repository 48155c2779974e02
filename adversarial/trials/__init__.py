"""Puts each mutant, with its original and its controls, before whatever should stop it."""
