# "match" is won by repeating its observation, which is the seed modulo 4.

- rule: a callback's actions go to the rows whose observations it saw
  calls:
    - send:
        {
          op: evaluate,
          env: <env>,
          env_kwargs: { game: match },
          seeds: [0, 1, 2, 3, 5],
          policy: { echo: true },
        }
      expect: { episodes: 5, faults: 0, success_rate: 1 }
    - send:
        {
          op: evaluate,
          env: <env>,
          env_kwargs: { game: match },
          seeds: [0, 1, 2, 3],
          policy: { constant: 2 },
        }
      expect: { success_rate: 0.25 }

- rule: a task's seed keeps all 64 bits
  calls:
    - send:
        {
          op: evaluate,
          env: <env>,
          env_kwargs: { game: match },
          seeds: [18446744073709551615],
          policy: { constant: 3 },
        }
      expect: { episodes: 1, success_rate: 1 }

- rule: an ONNX model is uploaded and run in the server
  calls:
    - send:
        {
          op: evaluate,
          env: <env>,
          env_kwargs: { game: match },
          seeds: [0, 1, 2, 3],
          policy: { onnx: <onnx> },
        }
      expect: { episodes: 4, success_rate: 1 }

- rule: a callback's invalid action is an error, not a loss
  calls:
    - send: { op: evaluate, env: <env>, seeds: [0], policy: { constant: 9 } }
      expect: { error: { code: invalid_action } }
