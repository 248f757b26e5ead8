"""The shapes and rules of Engram's files. They are typed dictionaries, since executors get them as plain JSON."""
