# yaml-language-server: $schema=../schema.json
# Ordinary programs as workloads: a printed metric, a problem size, and a comparison.
studies:
  hashing:
    command: >-
      python3 -c "import hashlib, timeit; data = bytes(2**26);
      [print('MiB/s', 64 / t) for t in timeit.repeat(lambda: hashlib.sha256(data), number=1)]"
    scale: replicas
    scaling: weak
    parameters:
      replicas: [1, 2, 4, 8]
    metric: {kind: throughput, unit: MiB/s, pattern: 'MiB/s (\S+)', warmup: 1, ranks: sum}
    resources: {time: 2m}

  sorting:
    command: seq {lines} | sort --numeric-sort --reverse >/dev/null
    scale: lines
    scaling: size
    parameters:
      lines: [1e5, 3e5, 1e6, 3e6]
    resources: {time: 2m}

  compression:
    command: seq 2000000 | gzip -{level} >/dev/null
    scale: level
    scaling: compare
    parameters:
      level: [9, 6, 1]
    resources: {time: 2m}
