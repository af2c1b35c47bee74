"""Splits of a cohort into training and test samples, and shuffles of its labels."""
