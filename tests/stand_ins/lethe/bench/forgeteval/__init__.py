"""Stands in for Lethe's package: upstream's interface, with cases of our own that all mention a quokka."""
