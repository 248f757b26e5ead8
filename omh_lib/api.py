"""The public Python interface: everything that a suite or a system needs. Other modules are private."""

from .artifacts.models import Record
from .errors import RunError, SetupRequired, UsageError
from .running.baseline import Baseline, baseline
from .running.conformance import check_suite, check_system
from .running.suite import Case, Check, Digest, Estimate, Fixtures, Gate, MissingData, Options, Steps, Suite, Verdict
from .systems.instance import Instance
from .systems.memory import AuditRow, Capability, Dump, Hit, Item, Memory, Outcome, Stored
from .systems.router import Note, Packet, Router, Standing
from .systems.sandbox import Sandbox
from .systems.system import Build, Profile, Request, System

__all__ = [
    "AuditRow",
    "Baseline",
    "Build",
    "Capability",
    "Case",
    "Check",
    "Digest",
    "Dump",
    "Estimate",
    "Fixtures",
    "Gate",
    "Hit",
    "Instance",
    "Item",
    "Memory",
    "MissingData",
    "Note",
    "Options",
    "Outcome",
    "Packet",
    "Profile",
    "Record",
    "Request",
    "Router",
    "RunError",
    "Sandbox",
    "SetupRequired",
    "Standing",
    "Steps",
    "Stored",
    "Suite",
    "System",
    "UsageError",
    "Verdict",
    "baseline",
    "check_suite",
    "check_system",
]
