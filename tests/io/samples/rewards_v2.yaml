version: 2
discount: 0.9
reward: output*price - wear
constraints: ["wear <= 10", "output + wear >= 1/3"]
initial: ok
state_rewards:
  worn:
    wear: 0.5
durations:
  worn:
    repair: 2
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
