"""`python -m omh_tools.publish STEP`: the private entry point of the image in ci/Dockerfile, and of action.yml."""

import importlib
import sys

from omh_lib.common.secrets import redact
from omh_lib.common.text import inert
from omh_lib.errors import OmhError, unknown

# Each step is the function of that name in its module, which is imported only when the step runs.
STEPS = {"plan": "run_steps", "test": "run_steps", "publish": "result_steps", "compare": "result_steps"}
STEPS |= {"gate": "action_steps", "announce": "action_steps"}


def main(step: str) -> int:
    try:
        if step not in STEPS:
            raise unknown("step", step, STEPS)
        code: int = getattr(importlib.import_module(f"{__package__}.{STEPS[step]}"), step)()
        return code
    except OmhError as error:
        print(f"omh: {inert(redact(str(error)))}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
