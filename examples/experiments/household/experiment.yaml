# An agent with a memory learns to do household tasks. It needs no model and no key.
#
#   rigline experiment examples/experiments/household/experiment.yaml
name: household-memory
env: household
agent: js:agent.ts
splits:
  train: { split: train }
  test: { split: [test, ood] }
train_size: 160
batch_size: 10
views:
  id_test: { filter: { split: test } }
  ood_test: { filter: { split: ood } } # no room, furniture or object of the train houses
replay: { every: 16 }
methods:
  habits: { updater: js:learn-habits.ts }
  memorise: { updater: js:memorise.ts }
