"""A module for each pipeline: which files of its output are scans, and what belongs to them.

A module's `SIGNATURE` matches the file names by which its pipeline is recognised.
"""
