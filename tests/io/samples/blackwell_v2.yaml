version: 2
discount: 1
criterion: blackwell
reward: output
initial: ok
transitions:
  ok:
    fast:
      - [0.7, ok, {output: 10, wear: 2}]
      - [0.3, worn, {output: 10, wear: 2}]
    slow:
      - [1, ok, {output: 4, wear: 0}]
  worn:
    repair:
      - [1, ok, {output: 0, wear: 5}]
