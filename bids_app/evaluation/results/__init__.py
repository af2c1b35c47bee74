"""From predictions and searches to the tables of `Results`."""
