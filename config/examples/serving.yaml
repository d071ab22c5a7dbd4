# yaml-language-server: $schema=../schema.json
# How to divide a machine's cores between a server's replicas and their threads: docs/serving.md.
# Settings that need more cores than there are, are skipped unless the study oversubscribes.
studies:
  serve-threads: # one worker, one client: what threads do for one request
    workload: serve-torch
    scale: threads
    scaling: strong
    parameters:
      threads: [1, 2, 4, 8, 16, 32]
      concurrency: 1
    load: &load {duration_s: 5, warmup_s: 1}
    resources: &resources {time: 5m, mem: 3G}

  serve-binding: # whether it pays to pin each thread to a core
    workload: serve-torch
    scale: thread_binding
    scaling: compare
    parameters:
      thread_binding: [none, close]
      threads: [2, 4, 8]
      concurrency: 1
    load: *load
    resources: *resources

  serve-workers: # workers × threads, at low and high load
    workload: serve-torch
    scale: concurrency
    scaling: size
    parameters:
      replicas: [1, 2, 4]
      threads: [1, 2, 4]
      concurrency: [1, 8]
    oversubscribe: true
    cluster: {cores_per_node: 4} # or a large node would never be oversubscribed
    load: {<<: *load, latency_bound_s: 0.1}
    resources: *resources
