rule disentangle:
    """Train TRED's disentangler, for each fold and for the whole subset."""
    input:
        needs_of("disentangle"),
    output:
        receipt_of("disentangle"),
    log:
        log_of("disentangle"),
    priority: longest_first("disentangle")
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("disentangle"),
    params:
        jobs=bundle_of("disentangle"),
    shell:
        BUNDLE


rule finetune:
    """Fit one method, seed and SPC, or run a bundle of such jobs with what they need."""
    input:
        needs_of("finetune"),
    output:
        receipt_of("finetune"),
    log:
        log_of("finetune"),
    priority: longest_first("finetune")
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("finetune"),
    params:
        jobs=bundle_of("finetune"),
    shell:
        BUNDLE


rule select:
    """Choose a source and a checkpoint from the target's training images alone."""
    input:
        needs_of("select"),
    output:
        receipt_of("select"),
    log:
        log_of("select"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("select"),
    params:
        jobs=bundle_of("select"),
    shell:
        BUNDLE


rule represent:
    """Compute the features and attention maps that TRED's Figures 3 to 5 show."""
    input:
        needs_of("represent"),
    output:
        receipt_of("represent"),
    log:
        log_of("represent"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("represent"),
    params:
        jobs=bundle_of("represent"),
    shell:
        BUNDLE


rule probe:
    """Score a new classifier for the source's task on the positive part, for TRED's Table 4."""
    input:
        needs_of("probe"),
    output:
        receipt_of("probe"),
    log:
        log_of("probe"),
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("probe"),
    params:
        jobs=bundle_of("probe"),
    shell:
        BUNDLE
