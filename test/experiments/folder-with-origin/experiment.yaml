env: cartpole
success: { return_at_least: 20 }
agent: random
state: notes.txt
splits: { train: 0-1, test: [1000000] }
data: data
