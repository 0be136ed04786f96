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

/**
 * The same with no garbage, for large frames. A frame's bytes last only until `onFrame` returns,
 * and a chunk is not needed after `push`.
 */
export class LendingFrameReader {
  private room = Buffer.alloc(0);
  private held = 0;

  constructor(private readonly onFrame: (frame: Buffer) => void) {}

  push(chunk: Buffer): void {
    const rest = cutFrames(this.held === 0 ? chunk : this.append(chunk), this.onFrame);
    if (rest.length === this.held) return;
    this.held = 0;
    if (rest.length > 0) this.append(rest);
  }

  /** `bytes` may lie further on in the room itself, which `copy` allows. */
  private append(bytes: Buffer): Buffer {
    const size = this.held + bytes.length;
    if (size > this.room.length) {
      const larger = Buffer.allocUnsafeSlow(2 * size);
      this.room.copy(larger, 0, 0, this.held);
      this.room = larger;
    }
    this.held += bytes.copy(this.room, this.held);
    return this.room.subarray(0, size);
  }
}

/** Returns the bytes after the last whole frame. */
function cutFrames(bytes: Buffer, onFrame: (frame: Buffer) => void): Buffer {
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
