"""The loopback endpoint through which a system under test reaches a model."""
