"""Campaigns: lists of ordinary runs, read from YAML."""
