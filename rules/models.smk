rule search:
    """Find the best model for a folder of images, within a time."""
    input:
        source=reads("search", "source"),
        pack=reads("search", "pack"),
        split=reads("search", "split"),
        unlabelled=reads("search", "unlabelled"),
    output:
        directory(WORK / "search/{job}"),
    log:
        LOGS / "search/{job}.log",
    benchmark:
        LOGS / "search/{job}.tsv"
    priority: requests.longest_first("search")
    group:
        requests.group("search")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("search"),
    params:
        job=str(JOBS / "search/{job}.json"),
    shell:
        STEP


rule refit:
    """Train an experiment's winner again, to keep its weights."""
    input:
        fits=reads("refit", "fits"),
        source=reads("refit", "source"),
        pack=reads("refit", "pack"),
        split=reads("refit", "split"),
        disentangler=reads("refit", "disentangler"),
    output:
        directory(WORK / "refit/{job}"),
    log:
        LOGS / "refit/{job}.log",
    benchmark:
        LOGS / "refit/{job}.tsv"
    priority: requests.longest_first("refit")
    group:
        requests.group("refit")
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("refit"),
    params:
        job=str(JOBS / "refit/{job}.json"),
    shell:
        STEP
