"""`omh publish`."""

from argparse import Namespace

from ..artifacts.locating import find_run
from ..publishing import publisher
from ..publishing.remote import find_remote
from .arguments import results_folder
from .console import say


def publish(arguments: Namespace) -> int:
    folder = find_run(arguments.run, results_folder(arguments))
    say(publisher.publish(folder, find_remote(arguments.remote)))
    return 0
