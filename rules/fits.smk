rule disentangle:
    """Train TRED's disentangler, for each fold and for the whole subset."""
    input:
        source=reads("disentangle", "source"),
        pack=reads("disentangle", "pack"),
        split=reads("disentangle", "split"),
        check=reads("disentangle", "check"),
    output:
        directory(WORK / "disentangle/{job}"),
    log:
        LOGS / "disentangle/{job}.log",
    benchmark:
        LOGS / "disentangle/{job}.tsv"
    priority: requests.longest_first("disentangle")
    group:
        requests.group("disentangle")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("disentangle"),
    params:
        job=str(JOBS / "disentangle/{job}.json"),
    shell:
        STEP


rule finetune:
    """Fit one method, seed and SPC, from each checkpoint of one source."""
    input:
        source=reads("finetune", "source"),
        pack=reads("finetune", "pack"),
        split=reads("finetune", "split"),
        disentangler=reads("finetune", "disentangler"),
        alpha=reads("finetune", "alpha"),
        check=reads("finetune", "check"),
    output:
        directory(WORK / "finetune/{job}"),
    log:
        LOGS / "finetune/{job}.log",
    benchmark:
        LOGS / "finetune/{job}.tsv"
    priority: requests.longest_first("finetune")
    group:
        requests.group("finetune")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("finetune"),
    params:
        job=str(JOBS / "finetune/{job}.json"),
    shell:
        STEP


rule select:
    """Choose a source and a checkpoint from the target's training images alone."""
    input:
        source=reads("select", "source"),
        pack=reads("select", "pack"),
        split=reads("select", "split"),
        check=reads("select", "check"),
    output:
        directory(WORK / "select/{job}"),
    log:
        LOGS / "select/{job}.log",
    benchmark:
        LOGS / "select/{job}.tsv"
    priority: requests.longest_first("select")
    group:
        requests.group("select")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("select"),
    params:
        job=str(JOBS / "select/{job}.json"),
    shell:
        STEP


rule represent:
    """Compute the features and attention maps that TRED's Figures 3 to 5 show."""
    input:
        source=reads("represent", "source"),
        pack=reads("represent", "pack"),
        split=reads("represent", "split"),
        disentangler=reads("represent", "disentangler"),
    output:
        directory(WORK / "represent/{job}"),
    log:
        LOGS / "represent/{job}.log",
    benchmark:
        LOGS / "represent/{job}.tsv"
    priority: requests.longest_first("represent")
    group:
        requests.group("represent")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("represent"),
    params:
        job=str(JOBS / "represent/{job}.json"),
    shell:
        STEP


rule represent_fit:
    """Compute the same for a fine-tuned model, which is trained once more for its weights."""
    input:
        source=reads("represent_fit", "source"),
        pack=reads("represent_fit", "pack"),
        split=reads("represent_fit", "split"),
        disentangler=reads("represent_fit", "disentangler"),
        alpha=reads("represent_fit", "alpha"),
        fits=reads("represent_fit", "fits"),
    output:
        directory(WORK / "represent_fit/{job}"),
    log:
        LOGS / "represent_fit/{job}.log",
    benchmark:
        LOGS / "represent_fit/{job}.tsv"
    priority: requests.longest_first("represent_fit")
    group:
        requests.group("represent_fit")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("represent_fit"),
    params:
        job=str(JOBS / "represent_fit/{job}.json"),
    shell:
        STEP


rule probe:
    """Score a new classifier for the source's task on the positive part, for TRED's Table 4."""
    input:
        source=reads("probe", "source"),
        pack=reads("probe", "pack"),
        split=reads("probe", "split"),
        disentangler=reads("probe", "disentangler"),
        task_pack=reads("probe", "task_pack"),
        task_split=reads("probe", "task_split"),
    output:
        directory(WORK / "probe/{job}"),
    log:
        LOGS / "probe/{job}.log",
    benchmark:
        LOGS / "probe/{job}.tsv"
    priority: requests.longest_first("probe")
    group:
        requests.group("probe")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("probe"),
    params:
        job=str(JOBS / "probe/{job}.json"),
    shell:
        STEP
