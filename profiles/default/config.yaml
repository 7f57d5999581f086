# Snakemake reads this file on every run of the workflow.

# An output's name already holds the fingerprint of its settings, inputs and code version.
# The other triggers would retrain finished fits after changes that alter no number.
rerun-triggers: [mtime, params]
rerun-incomplete: true
keep-going: true
scheduler: greedy
