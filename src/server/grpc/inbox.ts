import { invalid } from "../../core/errors.js";

/** A queue of the client's messages. The two sides take turns, so it holds at most two. */
export class Inbox<Message> {
  private readonly held: Message[] = [];
  private failure: Error | undefined;
  private wake: (() => void) | undefined;

  put(message: Message): void {
    if (this.held.length < 2) this.held.push(message);
    else this.close(invalid("The client sent an `answer` without a `query`."));
    this.wake?.();
  }

  close(failure: Error): void {
    this.failure ??= failure;
    this.wake?.();
  }

  async take(): Promise<Message> {
    for (;;) {
      const message = this.held.shift();
      if (message) return message;
      if (this.failure) throw this.failure;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
  }
}
