"""The commands that are built on the library, each with its own handler, models and templates."""
