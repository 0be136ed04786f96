import { lazyPackage } from "./lazy.js";

const jschardet = lazyPackage<typeof import("jschardet")>("jschardet");
const iconv = lazyPackage<typeof import("iconv-lite")>("iconv-lite");

/** Other legacy code pages are left out, because the detector would mistake these for them. */
const ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"];

/** The text of a user's file, without its byte-order mark. Line ends are left as they are. */
export function decodeText(bytes: Uint8Array): string {
  const options = { includeEncodings: ENCODINGS, maxBytes: Number.MAX_SAFE_INTEGER };
  return iconv().decode(bytes, jschardet().chardet.detect(bytes, options).encoding ?? "utf-8");
}
