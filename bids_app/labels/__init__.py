"""What a labels table means: missing values, classes, sites, families, and who is left out."""
