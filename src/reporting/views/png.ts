import { promisify } from "node:util";
import { deflate, gzipSync } from "node:zlib";

/** Pixels on the longer side. A larger picture shrinks by a whole factor. */
const LARGEST = 480;
const SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");
const EIGHT_BIT_RGB = [8, 2, 0, 0, 0];

export interface Picture {
  /** Row by row, with 3 channels or more. */
  readonly pixels: Uint8Array;
  readonly height: number;
  readonly width: number;
  readonly channels: number;
}

export async function pngOf(picture: Picture): Promise<Buffer> {
  const { rows, height, width } = scanlines(picture);
  const header = Buffer.from([...word(width), ...word(height), ...EIGHT_BIT_RGB]);
  const data = await promisify(deflate)(rows);
  return Buffer.concat([
    SIGNATURE,
    chunk("IHDR", header),
    chunk("IDAT", data),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** Each starts with a 0, for no filter. A pixel is the mean of a square's diagonal, which keeps thin lines. */
function scanlines({ pixels, channels, ...size }: Picture) {
  const factor = Math.min(
    Math.ceil(Math.max(size.width, size.height) / LARGEST),
    size.width,
    size.height,
  );
  const [height, width] = [Math.floor(size.height / factor), Math.floor(size.width / factor)];
  const rows = Buffer.alloc(height * (1 + 3 * width));
  const diagonal = (size.width + 1) * channels;
  let out = 0;
  for (let y = 0; y < height; y++) {
    out++;
    for (let x = 0; x < width; x++) {
      const corner = (y * size.width + x) * factor * channels;
      for (let channel = 0; channel < 3; channel++) {
        let total = 0;
        for (let i = 0; i < factor; i++) total += pixels[corner + i * diagonal + channel] as number;
        rows[out++] = total / factor;
      }
    }
  }
  return { rows, height, width };
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  // Node 20 starts without zlib.crc32, but a gzip stream ends with the same checksum.
  const checksum = gzipSync(body, { level: 0 }).subarray(-8).readUInt32LE();
  return Buffer.concat([word(data.length), body, word(checksum)]);
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
