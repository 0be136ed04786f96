- rule: a wrong or missing token is refused as unauthenticated
  calls:
    - send: { op: connect, address: <address>, token: wrong }
      expect: { error: { code: unauthenticated, message: <has token> } }
    - send: { op: connect, address: <address> }
      expect: { error: { code: unauthenticated } }

- rule: a server that cannot be reached is unavailable, and its address is named
  calls:
    - send: { op: connect, address: <dead server> }
      expect: { error: { code: unavailable, message: <has 127.0.0.1> } }

- rule: a client sends its version, and stops when the server needs a later one
  calls:
    - send: { op: connect, address: <newer server> }
      expect: { error: { code: version_mismatch, message: <has 999.0.0> } }

- rule: an environment is described without being opened
  calls:
    - send: { op: describe, env: <env> }
      expect:
        observation_space: { kind: discrete, n: 6, start: 0 }
        action_space: { kind: discrete, n: 4, start: 0 }
        step_limit: 5

- rule: named tasks are listed with their attributes
  calls:
    - send:
        { op: tasks, env: <env>, env_kwargs: { tasks: [a, { id: b, attributes: { level: 2 } }] } }
      expect: { tasks: [{ id: a }, { id: b, attributes: { level: 2 } }] }
