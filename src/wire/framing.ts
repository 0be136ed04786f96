const HEADER = 4;

/** For a message that is written in pieces. */
export function headerOf(length: number): Buffer {
  const header = Buffer.allocUnsafe(HEADER);
  header.writeUInt32LE(length);
  return header;
}

export function frameOf(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(HEADER + message.length);
  frame.writeUInt32LE(message.length);
  frame.set(message, HEADER);
  return frame;
}

/** Cuts a byte stream into length-prefixed frames, joining chunks only once a frame is whole. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private held = 0;
  private needed = HEADER;

  constructor(private readonly onFrame: (frame: Buffer) => void) {}

  /** The size of the frame that has begun to arrive, or 0. */
  get awaited(): number {
    return this.needed - HEADER;
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return;
    const whole = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    const rest = cutFrames(whole, this.onFrame);
    this.chunks = rest.length > 0 ? [rest] : [];
    this.held = rest.length;
    this.needed = neededFor(rest);
  }
}

/** Returns the bytes after the last whole frame. */
export function cutFrames(bytes: Buffer, onFrame: (frame: Buffer) => void): Buffer {
  let rest = bytes;
  for (let end = neededFor(rest); end <= rest.length; end = neededFor(rest)) {
    onFrame(rest.subarray(HEADER, end));
    rest = rest.subarray(end);
  }
  return rest;
}

function neededFor(bytes: Buffer): number {
  return bytes.length < HEADER ? HEADER : HEADER + bytes.readUInt32LE();
}
