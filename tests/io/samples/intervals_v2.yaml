version: 2
discount: 0.5
nature: best
terminal: [end]
transitions:
  s:
    bet:
      - [0.4..0.8, s, 10]
      - ["1/7..q", end, 0]
    stop:
      - [1, end, 3]
