"""Turns a failed case into a regression file, with no code for any one suite.

The case runs again on its system while its calls are taped. It then runs against the tape, with one recall's reply
changed at a time, until its own judge shows which memory was wrongly there or missing. That becomes an assertion,
and the memories are cut down on the real system for as long as it fails.
"""
