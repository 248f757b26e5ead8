# test_notebook.py
from notebook_system import Notebook
from repeats_suite import Repeats

from omh_lib.api import check_suite, check_system


def test_conformance():
    check_system(Notebook)  # the methods of each capability exist, and the basic ones do as they say
    check_suite(Repeats, Notebook)  # ids are unique, and both fixtures give the right answer
