"""Keeps runs on a git branch, and holds the logic of the CI workflows."""
