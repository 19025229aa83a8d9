name: killed
config:
  topology.max.spout.pending: 100
  topology.tick.tuple.freq.secs: 0.05
  topology.subprocess.timeout.secs: 120
  marks: ${scratch}
  input: ${scratch}/input

spouts:
  - id: sentences
    command: [python3, words.py, Sentences]
    outputFields: [number, sentence]
    config: {halt.at: 450}

bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs:
      - [python3, words.py, Split]
      - [word, sentence, at]
    parallelism: 2
    config: {halt.at: 150}
  - id: count
    command: [python3, words.py, Count]
    outputFields: [word, places]
    parallelism: 2
    numTasks: 3
    config: {halt.at: 300}

sinks:
  - {id: counts, address: "stdout:"}

streams:
  - {from: sentences, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: count, grouping: {type: FIELDS, args: [word]}}
  - {from: count, to: counts}
