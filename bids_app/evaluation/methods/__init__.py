"""What lets the search treat ready-made networks and users' transformers as network methods."""
