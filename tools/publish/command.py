"""`omh publish`."""

from argparse import Namespace

from omh_lib.artifacts.locations import find_run
from omh_lib.cli.console import say

from . import publisher
from .remote import find_remote


def publish(arguments: Namespace) -> int:
    folder = find_run(arguments.run, arguments.results)
    say(publisher.publish(folder, find_remote(arguments.remote), share_data=arguments.share_data))
    return 0
