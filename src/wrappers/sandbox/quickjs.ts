import type {
  EmscriptenModuleCallbacks,
  EmscriptenModuleLoader,
  EvalDetectModule,
  EvalFlags,
  IntrinsicsFlags,
  JSContextPointer,
  JSValueConstPointerPointer,
  JSValuePointer,
  OwnedHeapCharPointer,
  QuickJSEmscriptenModule,
} from "@jitl/quickjs-ffi-types";
import loadModule from "@jitl/quickjs-wasmfile-release-sync/emscripten-module";
import { QuickJSFFI } from "@jitl/quickjs-wasmfile-release-sync/ffi";
import { LIMITS } from "./protocol.js";

export type QuickJsValue = JSValuePointer;

/** An exception in QuickJS. */
export class Thrown {
  constructor(readonly value: QuickJsValue) {}
}

const MEGABYTE = 2 ** 20;
const PAGES = LIMITS.heapMegabytes * 16;
const STACK_BYTES = 256 * 1024;
const ALL_BUILT_INS = 0 as IntrinsicsFlags;
const STRICT_SCRIPT = 8 as EvalFlags;

/**
 * One QuickJS context in a WebAssembly memory of fixed size. It uses the library's low-level
 * interface, which keeps no state outside that memory: copying a snapshot back undoes anything,
 * even a call that was cut off half way.
 */
export class QuickJs {
  private readonly ffi: QuickJSFFI;
  private readonly context: JSContextPointer;
  private readonly argumentList: JSValueConstPointerPointer;
  private readonly words: Uint32Array;
  private readonly runGuarded: (work: string) => void;
  private work: () => void = () => {};

  static async start(wasm: WebAssembly.Module, guards: Guards): Promise<QuickJs> {
    const wasmMemory = new WebAssembly.Memory({ initial: PAGES, maximum: PAGES });
    // Code can catch QuickJS's own error, but cannot hide that the allocator asked for more.
    wasmMemory.grow = () => {
      guards.onFull();
      throw new RangeError("The sandbox's memory is full.");
    };
    const load = loadModule as unknown as EmscriptenModuleLoader<QuickJSEmscriptenModule>;
    const module = await load({
      wasmMemory,
      instantiateWasm(imports, done) {
        const instance = new WebAssembly.Instance(wasm, imports);
        done(instance);
        return instance.exports;
      },
    });
    const shouldInterrupt = () => (guards.shouldInterrupt() ? 1 : 0);
    module.callbacks = { shouldInterrupt } as unknown as EmscriptenModuleCallbacks;
    return new QuickJs(module);
  }

  private constructor(private readonly module: QuickJSEmscriptenModule) {
    this.ffi = new QuickJSFFI(module);
    const runtime = this.ffi.QTS_NewRuntime();
    this.ffi.QTS_RuntimeSetMaxStackSize(runtime, STACK_BYTES);
    this.ffi.QTS_RuntimeEnableInterruptHandler(runtime);
    this.context = this.ffi.QTS_NewContext(runtime, ALL_BUILT_INS);
    this.argumentList = module._malloc(8) as JSValueConstPointerPointer;
    this.words = new Uint32Array(module.HEAPU8.buffer);
    // The C stack's pointer is the one thing outside the memory. Emscripten offers no way to set
    // it, but puts it back after any call that takes a string, so work runs as such a call.
    Object.assign(module, { _guarded: () => this.work() });
    this.runGuarded = module.cwrap("guarded", null, ["string"]);
  }

  /** Runs work that may leave QuickJS in mid-call. The work must catch its own errors. */
  guarded(work: () => void): void {
    this.work = work;
    this.runGuarded("");
  }

  /** Returns a function that brings back the present state. Later values die then. */
  snapshot(): () => void {
    // A block this large can come only from the end of what is in use.
    const end = this.module._malloc(16 * MEGABYTE);
    this.module._free(end);
    const image = this.module.HEAPU8.slice(0, end);
    return () => this.module.HEAPU8.set(image);
  }

  evaluate(source: string, fileName: string): QuickJsValue {
    const [pointer, length] = this.copyIn(source);
    const never = 0 as EvalDetectModule;
    const result = this.ffi.QTS_Eval(this.context, pointer, length, fileName, never, STRICT_SCRIPT);
    this.module._free(pointer);
    return this.checked(result);
  }

  /** Calls a function that returns a string. */
  call(target: QuickJsValue, first: QuickJsValue, second = ""): string {
    const { ffi, context, argumentList } = this;
    const [pointer] = this.copyIn(second);
    const text = ffi.QTS_NewString(context, pointer);
    this.module._free(pointer);
    this.words[argumentList / 4] = first;
    this.words[argumentList / 4 + 1] = text;
    const result = ffi.QTS_Call(context, target, ffi.QTS_GetUndefined(), 2, argumentList);
    ffi.QTS_FreeValuePointer(context, text);
    const characters = ffi.QTS_GetString(context, this.checked(result));
    const answer = this.module.UTF8ToString(characters);
    ffi.QTS_FreeCString(context, characters);
    ffi.QTS_FreeValuePointer(context, result);
    return answer;
  }

  property(object: QuickJsValue, name: string): QuickJsValue {
    const key = this.evaluate(JSON.stringify(name), "sandbox");
    return this.ffi.QTS_GetProp(this.context, object, key);
  }

  private checked(result: QuickJsValue): QuickJsValue {
    const error = this.ffi.QTS_ResolveException(this.context, result);
    if (error) throw new Thrown(error);
    return result;
  }

  private copyIn(text: string): [OwnedHeapCharPointer, number] {
    const length = Buffer.byteLength(text);
    const pointer = this.module._malloc(length + 1) as OwnedHeapCharPointer;
    if (pointer === 0) throw new RangeError("its input does not fit in the sandbox's memory");
    this.module.stringToUTF8(text, pointer, length + 1);
    return [pointer, length];
  }
}

export interface Guards {
  /** Asked once in 10,000 operations. Code cannot catch the interruption. */
  shouldInterrupt(): boolean;
  onFull(): void;
}
