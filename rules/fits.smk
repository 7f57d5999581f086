rule disentangle:
    """Train TRED's disentangler, for each fold and for the whole subset."""
    input:
        needs_of("disentangle"),
    output:
        folder_of("disentangle"),
    log:
        log_of("disentangle"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(12000),
        runtime=growing(120),
        gpu=GPUS,
    params:
        job=job_file_of("disentangle"),
    shell:
        STEP


rule finetune:
    """Fit one method, seed and SPC, over its checkpoints, alphas and folds."""
    input:
        needs_of("finetune"),
    output:
        folder_of("finetune"),
    log:
        log_of("finetune"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(12000),
        runtime=growing(720),
        gpu=GPUS,
    params:
        job=job_file_of("finetune"),
    shell:
        STEP


rule represent:
    """Compute the features and attention maps that TRED's Figures 3 to 5 show."""
    input:
        needs_of("represent"),
    output:
        folder_of("represent"),
    log:
        log_of("represent"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(6000),
        runtime=growing(30),
        gpu=GPUS,
    params:
        job=job_file_of("represent"),
    shell:
        STEP


rule probe:
    """Score a new classifier for the source's task on the positive part, for TRED's Table 4."""
    input:
        needs_of("probe"),
    output:
        folder_of("probe"),
    log:
        log_of("probe"),
    conda:
        ENVIRONMENT
    threads: study.threads
    resources:
        mem_mb=growing(12000),
        runtime=growing(240),
        gpu=GPUS,
    params:
        job=job_file_of("probe"),
    shell:
        STEP
