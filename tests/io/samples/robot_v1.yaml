# Version 1, as written by hand. Later versions must go on reading this file unchanged.
version: 1
description: The recycling robot
discount: gamma
assume: r_search > r_wait
transitions:
  high:
    search:
      - [alpha, high, r_search]
      - [1 - alpha, low, r_search]
    wait: [1, high, r_wait]
  low:
    search:
      - {probability: beta, next_state: low, reward: r_search}
      - {probability: 1 - beta, next_state: high, reward: -3}
    wait: [[1, low, r_wait]]
    recharge: {next_state: high}
