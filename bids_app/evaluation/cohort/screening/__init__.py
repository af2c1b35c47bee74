"""Checks whether something other than the brain gives the target away."""
