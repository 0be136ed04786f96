# The mirror shows `first`, then each action. Its info holds the action as the server decoded it.

- rule: a Box keeps its shape, row-major, and its actions are not clipped
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: box, low: -1, high: [[1, 2, 3], [4, 5, .inf]], shape: [2, 3] }
          first: [[0, 0.5, 1], [-1, 2, 3]]
      expect:
        observation_space: { kind: box, dtype: float32, shape: [2, 3], high: [1, 2, 3, 4, 5, .inf] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [[0, 0.5, 1], [-1, 2, 3]]
          - observation: [[0, 0.5, 1], [-1, 2, 3]]
    - send:
        op: step
        actions:
          - [[1, 2, 3], [4, 5, 6]]
          - [[-9, 0.25, 0], [0, 0, .inf]]
      expect:
        rows:
          - observation: [[1, 2, 3], [4, 5, 6]]
            info: { got: [[1, 2, 3], [4, 5, 6]] }
          - observation: [[-9, 0.25, 0], [0, 0, .inf]]
            info: { got: [[-9, 0.25, 0], [0, 0, .inf]] }

- rule: a float64 keeps every digit
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: box, low: 0, high: 1, shape: [1], dtype: float64 }
          first: [0.1]
      expect:
        observation_space: { kind: box, dtype: float64, shape: [1] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [0.1]
    - send:
        op: step
        actions:
          - [0.30000000000000004]
      expect:
        rows:
          - observation: [0.30000000000000004]
            info: { got: [0.30000000000000004] }

- rule: a float16 is read as a number, not as its bits
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: box, low: -2, high: 2, shape: [3], dtype: float16 }
          first: [1.5, -0.25, 5.960464477539063e-8]
      expect:
        observation_space: { kind: box, dtype: float16, low: [-2, -2, -2] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [1.5, -0.25, 5.960464477539063e-8]
    - send:
        op: step
        actions:
          - [-1.75, 0, 1024]
      expect:
        rows:
          - observation: [-1.75, 0, 1024]
            info: { got: [-1.75, 0, 1024] }

- rule: an int64 keeps all 64 bits
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: box, low: 0, high: 1, shape: [2], dtype: int64 }
          first: [9007199254740993, -9223372036854775807]
      expect:
        observation_space: { kind: box, dtype: int64 }
    - send: { op: reset }
      expect:
        rows:
          - observation: [9007199254740993, -9223372036854775807]
    - send:
        op: step
        actions:
          - [9223372036854775807, -9007199254740993]
      expect:
        rows:
          - observation: [9223372036854775807, -9007199254740993]
            info: { got: [9223372036854775807, -9007199254740993] }

- rule: a uint64 keeps its top bit
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: box, low: 0, high: 1, shape: [1], dtype: uint64 }
          first: [18446744073709551615]
      expect:
        observation_space: { kind: box, dtype: uint64 }
    - send: { op: reset }
      expect:
        rows:
          - observation: [18446744073709551615]
    - send:
        op: step
        actions:
          - [9223372036854775809]
      expect:
        rows:
          - observation: [9223372036854775809]
            info: { got: [9223372036854775809] }

- rule: narrow integers keep their signs
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space:
            kind: tuple
            spaces:
              - { kind: box, low: 0, high: 1, shape: [], dtype: int8 }
              - { kind: box, low: 0, high: 1, shape: [], dtype: uint8 }
              - { kind: box, low: 0, high: 1, shape: [], dtype: int16 }
              - { kind: box, low: 0, high: 1, shape: [], dtype: uint16 }
              - { kind: box, low: 0, high: 1, shape: [], dtype: int32 }
              - { kind: box, low: 0, high: 1, shape: [], dtype: uint32 }
          first: [-128, 255, -32768, 65535, -2147483648, 4294967295]
      expect:
        observation_space: { kind: tuple }
    - send: { op: reset }
      expect:
        rows:
          - observation: [-128, 255, -32768, 65535, -2147483648, 4294967295]
    - send:
        op: step
        actions:
          - [-1, 128, -2, 32768, -3, 2147483648]
      expect:
        rows:
          - observation: [-1, 128, -2, 32768, -3, 2147483648]
            info: { got: [-1, 128, -2, 32768, -3, 2147483648] }

- rule: a Box of bools holds true and false
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: box, low: 0, high: 1, shape: [2], dtype: bool }
          first: [true, false]
      expect:
        observation_space: { kind: box, dtype: bool }
    - send: { op: reset }
      expect:
        rows:
          - observation: [true, false]
    - send:
        op: step
        actions:
          - [false, true]
      expect:
        rows:
          - observation: [false, true]
            info: { got: [false, true] }

- rule: a Discrete keeps its start
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: discrete, n: 3, start: -1 }
          first: -1
      expect:
        observation_space: { kind: discrete, n: 3, start: -1 }
    - send: { op: reset }
      expect:
        rows:
          - observation: -1
          - observation: -1
    - send:
        op: step
        actions:
          - 1
          - -1
      expect:
        rows:
          - observation: 1
            info: { got: 1 }
          - observation: -1
            info: { got: -1 }

