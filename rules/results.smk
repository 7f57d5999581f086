# fits.csv, and each table and figure, under the name that the study gives it.
for result in plan.results:

    rule:
        name:
            "collect" if result is plan.collect else result.name
        input:
            folders(result.needs),
        output:
            [str(path) for path in result.outputs(plan.workspace)],
        log:
            str(plan.workspace.log(f"{result.step}/{result.name}")),
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=growing(2000),
            runtime=growing(20),
            gpu=0,
        params:
            job=str(plan.workspace.job_file(result.id)),
        shell:
            STEP
