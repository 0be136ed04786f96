- rule: a Stage moves the start, and the episode names its wrapper set
  calls:
    - send: { op: open, env: <env>, wrappers: [{ stage: { actions: [0, 0] } }] }
    - send: { op: reset, seeds: [3] }
      expect: { rows: [{ observation: 2, facts: { seed: 3, wrapper_set: <any> } }] }

- rule: a Stage that ends the episode is refused
  calls:
    - send: { op: open, env: <env>, wrappers: [{ stage: { actions: [1] } }] }
    - send: { op: reset }
      expect: { error: { code: stage_refused } }

- rule: a blocked action is reported on its own row
  calls:
    - send:
        {
          op: open,
          env: <env>,
          lanes: 2,
          wrappers: [{ contract: { use: block_actions, actions: [1] } }],
        }
    - send: { op: reset }
    - send: { op: step, actions: [0, 1] }
      expect:
        { rows: [{ observation: 1, facts: {} }, { observation: 0, facts: { blocked: <any> } }] }

- rule: a Chain reports its hand-off, and each leg's verdict
  calls:
    - send: { op: open, env: <env>, wrappers: [{ chain: { then: [{ env: <env> }], budget: 9 } }] }
    - send: { op: reset }
    - send: { op: step, actions: [1] }
      expect:
        {
          rows: [{ observation: 0, terminated: false, facts: { hand_off: <has environment.mjs> } }],
        }
    - send: { op: step, actions: [2] }
      expect:
        rows:
          - terminated: true
            facts:
              success: false
              score: <any>
              env_return: 0.75
              legs:
                - { env: <any>, ran: true, success: true, score: 0.75 }
                - { env: <any>, ran: true, success: false, score: 0.125 }
