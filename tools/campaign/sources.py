"""Where an experiment was written down, so that a mistake can be named by its file, line and key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from omh_lib.common.yaml_files import Node
from omh_lib.errors import UsageError
from omh_lib.run.plan import make_system
from omh_lib.run.spec import RunSpec

from .heams import MODEL
from .shapes import campaign_keys


@dataclass(frozen=True)
class Sources:
    entry: Node
    memory: Node
    benchmark: Node
    settings: Mapping[str, str] = field(repr=False)  # the real values, which may be secret
    places: Mapping[str, Node]  # of the settings, and the model, that a system's own keys stand for

    def refusal(self, error: UsageError) -> UsageError:
        """The error at the key that sets its field, or else at the experiment."""
        if place := self.places.get({"config": error.item, "model": MODEL}.get(error.field or "") or ""):
            return place.refusal(error.problem)
        for section, root in (("backend_config", self.memory.at("backend_config")), ("", self.benchmark)):
            for key, option in campaign_keys(section).items():
                if option.field == error.field:
                    if (node := root.entries.get(key)) is None:
                        return root.refusal(f"The key {key} is missing. {error}")
                    listed = (each for each in node.children if error.item and error.item in (each.typed, each.value))
                    inner = node.at(error.item or "") if isinstance(node.value, dict) else next(listed, node)
                    return inner.refusal(error.problem if inner is not node else str(error))
        return self.entry.refusal(str(error))

    def system_refusals(self, spec: RunSpec) -> Iterator[UsageError]:
        """A system stops at its first mistake, so it is asked again without each setting or fault that it refuses."""
        while True:
            try:
                make_system(spec)
            except UsageError as error:
                yield self.refusal(error)
                if error.field == "config" and error.item in spec.config:
                    spec = spec.but(config={name: each for name, each in spec.config.items() if name != error.item})
                    continue
                if error.field == "faults" and error.item in spec.faults:
                    spec = spec.but(faults=[each for each in spec.faults if each != error.item])
                    continue
            return
