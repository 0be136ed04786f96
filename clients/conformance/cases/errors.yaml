- rule: a unary call's error keeps Rigline's code, not only gRPC's status
  calls:
    - send: { op: describe, env: no-such-environment }
      expect: { error: { code: unknown_environment, message: <has no-such-environment> } }

- rule: a stream that cannot open gives the code and the cause
  calls:
    - send: { op: open, env: <env>, wrappers: [{ contract: { use: no_such_hook } }] }
      expect: { error: { code: invalid_wrappers, message: <has no_such_hook> } }

- rule: a step before any reset is refused, and the stream goes on
  calls:
    - send: { op: open, env: <env> }
    - send: { op: step, actions: [0] }
      expect: { error: { code: needs_reset } }
    - send: { op: reset }
      expect: { rows: [{ observation: 0 }] }

- rule: an action out of range is refused, and no lane steps
  calls:
    - send: { op: open, env: <env>, lanes: 2 }
    - send: { op: reset }
    - send: { op: step, actions: [0, 4] }
      expect: { error: { code: invalid_action } }
    - send: { op: step, actions: [0, 0] }
      expect: { rows: [{ observation: 1 }, { observation: 1 }] }

- rule: a fraction is not rounded into a discrete action
  calls:
    - send: { op: open, env: <env> }
    - send: { op: reset }
    - send: { op: step, actions: [0.5] }
      expect: { error: { code: invalid_action } }

- rule: a wrong shape, a NaN or a wrong number of actions is refused
  calls:
    - send:
        op: open
        env: <env>
        env_kwargs:
          { game: mirror, space: { kind: box, low: 0, high: 1, shape: [2] }, first: [0, 0] }
        lanes: 2
    - send: { op: reset }
    - send: { op: step, actions: [[0, 0, 0], [0, 0, 0]] }
      expect: { error: { code: invalid_action } }
    - send: { op: step, actions: [[0, 0], [0, .nan]] }
      expect: { error: { code: invalid_action } }
    - send: { op: step, actions: [[0, 0]] }
      expect: { error: { code: invalid_action } }
