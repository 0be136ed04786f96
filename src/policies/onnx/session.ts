import type { InferenceSession } from "onnxruntime-web";
import type { TensorData } from "../../core/dtypes.js";
import { lazy } from "../../util/lazy.js";

type Runtime = typeof import("onnxruntime-web");

/** A runtime's tensor as plain data, which can go to another process. */
export interface PlainTensor {
  readonly type: string;
  readonly dims: readonly number[];
  readonly data: TensorData;
}

export type Tensors = Record<string, PlainTensor>;

export interface Signature {
  readonly inputs: readonly InferenceSession.ValueMetadata[];
  readonly outputs: readonly InferenceSession.ValueMetadata[];
}

/** A loaded model, wherever it runs. */
export interface OnnxSession {
  readonly signature: Signature;
  run(feeds: Tensors, outputs: readonly string[], signal?: AbortSignal): Promise<Tensors>;
}

/** The native package is optional, as its install fails offline. The WebAssembly one has the same API. */
const runtime = lazy((): Promise<Runtime> => {
  process.env.ORT_DISABLE_TELEMETRY ??= "1";
  const native: string = "onnxruntime-node";
  return import(native).catch(async () => {
    const fallback = await import("onnxruntime-web");
    fallback.env.wasm.numThreads = 1;
    return fallback;
  });
});

/** A session on this thread, which does nothing else while the model runs. */
export async function openInProcess(bytes: Uint8Array): Promise<OnnxSession> {
  const ort = await runtime();
  // More threads would only compete with the environments.
  const options = { intraOpNumThreads: 1, interOpNumThreads: 1, logSeverityLevel: 4 } as const;
  const session = await ort.InferenceSession.create(bytes, options);
  return {
    signature: { inputs: session.inputMetadata, outputs: session.outputMetadata },
    async run(feeds, outputs) {
      const tensors = mapValues(
        feeds,
        ({ type, data, dims }) => new ort.Tensor(type as "float32", data as Float32Array, dims),
      );
      return mapValues(await session.run(tensors, outputs), ({ type, dims, data }) => ({
        type,
        dims,
        data: type === "float16" ? bitsOf(data as TensorData) : (data as TensorData),
      }));
    },
  };
}

/** Newer engines give float16 as numbers, and ours are held as bits. */
function bitsOf({ buffer, byteOffset, length }: TensorData): Uint16Array {
  return new Uint16Array(buffer, byteOffset, length);
}

function mapValues<From, To>(values: Readonly<Record<string, From>>, map: (value: From) => To) {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, map(value)]));
}
