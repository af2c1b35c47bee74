"""Who is analysed: typed labels, exclusions, related scans, and the checks for confounds."""
