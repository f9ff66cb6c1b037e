version: 2
continuous: true
discount_rate: 0.05
reward: fee - fuel
reward_rates:
  1:
    serve:
      fuel: 1
transitions:
  0:
    open:
      - [lambda, 1, {fee: 3}]
    shut:
      - [1, 0, {fee: 0}]
  1:
    serve:
      - [2, 0, {fee: 0}]
