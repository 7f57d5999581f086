# fits.csv, and each table and figure, under the name that the study gives it. `partial` has no
# output that could be current, so it runs whenever it is asked for.
for result in [*plan.results, plan.partial] if plan else []:

    rule:
        name:
            result.rule
        input:
            needs_of_result(result),
        output:
            [] if result is plan.partial else [str(path) for path in result.outputs(workspace)],
        log:
            str(workspace.log(f"{result.step}/{result.name}")),
        localrule: True
        conda:
            environment
        threads: 1
        params:
            job=str(workspace.job_file(result.id)),
        shell:
            STEP