- rule: a MultiDiscrete has a range for each element
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: multi_discrete, nvec: [2, 300] }
          first: [1, 299]
      expect:
        observation_space: { kind: multi_discrete, shape: [2], nvec: [2, 300] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [1, 299]
          - observation: [1, 299]
    - send:
        op: step
        actions:
          - [0, 256]
          - [1, 7]
      expect:
        rows:
          - observation: [0, 256]
            info: { got: [0, 256] }
          - observation: [1, 7]
            info: { got: [1, 7] }

- rule: a MultiBinary holds zeros and ones
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: multi_binary, n: 3 }
          first: [1, 0, 1]
      expect:
        observation_space: { kind: multi_binary, shape: [3] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [1, 0, 1]
    - send:
        op: step
        actions:
          - [0, 1, 1]
      expect:
        rows:
          - observation: [0, 1, 1]
            info: { got: [0, 1, 1] }

- rule: a Text is any Unicode, and is not read as JSON
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: text }
          first: "naïve 🙂\n"
      expect:
        observation_space: { kind: text }
    - send: { op: reset }
      expect:
        rows:
          - observation: "naïve 🙂\n"
          - observation: "naïve 🙂\n"
    - send:
        op: step
        actions:
          - ""
          - '{"$int": "1"}'
      expect:
        rows:
          - observation: ""
            info: { got: "" }
          - observation: '{"$int": "1"}'
            info: { got: '{"$int": "1"}' }

- rule: a Dict's columns follow its keys' own order, depth first
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space:
            kind: dict
            spaces:
              z: { kind: discrete, n: 9 }
              a: { kind: tuple, spaces: [{ kind: text }, { kind: discrete, n: 9 }] }
              m: { kind: discrete, n: 9 }
          keys: [z, a, m]
          first: { z: 1, a: [x, 2], m: 3 }
      expect:
        observation_space:
          { kind: dict, keys: [z, a, m], spaces: [{ kind: discrete }, { kind: tuple }, { n: 9 }] }
    - send: { op: reset }
      expect:
        rows:
          - observation: { z: 1, a: [x, 2], m: 3 }
          - observation: { z: 1, a: [x, 2], m: 3 }
    - send:
        op: step
        actions:
          - { z: 4, a: [y, 5], m: 6 }
          - { z: 7, a: [w, 8], m: 0 }
      expect:
        rows:
          - observation: { z: 4, a: [y, 5], m: 6 }
            info: { got: { z: 4, a: [y, 5], m: 6 } }
          - observation: { z: 7, a: [w, 8], m: 0 }
            info: { got: { z: 7, a: [w, 8], m: 0 } }

- rule: a Sequence may differ in length from lane to lane
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: sequence, feature: { kind: discrete, n: 5 } }
          first: [4]
      expect:
        observation_space: { kind: sequence, feature: { kind: discrete, n: 5 } }
    - send: { op: reset }
      expect:
        rows:
          - observation: [4]
          - observation: [4]
    - send:
        op: step
        actions:
          - []
          - [1, 2, 3]
      expect:
        rows:
          - observation: []
            info: { got: [] }
          - observation: [1, 2, 3]
            info: { got: [1, 2, 3] }

- rule: a OneOf is an index and a value
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: one_of, spaces: [{ kind: discrete, n: 5 }, { kind: text }] }
          first: [1, one]
      expect:
        observation_space: { kind: one_of, spaces: [{ kind: discrete }, { kind: text }] }
    - send: { op: reset }
      expect:
        rows:
          - observation: [1, one]
          - observation: [1, one]
    - send:
        op: step
        actions:
          - [0, 4]
          - [1, two]
      expect:
        rows:
          - observation: [0, 4]
            info: { got: [0, 4] }
          - observation: [1, two]
            info: { got: [1, two] }

- rule: a Graph has nodes, edges and links
  calls:
    - send:
        op: open
        env: <env>
        lanes: 1
        env_kwargs:
          game: mirror
          space: { kind: graph, node: { kind: discrete, n: 5 }, edge: { kind: discrete, n: 2 } }
          first: { nodes: [1, 2], edges: [1], edge_links: [[0, 1]] }
      expect:
        observation_space: { kind: graph, node: { n: 5 }, edge: { n: 2 } }
    - send: { op: reset }
      expect:
        rows:
          - observation: { nodes: [1, 2], edges: [1], edge_links: [[0, 1]] }
    - send:
        op: step
        actions:
          - { nodes: [4, 3], edges: [0], edge_links: [[1, 0]] }
      expect:
        rows:
          - observation: { nodes: [4, 3], edges: [0], edge_links: [[1, 0]] }
            info: { got: { nodes: [4, 3], edges: [0], edge_links: [[1, 0]] } }

- rule: JSON keeps large integers, infinities and keys that look like tags
  calls:
    - send:
        op: open
        env: <env>
        lanes: 2
        env_kwargs:
          game: mirror
          space: { kind: json }
          first: { big: 9007199254740993, list: [null, true, -.inf] }
      expect:
        observation_space: { kind: json }
    - send: { op: reset }
      expect:
        rows:
          - observation: { big: 9007199254740993, list: [null, true, -.inf] }
          - observation: { big: 9007199254740993, list: [null, true, -.inf] }
    - send:
        op: step
        actions:
          - { $key: 1, other: -9007199254740993 }
          - [.inf, 0.5]
      expect:
        rows:
          - observation: { $key: 1, other: -9007199254740993 }
            info: { got: { $key: 1, other: -9007199254740993 } }
          - observation: [.inf, 0.5]
            info: { got: [.inf, 0.5] }

- rule: an agent acts with a string or a tool call, and observes text and data
  calls:
    - send: { op: open, env: <env>, env_kwargs: { game: agent }, lanes: 2 }
      expect:
        observation_space:
          { kind: dict, keys: [text, data], spaces: [{ kind: text }, { kind: json }] }
        action_space: { kind: agent_action, tools: [say] }
    - send: { op: reset }
    - send: { op: step, actions: [hello, { name: say, arguments: { word: hi } }] }
      expect:
        rows:
          - observation: { text: Heard., data: hello }
          - observation: { text: Heard., data: { name: say, arguments: { word: hi } } }
