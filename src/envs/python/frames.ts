const HEADER = 4;
/** Frames of one kind differ a little in size, and should not each need a larger room. */
const SPARE = 1 << 16;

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
  private room = Buffer.alloc(0);

  /** With `lends`, a frame's bytes last only until `onFrame` returns, and their room is reused. */
  constructor(
    private readonly onFrame: (frame: Buffer) => void,
    private readonly options: { readonly lends?: boolean } = {},
  ) {}

  /** The size of the frame that has begun to arrive, or 0. */
  get awaited(): number {
    return this.needed - HEADER;
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return;
    let bytes = this.chunks.length === 1 ? chunk : this.joined();
    for (;;) {
      this.needed = bytes.length < HEADER ? HEADER : HEADER + bytes.readUInt32LE();
      if (bytes.length < this.needed) break;
      this.onFrame(bytes.subarray(HEADER, this.needed));
      bytes = bytes.subarray(this.needed);
    }
    this.chunks = bytes.length > 0 ? [bytes] : [];
    this.held = bytes.length;
  }

  private joined(): Buffer {
    if (!this.options.lends) return Buffer.concat(this.chunks);
    if (this.room.length < this.held) this.room = Buffer.allocUnsafeSlow(this.held + SPARE);
    // The first chunk may lie further on in the room itself, which `copy` allows.
    let end = 0;
    for (const chunk of this.chunks) end += chunk.copy(this.room, end);
    return this.room.subarray(0, end);
  }
}
