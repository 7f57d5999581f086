"""headstart beside the scripts that people write, each case as ratios within one run."""
