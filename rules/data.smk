rule download:
    """Fetch a file and check its checksum. Local, as compute nodes may have no network."""
    input:
        needs_of("download"),
    output:
        folder_of("download"),
    log:
        log_of("download"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(240),
        gpu=0,
    params:
        job=job_file_of("download"),
    shell:
        STEP


rule pack:
    """Decode a dataset once into uint8 HDF5."""
    input:
        needs_of("pack"),
    output:
        folder_of("pack"),
    log:
        log_of("pack"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(4000),
        runtime=growing(120),
        gpu=0,
    params:
        job=job_file_of("pack"),
    shell:
        STEP


rule split:
    """Choose a task's classes, training subset and scored images."""
    input:
        needs_of("split"),
    output:
        folder_of("split"),
    log:
        log_of("split"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
        gpu=0,
    params:
        job=job_file_of("split"),
    shell:
        STEP
