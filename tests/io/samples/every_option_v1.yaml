version: 1
discount: gamma
objective: min
horizon: 3
symbols:
  x: [positive]
assume: ["p > 0", "p < 1/2", "x < 5"]
terminal: [end, "(None)"]
initial:
  "no": 1/3
  7: 2/3
state_rewards:
  "(0, 1)": "-x"
  end: 1
final_rewards:
  "('7')": 4
grid:
  - ["(0, 1)", "#"]
  - [7, "('7')"]
transitions:
  "(0, 1)":
    go:
      - [p, "no", x]
      - ["1 - p", 7, -1/3]
    "('=1+1', True)":
      - [1, "('007')", "sqrt(2)"]
  end: {}
  "no":
    1:
      - [0.25, "('7')", 0.5]
      - [0.75, end, -2]
  7:
    "-":
      - [1, "('007')", 0]
  "('7')":
    "('#1')":
      - [1, "(None)", 0]
  "('007')":
    "γ, ↑":
      - [1, "(0, 1)", 1000000000000000000000000000000]
