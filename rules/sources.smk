rule weights:
    """Store timm's weights, or a weights file, as a source. Local, as it may download."""
    input:
        needs_of("weights"),
    output:
        receipt_of("weights"),
    log:
        log_of("weights"),
    localrule: True
    conda:
        environment
    threads: 1
    params:
        jobs=bundle_of("weights"),
    shell:
        BUNDLE


rule check:
    """Find the mistakes that need torch or the data, before any training."""
    input:
        needs_of("check"),
    output:
        receipt_of("check"),
    log:
        log_of("check"),
    conda:
        environment
    threads: 1
    resources:
        **resources_of("check"),
    params:
        jobs=bundle_of("check"),
    shell:
        BUNDLE


rule pretrain:
    """Train a source from scratch, and keep its checkpoints."""
    input:
        needs_of("pretrain"),
    output:
        receipt_of("pretrain"),
    log:
        log_of("pretrain"),
    priority: longest_first("pretrain")
    conda:
        environment
    threads: study.threads
    resources:
        **resources_of("pretrain"),
    params:
        jobs=bundle_of("pretrain"),
    shell:
        BUNDLE
