name: kafka-words
delivery: exactly-once

spouts:
  - {id: sentences, address: "${in}", outputFields: [offset, value]}

bolts:
  - id: split
    command: [python3, words.py, Split]
    outputFields: [word, sentence, at]
    parallelism: 2
    stateless: true

sinks:
  - {id: words, address: "${out}", key: word}

streams:
  - {from: sentences, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: words}
