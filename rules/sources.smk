rule weights:
    """Store timm's weights, or a weights file, as a source. Local, as it may download."""
    input:
        needs_of("weights"),
    output:
        folder_of("weights"),
    log:
        log_of("weights"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
        gpu=0,
    params:
        job=job_file_of("weights"),
    shell:
        STEP


rule check:
    """Find the mistakes that need torch or the data, before any training."""
    input:
        needs_of("check"),
    output:
        folder_of("check"),
    log:
        log_of("check"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(20),
        gpu=0,
    params:
        job=job_file_of("check"),
    shell:
        STEP


rule pretrain:
    """Train a source from scratch, and keep its checkpoints."""
    input:
        needs_of("pretrain"),
    output:
        folder_of("pretrain"),
    log:
        log_of("pretrain"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(8000),
        runtime=growing(720),
        gpu=GPUS,
    params:
        job=job_file_of("pretrain"),
    shell:
        STEP
