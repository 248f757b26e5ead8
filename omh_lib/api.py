"""The public Python interface: everything that a suite or a system needs. Other modules are private."""

from .artifacts.models import Breakdown, Finding, Record, Table
from .errors import Indeterminate, NothingKept, Refused, RunError, SetupRequired, Unsettled, UsageError, suggestion
from .instances.budget import OverBudget
from .instances.clients.bridge import Bridge
from .instances.clients.mcp import McpClient
from .instances.clients.rest import RestClient
from .instances.configurable import ConfigurableSystem
from .instances.features import (
    BriefingSections,
    ChosenKeys,
    Expiry,
    Metadata,
    Paging,
    Policies,
    Queue,
    SessionHook,
    ToolList,
    Traces,
    Unindexed,
)
from .instances.gateway.protocols import Prompt
from .instances.gateway.server import Gateway, ModelCall, Mood
from .instances.install.cache import cached
from .instances.install.download import WrongChecksum, download, download_text
from .instances.install.environments import PackagePin
from .instances.install.model import fetch_model
from .instances.instance import Instance
from .instances.memory import AuditRow, Capability, Dump, Hit, Item, Memory, Outcome, Stored
from .instances.packaged import NodeSystem, PythonSystem
from .instances.router import Note, Packet, Router, Standing
from .instances.sandbox import Sandbox
from .instances.system import MINILM, Allowances, Build, Documented, Profile, Request, System
from .instances.trace import Operation, Wire
from .run.baseline import Baseline, baseline
from .run.conformance import check_suite, check_system
from .run.gaps import Gap
from .run.oracle import Entry, Oracle
from .run.shrinker import shrink
from .run.suite import (
    Case,
    Check,
    Digest,
    Estimate,
    Fixtures,
    Gate,
    MissingData,
    Options,
    Steps,
    Suite,
    Symptom,
    Verdict,
)

__all__ = [
    "MINILM",
    "Allowances",
    "AuditRow",
    "Baseline",
    "Breakdown",
    "Bridge",
    "BriefingSections",
    "Build",
    "Capability",
    "Case",
    "Check",
    "ChosenKeys",
    "ConfigurableSystem",
    "Digest",
    "Documented",
    "Dump",
    "Entry",
    "Estimate",
    "Expiry",
    "Finding",
    "Fixtures",
    "Gap",
    "Gate",
    "Gateway",
    "Hit",
    "Indeterminate",
    "Instance",
    "Item",
    "McpClient",
    "Memory",
    "Metadata",
    "MissingData",
    "ModelCall",
    "Mood",
    "NodeSystem",
    "Note",
    "NothingKept",
    "Operation",
    "Options",
    "Oracle",
    "Outcome",
    "OverBudget",
    "PackagePin",
    "Packet",
    "Paging",
    "Policies",
    "Profile",
    "Prompt",
    "PythonSystem",
    "Queue",
    "Record",
    "Refused",
    "Request",
    "RestClient",
    "Router",
    "RunError",
    "Sandbox",
    "SessionHook",
    "SetupRequired",
    "Standing",
    "Steps",
    "Stored",
    "Suite",
    "Symptom",
    "System",
    "Table",
    "ToolList",
    "Traces",
    "Unindexed",
    "Unsettled",
    "UsageError",
    "Verdict",
    "Wire",
    "WrongChecksum",
    "baseline",
    "cached",
    "check_suite",
    "check_system",
    "download",
    "download_text",
    "fetch_model",
    "shrink",
    "suggestion",
]
