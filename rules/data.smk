rule download:
    """Fetch a file and check its checksum. Local, as compute nodes may have no network."""
    input:
        needs_of("download"),
    output:
        receipt_of("download"),
    log:
        log_of("download"),
    localrule: True
    conda:
        environment
    threads: 1
    params:
        jobs=bundle_of("download"),
    shell:
        BUNDLE


rule pack:
    """Decode a dataset once into uint8 HDF5."""
    input:
        needs_of("pack"),
    output:
        receipt_of("pack"),
    log:
        log_of("pack"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("pack"),
    params:
        jobs=bundle_of("pack"),
    shell:
        BUNDLE


rule split:
    """Choose a task's classes, training subset and scored images."""
    input:
        needs_of("split"),
    output:
        receipt_of("split"),
    log:
        log_of("split"),
    localrule: True
    conda:
        environment
    threads: 1
    params:
        jobs=bundle_of("split"),
    shell:
        BUNDLE
