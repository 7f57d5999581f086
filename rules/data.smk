rule download:
    """Fetch a file and check its checksum. Local, as compute nodes may have no network."""
    output:
        directory(WORK / "download/{job}"),
    log:
        LOGS / "download/{job}.log",
    benchmark:
        LOGS / "download/{job}.tsv"
    localrule: True
    conda:
        environment
    threads: 1
    params:
        job=str(JOBS / "download/{job}.json"),
    shell:
        STEP


rule pack:
    """Decode a dataset once into uint8 HDF5."""
    input:
        download=reads("pack", "download"),
        sized_for=reads("pack", "sized_for"),
    output:
        directory(WORK / "pack/{job}"),
    log:
        LOGS / "pack/{job}.log",
    benchmark:
        LOGS / "pack/{job}.tsv"
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("pack"),
    params:
        job=str(JOBS / "pack/{job}.json"),
    shell:
        STEP


rule unlabelled:
    """Pack images without labels, and find those that show a test image."""
    input:
        pack=reads("unlabelled", "pack"),
    output:
        directory(WORK / "unlabelled/{job}"),
    log:
        LOGS / "unlabelled/{job}.log",
    benchmark:
        LOGS / "unlabelled/{job}.tsv"
    conda:
        environment
    threads: study.threads
    resources:
        **requests.resources("unlabelled"),
    params:
        job=str(JOBS / "unlabelled/{job}.json"),
    shell:
        STEP


rule split:
    """Choose a task's classes, training subset and scored images."""
    input:
        pack=reads("split", "pack"),
        packs_of_sources=reads("split", "packs_of_sources"),
        check=reads("split", "check"),
    output:
        directory(WORK / "split/{job}"),
    log:
        LOGS / "split/{job}.log",
    benchmark:
        LOGS / "split/{job}.tsv"
    localrule: True
    conda:
        environment
    threads: 1
    params:
        job=str(JOBS / "split/{job}.json"),
    shell:
        STEP
