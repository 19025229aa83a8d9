name: storm-word-count
delivery: at-least-once

spouts:
  - id: sentences
    command: [python3, words.py, Sentences]
    outputFields: [sentence]

bolts:
  - id: split
    command: [python3, words.py, Split]
    outputFields: [word]
    parallelism: 2
  - id: count
    command: [python3, words.py, Count]
    outputFields: [word, count]
    parallelism: 2
    config:
      topology.tick.tuple.freq.secs: 1

sinks:
  - id: counts
    address: "stdout:"

streams:
  - {from: sentences, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: count, grouping: {type: FIELDS, args: [word]}}
  - {from: count, to: counts}
