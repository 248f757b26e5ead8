"""Trivial systems that give real ones something to be measured against. They use the public interface alone."""
