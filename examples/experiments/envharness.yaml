# EnvHarness's experiment: do skills from rigged tasks beat skills from plain ones?
#
#   RIGLINE_MODEL=provider/name rigline experiment examples/experiments/envharness.yaml
#
# The report compares the three methods on success and on steps, on unwrapped held-out tasks.
env: household
agent: llm
train_size: 30
batch_size: 10
val_size: 30
views:
  id_test: { filter: { split: test }, size: 100 }
  ood_test: { filter: { split: ood }, size: 100 }
budget: { tokens: 50000000 } # for each method
methods:
  no_skills: { updater: none }
  plain_skills: { updater: skill_bank }
  rigged_skills:
    updater: skill_bank
    rigger: { designer: llm, max_steps: 40000 }
