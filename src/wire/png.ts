import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { PNG } from "pngjs";

/** Pixels on the longer side. A larger picture shrinks by a whole factor. */
const MAX_SIDE = 480;
const RGB = 2;

export interface Picture {
  /** Row by row, with 3 channels or more. */
  readonly pixels: Uint8Array;
  readonly height: number;
  readonly width: number;
  readonly channels: number;
}

/** The picture in a rendering that is typed JSON, if it holds one. */
export function pictureIn(rendering: unknown): Picture | undefined {
  const { dtype, shape = [], data } = Object(rendering).$array ?? {};
  const [height, width, channels] = shape;
  const isPicture = dtype === "uint8" && shape.length === 3 && channels >= 3 && height * width > 0;
  return isPicture ? { pixels: Buffer.from(data, "base64"), height, width, channels } : undefined;
}

/** A picture grows by a whole factor until its longer side has `minSide`. The compression runs off the server's thread. */
export function pngOf(picture: Picture, minSide = 1): Promise<Buffer> {
  const colors = { colorType: RGB, inputColorType: RGB, inputHasAlpha: false } as const;
  const png = new PNG({ ...colors, filterType: 0, deflateLevel: 6, deflateStrategy: 0 });
  const sized = shrink(enlarge(picture, minSide));
  return buffer(Object.assign(png, sized).pack().pipe(new PassThrough()));
}

function enlarge(picture: Picture, minSide: number): Picture {
  const factor = Math.ceil(minSide / Math.max(picture.width, picture.height));
  if (factor === 1) return picture;
  const { channels } = picture;
  const [height, width] = [picture.height * factor, picture.width * factor];
  const pixels = new Uint8Array(height * width * channels).map((_, index) => {
    const pixel = Math.floor(index / channels);
    const [y, x] = [Math.floor(pixel / width / factor), Math.floor((pixel % width) / factor)];
    return picture.pixels[(y * picture.width + x) * channels + (index % channels)] as number;
  });
  return { pixels, height, width, channels };
}

/** Each RGB pixel is the mean of a square's diagonal, which keeps thin lines visible. */
function shrink({ pixels, channels, ...size }: Picture) {
  const factor = Math.min(
    Math.ceil(Math.max(size.width, size.height) / MAX_SIDE),
    size.width,
    size.height,
  );
  const [height, width] = [Math.floor(size.height / factor), Math.floor(size.width / factor)];
  const data = Buffer.alloc(height * width * 3);
  const diagonal = (size.width + 1) * channels;
  let out = 0;
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const corner = (y * size.width + x) * factor * channels;
      for (let channel = 0; channel < 3; channel++) {
        let total = 0;
        for (let i = 0; i < factor; i++) total += pixels[corner + i * diagonal + channel] as number;
        data[out++] = total / factor;
      }
    }
  }
  return { data, height, width };
}
