"""What is tested: one module or folder for each system, written against `omh_lib.api`."""
