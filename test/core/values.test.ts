import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkActions } from "../../src/core/actions.js";
import { batchOf, hashRow, readValue, spreadRows, takeRows } from "../../src/core/batch.js";
import { allocate, numberAt, setScalar } from "../../src/core/dtypes.js";
import { canonicalJson, mergeObjectTexts, parseJson, stringifyJson } from "../../src/core/json.js";
import { misfit } from "../../src/core/membership.js";
import { Random } from "../../src/core/random.js";
import { sampleValue } from "../../src/core/sample.js";
import { box, dict, discrete, sameSpace, tensorSpace } from "../../src/core/spaces.js";
import { decodeColumn, encodeColumn } from "../../src/wire/batch.js";
import { loadProtos } from "../../src/wire/definitions.js";
import { decodeSpace, encodeSpace } from "../../src/wire/space.js";

const protos = loadProtos("rigline/v1");
const overTheWire = (name, message) => {
  const { serialize, deserialize } = protos[`rigline.v1.${name}`];
  return deserialize(serialize(message));
};

const shape = fc.array(fc.integer({ min: 1, max: 3 }), { maxLength: 2 });
const { space: anySpace } = fc.letrec((tie) => ({
  space: fc.oneof(
    { maxDepth: 2 },
    fc
      .tuple(shape, fc.constantFrom("float16", "float32", "float64"))
      .map(([s, dtype]) => box(-2, Infinity, s, dtype)),
    fc
      .tuple(shape, fc.constantFrom("int8", "uint8", "int64", "uint32", "bool"))
      .map(([s, dtype]) => box(0, 1, s, dtype)),
    fc.integer({ min: -5, max: 5 }).map((start) => discrete(3, start)),
    shape.map((s) => tensorSpace("multi_discrete", "int32", s, -1, 4)),
    shape.map((s) => tensorSpace("multi_binary", "int8", s, 0, 1)),
    fc.constant({ kind: "text", minLength: 1, maxLength: 5, charset: "aé😀" }),
    fc.tuple(tie("space"), tie("space")).map(([z, a]) => dict({ z, a })),
    fc
      .array(tie("space"), { minLength: 1, maxLength: 2 })
      .map((spaces) => ({ kind: "tuple", spaces })),
    fc
      .array(tie("space"), { minLength: 1, maxLength: 2 })
      .map((spaces) => ({ kind: "one_of", spaces })),
    tie("space").map((feature) => ({ kind: "sequence", feature, stack: false })),
    fc.constant({ kind: "graph", node: discrete(3), edge: box(0, 1, [2]) }),
  ),
}));

test("any space and its values survive batches, reordering and the wire", () => {
  const property = fc.property(anySpace, fc.bigInt(0n, 1000n), (space, seed) => {
    expect(sameSpace(decodeSpace(overTheWire("Space", encodeSpace(space))), space)).toBe(true);
    const random = new Random(seed);
    const values = [0, 1, 2].map(() => sampleValue(space, random));
    for (const value of values) expect(misfit(space, value)).toBeUndefined();
    const sent = batchOf(space, values).map((column) =>
      decodeColumn(overTheWire("Column", encodeColumn(column))),
    );
    const back = takeRows(spreadRows(sent, [4, 0, 1], 6), [1, 4, 0]);
    expect([0, 1, 2].map((row) => readValue(space, back, row))).toEqual([
      values[2],
      values[0],
      values[1],
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("every float16 is read and written back unchanged, and ties round to even", () => {
  const half = { dtype: "float16", data: allocate("float16", 1) };
  for (let bits = 0; bits < 0x10000; bits++) {
    half.data[0] = bits;
    const value = numberAt(half, 0);
    setScalar(half, 0, value);
    if (!Number.isNaN(value) && half.data[0] !== bits)
      expect.fail(`${bits} became ${half.data[0]}`);
  }
  const rounded = [2049, 2051, 65519, 65520].map((value) => {
    setScalar(half, 0, value);
    return numberAt(half, 0);
  });
  expect(rounded).toEqual([2048, 2052, 65504, Infinity]);
});

describe("JSON", () => {
  test("keeps big integers, infinities and keys that look like tags", () => {
    const value = {
      big: 2n ** 63n - 1n,
      low: -Infinity,
      nan: Number.NaN,
      nested: { $int: "text" },
    };
    expect(parseJson(stringifyJson(value))).toEqual(value);
  });

  test("has one canonical text whatever the order of keys", () => {
    expect(canonicalJson({ b: [{ d: 1, c: 2 }], a: 1n })).toBe('{"a":1,"b":[{"c":2,"d":1}]}');
  });

  test.each(["constructor", "__proto__", "toString"])("reads the float %s as NaN", (name) => {
    expect(parseJson(`{"$float":"${name}"}`)).toBeNaN();
  });

  test("merges infos without turning a float into an integer", () => {
    expect(mergeObjectTexts('{"a":1.0}', '{"b":2.0}')).toBe('{"a":1.0,"b":2.0}');
  });
});

test("stored hashes and derived seeds never change", () => {
  const space = dict({ image: box(0, 255, [2], "uint8"), note: { kind: "json" } });
  const hash = hashRow(space, batchOf(space, [{ image: [1, 2], note: { b: 1, a: 2 } }]), 0);
  expect([hash, new Random(7n, 1).seed(), new Random(2n ** 63n, 1).seed()]).toMatchInlineSnapshot(`
    [
      "5d7e6ae0ee6c7405",
      1408018351n,
      770949470n,
    ]
  `);
});

describe("checking actions", () => {
  const asFloat64 = (shape, values) => batchOf(box(-Infinity, Infinity, shape, "float64"), values);

  test.each([
    [discrete(3, 1), [], [1, 0], /lane 9 is refused: 0 is out of range/],
    [discrete(3), [], [1, 1.5], /1.5 is not an integer/],
    [discrete(3), [1], [[1], [1]], /needs \(\) for each lane, got \(1,\)/],
    [discrete(3), [], [1], /expected 2 actions/],
    [box(-1, 1, [1]), [1], [[0], [Number.NaN]], /NaN/],
  ])("refuses what no lane may take: case %#", (space, shape, values, cause) => {
    expect(() => checkActions(space, asFloat64(shape, values), [4, 9])).toThrow(cause);
  });

  test("passes a Box action unclipped in its own dtype, and casts a discrete one", () => {
    expect(checkActions(box(-1, 1, [1]), asFloat64([1], [[7.1]]), [0])[0].data).toEqual(
      Float64Array.of(7.1),
    );
    expect(checkActions(discrete(3), asFloat64([], [2]), [0])[0].data).toEqual(
      BigInt64Array.of(2n),
    );
  });

  test("ignores the action of a lane that is about to reset", () => {
    const [column] = checkActions(
      discrete(3),
      asFloat64([], [Number.NaN, 2]),
      [0, 1],
      (lane) => lane === 0,
    );
    expect(column.data[1]).toBe(2n);
  });
});
