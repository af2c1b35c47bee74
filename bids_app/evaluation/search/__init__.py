"""The nested search: for each method, which candidate each training set chooses, and its scores."""
