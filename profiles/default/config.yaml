# Snakemake reads this file on every run of the workflow.

# An output's name already holds the fingerprint of its settings, inputs and code version, and it
# appears whole or not at all. So Snakemake's own records could only cause needless reruns.
rerun-triggers: [mtime]
drop-metadata: true
ignore-incomplete: true

# The workflow takes a lock of its own, which a killed run does not leave behind.
nolock: true

keep-going: true
scheduler: greedy
