"""The stages, in order: find, plan and extract, limits, assemble, evaluate, write and report."""
