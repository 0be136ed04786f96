// Small, seeded changes to valid inputs, which reach further into a decoder than noise does.

const NUMBERS = [
  0,
  1,
  2,
  3,
  7,
  -1,
  0.5,
  255,
  256,
  65_536,
  1e6,
  1e9,
  2 ** 31,
  2 ** 32 - 1,
  2 ** 53,
  1e308,
];
const TEXTS = [
  ...[
    "",
    " ",
    "x",
    "0",
    "null",
    "[]",
    "{}",
    "{",
    "\0",
    "\ud83d",
    "__proto__",
    "constructor",
    "(",
    "(a+)+$",
  ],
  ...["9223372036854775807", "-9223372036854775808", "cartpole", "household", "terminated", "$9"],
  ...[
    "DTYPE_BOOL",
    "DTYPE_INT64",
    "DTYPE_UINT64",
    "DTYPE_FLOAT16",
    "DTYPE_FLOAT64",
    "DTYPE_UNSPECIFIED",
  ],
  '{"$int":"x"}',
  '{"$array":{"dtype":"int8","shape":[1000000000,0],"data":""}}',
  '{"$array":{"dtype":"int8","shape":[-1,-1],"data":"AA=="}}',
  "[".repeat(5000) + "]".repeat(5000),
];
const ODD = [
  ...[
    null,
    true,
    [],
    {},
    [[]],
    [0, 1e9],
    [1e9, 0],
    { $float: "nan" },
    { $float: "inf" },
    { $map: 1 },
  ],
  ...[
    { $int: "18446744073709551616" },
    { $tuple: [1] },
    { $map: [["__proto__", 1]] },
    { toString: 1 },
  ],
];

const isContainer = (value) =>
  typeof value === "object" && value !== null && !ArrayBuffer.isView(value);

function places(value, found = []) {
  if (!isContainer(value)) return found;
  for (const key of Object.keys(value)) {
    found.push([value, key]);
    places(value[key], found);
  }
  return found;
}

/** A copy with one to three of its parts changed, dropped, doubled or swapped. */
export function mutateData(data, random) {
  const root = { data: structuredClone(data) };
  for (let count = 1 + random.below(3); count > 0; count--) {
    const all = places(root);
    const [[parent, key], [other, otherKey]] = [random.pick(all), random.pick(all)];
    const value = parent[key];
    const kind = random.below(10);
    if (kind === 0 && parent !== root) {
      if (Array.isArray(parent)) parent.splice(Number(key), 1);
      else delete parent[key];
    } else if (kind === 1)
      parent[Array.isArray(parent) ? parent.length : otherKey] = structuredClone(value);
    else if (kind === 2) parent[key] = structuredClone(other[otherKey]);
    else if (kind === 3)
      parent[key] = structuredClone(random.pick(random.pick([ODD, NUMBERS, TEXTS])));
    else if (ArrayBuffer.isView(value)) parent[key] = mutateBytes(value, random);
    else if (typeof value === "string") parent[key] = random.pick(TEXTS);
    else if (typeof value === "number") parent[key] = random.pick(NUMBERS);
    else parent[key] = structuredClone(random.pick(ODD));
  }
  return root.data;
}

export function mutateBytes(bytes, random) {
  const list = [...bytes];
  for (let count = 1 + random.below(3); count > 0; count--) {
    const [place, length] = [random.below(list.length + 1), 1 + random.below(8)];
    const kind = random.below(5);
    if (kind === 0) list.splice(place, length);
    else if (kind === 1) list.splice(place, 0, ...list.slice(place, place + length));
    else if (kind === 2) list.splice(place, 1, ...Array(length).fill(255), 1);
    else if (kind === 3) list[place] ^= 1 << random.below(8);
    else list[place] = random.below(256);
  }
  return Buffer.from(list);
}
