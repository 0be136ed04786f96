export const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
} as const;

export type Dtype = keyof typeof ARRAYS;

export type TensorData = (typeof ARRAYS)[Dtype]["prototype"];

/** Flat elements. A float16 is held as its bits. */
export interface Tensor {
  readonly dtype: Dtype;
  readonly data: TensorData;
}

/** A bigint only where a number would lose digits. */
export type Scalar = number | bigint;

export function isDtype(name: string): name is Dtype {
  return Object.hasOwn(ARRAYS, name);
}

export function isFloat(dtype: Dtype): boolean {
  return dtype === "float32" || dtype === "float64" || dtype === "float16";
}

export function itemSize(dtype: Dtype): number {
  return ARRAYS[dtype].BYTES_PER_ELEMENT;
}

export function allocate(dtype: Dtype, length: number): TensorData {
  return new ARRAYS[dtype](length);
}

export function bytesOf(data: ArrayBufferView): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function base64Of({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString("base64");
}

/** Copies, because bytes off the wire are not aligned. */
export function dataFromBytes(dtype: Dtype, bytes: Uint8Array): TensorData {
  const data = allocate(dtype, bytes.length / itemSize(dtype));
  bytesOf(data).set(bytes);
  return data;
}

export function narrow(value: bigint): Scalar {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : value;
}

export function scalarAt(tensor: Tensor, index: number): Scalar {
  const value = tensor.data[index] as Scalar;
  if (typeof value === "bigint") return narrow(value);
  return tensor.dtype === "float16" ? fromHalf(value) : value;
}

/** A view as 32-bit words. A 64-bit integer is two, low then high: reading it whole makes a BigInt. */
export function wordsIn({ buffer, byteOffset, byteLength }: TensorData): Int32Array {
  return new Int32Array(buffer, byteOffset, byteLength / 4);
}

export function numberAt(tensor: Tensor, index: number): number {
  return Number(scalarAt(tensor, index));
}

/** Casts as NumPy does: a fraction is cut off on its way into an integer dtype. */
export function setScalar(tensor: Tensor, index: number, value: Scalar): void {
  const data: { [index: number]: Scalar } = tensor.data;
  switch (tensor.dtype) {
    case "int64":
    case "uint64":
      data[index] = typeof value === "bigint" ? value : BigInt(Math.trunc(value));
      return;
    case "float16":
      data[index] = toHalf(Number(value));
      return;
    case "bool":
      data[index] = Number(value) === 0 ? 0 : 1;
      return;
    default:
      data[index] = Number(value);
  }
}

export function castTensor(tensor: Tensor, dtype: Dtype): Tensor {
  if (tensor.dtype === dtype) return tensor;
  const cast = { dtype, data: allocate(dtype, tensor.data.length) };
  for (let index = 0; index < cast.data.length; index++) {
    setScalar(cast, index, scalarAt(tensor, index));
  }
  return cast;
}

/** The value as `dtype` would hold it, if that is a float. */
export function roundToDtype(dtype: Dtype, value: Scalar): Scalar {
  if (dtype === "float32") return Math.fround(Number(value));
  return dtype === "float16" ? fromHalf(toHalf(Number(value))) : value;
}

/** The lowest and highest value that `dtype` holds. */
export function dtypeRange(dtype: Dtype): readonly [Scalar, Scalar] {
  if (isFloat(dtype)) return [-Infinity, Infinity];
  if (dtype === "bool") return [0, 1];
  const bits = BigInt(itemSize(dtype) * 8);
  if (dtype.startsWith("u")) return [0, narrow(2n ** bits - 1n)];
  return [narrow(-(2n ** (bits - 1n))), narrow(2n ** (bits - 1n) - 1n)];
}

function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction === 0 ? sign * Infinity : Number.NaN;
  if (exponent === 0) return sign * fraction * 2 ** -24;
  return sign * (1024 + fraction) * 2 ** (exponent - 25);
}

function toHalf(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size >= 65520) return sign | 0x7c00;
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  const steps = size / 2 ** (exponent - 10);
  const nearestEven = steps % 1 === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps);
  return sign | (((exponent + 14) << 10) + nearestEven);
}
