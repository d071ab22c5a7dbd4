# yaml-language-server: $schema=schema.json
# Every key is explained in config/README.md. `scalestudy plan` checks this file.

cluster: # read under Slurm only
  # account: my-project
  # partition: compute

studies:
  nmt:
    workload: nmt-torch
    scale: replicas
    scaling: weak
    parameters:
      replicas: [1, 2, 4, 8] # those that do not fit the machine are skipped
      batch_size: 32
    derived:
      mem_mb: 400 + 900 * replicas
    repetitions: 3
    resources: {mem: "{mem_mb}M", time: 10m}

  # An LSTM translation model on 1 to 8 P100 GPUs, measured by the authors of
  # lcy-seso/dl_framework (see config/data/README.md).
  published:
    table: config/data/nmt_8_gpus.csv
    credit: the authors of lcy-seso/dl_framework
    scale: gpus
    scaling: weak
    series: [mode]
    metric: {kind: throughput, unit: words/s, column: words_per_s}
    predict: [16, 32, 64]
    forecast: {per_node: 8}
    plot: {x_label: GPUs}
