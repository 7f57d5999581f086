rule search:
    """Find the best model for a folder of images, within a time."""
    input:
        needs_of("search"),
    output:
        receipt_of("search"),
    log:
        log_of("search"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("search"),
    params:
        jobs=bundle_of("search"),
    shell:
        BUNDLE


rule refit:
    """Train an experiment's winner again, to keep its weights."""
    input:
        needs_of("refit"),
    output:
        receipt_of("refit"),
    log:
        log_of("refit"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("refit"),
    params:
        jobs=bundle_of("refit"),
    shell:
        BUNDLE
