"""The command that runs one case of a run again."""

import shlex
from contextlib import suppress

from ..artifacts.models import Manifest, Summary
from ..errors import UsageError
from ..run import settings
from ..run.options import SETTING_NAME
from ..run.spec import RunSpec, spec_of, to_flags


def repeat_command(manifest: Manifest, suite: str, case_id: str, summary: Summary | None = None) -> str:
    """The command that runs one case again. In a run of several suites, `summary` says which options were its own."""
    spec, config = spec_of(manifest), settings.recorded_in(manifest)
    subject = manifest.subject  # its version is spelt out, since the default one moves
    withheld = settings.withheld(config)
    everything = [*spec.options, "upgrade_from"] if len(manifest.suites) == 1 else []
    own = everything if summary is None or summary.options is None else summary.options
    spec = spec.but(
        name="",
        version=spec.version or (subject.version if subject.source in ("package", "release") else None),
        suites=[suite],
        only=case_id,
        strict=False,
        config={name: value for name, value in config.items() if name not in withheld},
        options={name: value for name, value in spec.options.items() if name in own},
        upgrade_from=spec.upgrade_from if "upgrade_from" in own else None,
    )
    words = _own_command(spec, case_id) or ["run", *to_flags(spec)]
    return " ".join([shlex.join(["omh", *words]), *map(asked_again, withheld)])


def _own_command(spec: RunSpec, case_id: str) -> list[str] | None:
    if spec.options:
        from ..run import registry  # slow to import

        with suppress(UsageError):  # a plugin that isn't installed here
            if words := registry.suite_class(spec.suites[0]).repeat_words(spec.options, case_id):
                target = to_flags(spec.but(suites=[], only=None, options={}, config={})) or ["--system", spec.system]
                return [*words, *target, *(f"--config={name}={value}" for name, value in spec.config.items())]
    return None


def asked_again(name: str) -> str:
    """The flag for a setting whose value isn't stored. The shell takes it from a variable, and stops without one."""
    if not SETTING_NAME.fullmatch(name):  # a manifest may have been edited
        return shlex.join(["--config", f"{name}=VALUE"])
    variable = name.replace(".", "_")
    return f'--config "{name}=${{{variable}:?}}"'
