rule list_mpi_calls:
    """List each rank's time, calls and bytes in each MPI function, in mpi.csv."""
    input:
        inputs_of("list_mpi_calls"),
    output:
        outputs_of("list_mpi_calls"),
    log:
        log_of("list_mpi_calls"),
    localrule: True
    conda:
        no_environment
    params:
        command=command_of("list_mpi_calls"),
    message:
        "Making {output[0]}"
    shell:
        "{params.command} >{log:q} 2>&1"
