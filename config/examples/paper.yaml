# yaml-language-server: $schema=../schema.json
# Others' published results, redrawn with models and forecasts. Nothing is run. The sources are
# described in config/data/README.md.
studies:
  gpus:
    table: config/data/nmt_8_gpus.csv
    credit: the authors of lcy-seso/dl_framework, on P100 GPUs
    scale: gpus
    scaling: weak
    series: [mode]
    metric: {kind: throughput, unit: words/s, column: words_per_s}
    predict: [12, 16]
    forecast: {per_node: 8}
    plot:
      x_label: GPUs
      labels:
        mode: Mode
        parameter_server_cudnn_lstm: Parameter server, cuDNN
        parameter_server_dynamic_rnn: Parameter server, dynamic RNN
        all_reduce_dynamic_rnn: All-reduce, dynamic RNN

  threads:
    table: config/data/serving_threads.csv
    credit: &note 'the note "Pracitice: Inference Server with CPU"'
    scale: threads
    scaling: strong
    metric: {kind: throughput, unit: requests/s, column: requests_per_s}
    exclude: [{threads: 32, reason: other load on the machine blocked it}]
    predict: [32]
    plot: {x_label: Threads, labels: {threads: One worker}}

  workers-high-load: &workers
    table: config/data/serving_workers.csv
    credit: *note
    scale: setting
    scaling: compare
    metric: {kind: throughput, unit: requests/s, column: high_load_requests_per_s}
    plot: {x_label: Workers × threads, labels: {workers-high-load: High load}, overlay: workers-low-load}

  workers-low-load:
    <<: *workers
    metric: {kind: time, unit: ms, column: low_load_ms}
    plot: {x_label: Workers × threads, y_label: Response time (ms), labels: {workers-low-load: Low load}}
