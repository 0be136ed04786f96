# The counter observes its number of steps. Its actions: 0 goes on, 1 wins, 2 loses, 3 throws.

- rule: a single environment steps to its verdict, and does not reset by itself
  calls:
    - send: { op: open, env: <env> }
    - send: { op: reset, seeds: [7] }
      expect: { rows: [{ observation: 0, info: { seed: 7 }, facts: { seed: 7 } }] }
    - send: { op: step, actions: [0] }
      expect:
        rows:
          - {
              observation: 1,
              reward: -0.25,
              terminated: false,
              truncated: false,
              info: { count: 1 },
              facts: {},
            }
    - send: { op: step, actions: [1] }
      expect:
        rows:
          - observation: 2
            reward: 1
            terminated: true
            truncated: false
            facts: { success: true, score: 0.75, env_return: 0.75 }
    - send: { op: step, actions: [0] }
      expect: { error: { code: needs_reset } }

- rule: a seed keeps all 64 bits, both ways
  calls:
    - send: { op: open, env: <env>, lanes: 2 }
    - send: { op: reset, seeds: [9007199254740993, 18446744073709551615] }
      expect:
        rows:
          - { info: { seed: 9007199254740993 }, facts: { seed: 9007199254740993 } }
          - { info: { seed: 18446744073709551615 }, facts: { seed: 18446744073709551615 } }

- rule: a seed of 0 is a seed, and no seed is not 0
  calls:
    - send: { op: open, env: <env>, lanes: 2 }
    - send: { op: reset, seeds: [null, 0] }
      expect: { rows: [{ info: {}, facts: {} }, { info: { seed: 0 }, facts: { seed: 0 } }] }

- rule: options reach the environment, and its info arrives whole
  calls:
    - send: { op: open, env: <env> }
    - send:
        {
          op: reset,
          options: &data { text: é, deep: { list: [1, 0.5, null], big: -9007199254740993 } },
        }
      expect: { rows: [{ info: *data }] }

- rule: the option "task" picks a named task
  calls:
    - send: { op: open, env: <env>, env_kwargs: { tasks: [a, b] } }
    - send: { op: reset, seeds: [1], options: { task: b } }
      expect: { rows: [{ facts: { seed: 1, task: b } }] }

- rule: by default, the step after an episode's end ignores its action and starts the next
  calls:
    - send: { op: open, env: <env>, lanes: 2 }
    - send: { op: reset }
    - send: { op: step, actions: [0, 2] }
      expect:
        rows:
          - { observation: 1, terminated: false, facts: {} }
          - observation: 1
            terminated: true
            facts: { success: false, score: 0.125, env_return: -0.25 }
            final: <absent>
    - send: { op: step, actions: [0, 1] }
      expect:
        rows:
          - { observation: 2, reward: -0.25 }
          - { observation: 0, reward: 0, terminated: false, info: {}, facts: {} }

- rule: in the same-step mode, the final observation is apart from the next episode's first
  calls:
    - send: { op: open, env: <env>, lanes: 3, autoreset: same_step }
    - send: { op: reset }
    - send: { op: step, actions: [0, 1, 0] }
    - send: { op: step, actions: [0, 2, 1] }
      expect:
        rows:
          - { observation: 2, info: { count: 2 }, facts: {}, final: <absent> }
          - observation: 0
            terminated: true
            info: {}
            facts: {}
            final:
              {
                observation: 1,
                info: { count: 1 },
                facts: { success: false, score: 0.125, env_return: -0.25 },
              }
          - observation: 0
            reward: 1
            final:
              {
                observation: 2,
                info: { count: 2 },
                facts: { success: true, score: 0.75, env_return: 0.75 },
              }

- rule: with autoreset disabled, an ended lane waits for a reset that names it
  calls:
    - send: { op: open, env: <env>, lanes: 3, autoreset: disabled }
    - send: { op: reset }
    - send: { op: step, actions: [0, 0, 1] }
    - send: { op: step, actions: [0, 0, 0] }
      expect: { error: { code: needs_reset } }
    - send: { op: reset, lanes: [2], seeds: [5] }
      expect: { rows: [{ observation: 0, facts: { seed: 5 } }] }
    - send: { op: step, actions: [0, 0, 0] }
      expect: { rows: [{ observation: 2 }, { observation: 2 }, { observation: 1 }] }

- rule: a budget ends in truncated, with the true last observation
  calls:
    - send: { op: open, env: <env>, max_episode_steps: 1 }
    - send: { op: reset }
    - send: { op: step, actions: [0] }
      expect: { rows: [{ observation: 1, terminated: false, truncated: true }] }

- rule: an episode that nothing can judge has a return but no verdict
  calls:
    - send:
        op: open
        env: <env>
        env_kwargs: &mirror { game: mirror, space: { kind: discrete, n: 2 }, first: 0, ends: true }
    - send: { op: reset }
    - send: { op: step, actions: [1] }
      expect: { rows: [{ facts: { env_return: 0 } }] }
    - send: { op: open, env: <env>, env_kwargs: *mirror, success: terminated }
    - send: { op: reset }
    - send: { op: step, actions: [1] }
      expect: { rows: [{ facts: { success: true, score: 1, env_return: 0 } }] }

- rule: a slow lane does not hold up another, and each gets its own answer
  optional: true
  calls:
    - send: { op: open, env: <env>, env_kwargs: { game: agent, gate: apart }, lanes: 2 }
    - send: { op: reset }
    - send: { op: step_apart, lanes: [0, 1], actions: [wait, open] }
      expect:
        rows:
          - { observation: { text: Heard., data: wait }, facts: {} }
          - { observation: { text: Heard., data: open }, facts: {} }

- rule: the answer to a cancelled step is not taken for the next one's
  optional: true
  calls:
    - send: { op: open, env: <env>, env_kwargs: { game: agent, gate: cancelled }, lanes: 2 }
    - send: { op: reset }
    - send: { op: abandon, lane: 0, action: wait }
    - send: { op: step_apart, lanes: [0, 1], actions: [next, open] }
      expect: { rows: [{ observation: { text: Heard., data: next } }, {}] }
