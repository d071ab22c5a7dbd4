# yaml-language-server: $schema=../schema.json
# A program with a known answer, to check a new machine or cluster. It sleeps for 0.4 + 3.2/p
# seconds, so its speedups are 1, 1.8, 3 and 4.5.
studies:
  amdahl:
    command: sleep {seconds}
    scale: replicas
    scaling: strong
    parameters:
      replicas: [1, 2, 4, 8]
    derived:
      seconds: 0.4 + 3.2 / replicas
    oversubscribe: true # sleeping needs no core
    resources: {time: 2m}
