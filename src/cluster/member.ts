import type { ServerDuplexStream } from "@grpc/grpc-js";
import type * as pb from "../wire/generated/messages.js";
import { type ClusterOptions, watchSilence } from "./timing.js";

export type FollowCall = ServerDuplexStream<pb.FollowRequest__Output, pb.FollowResponse>;

/** One connected follower, as its lead sees it. */
export class Member {
  readonly tally = { episodes: 0, rollouts: 0 };
  /** Settles once it has taken up every epoch that it was sent. */
  caughtUp: Promise<unknown> = Promise.resolve();
  private readonly host: string;
  private readonly problems = new Map<string, string>();
  private readonly waiting = new Map<
    number,
    (answer: pb.FollowerAnswer__Output | undefined) => void
  >();
  private readonly silence: ReturnType<typeof watchSilence>;
  private lastId = 0;
  private isLost = false;

  constructor(
    private readonly call: FollowCall,
    private readonly address: string,
    private readonly options: ClusterOptions,
    private readonly onLost: () => void,
  ) {
    this.host = call.getPeer().replace(/:\d+$/, "");
    this.silence = watchSilence(
      options.beatMs,
      () => this.drop("it stopped responding"),
      () => void this.ask({ collect: true }),
    );
    call.on("data", ({ answer }: pb.FollowRequest__Output) => {
      this.silence.heard();
      if (!answer) return;
      this.waiting.get(answer.id)?.(answer);
      this.waiting.delete(answer.id);
    });
    for (const event of ["end", "cancelled", "error"])
      call.on(event, () => this.drop("its connection ended"));
  }

  get name(): string {
    return `${this.address} on ${this.host}`;
  }

  get summary(): pb.FollowerSummary {
    const { host, address, tally } = this;
    return { host, address, ...tally, problems: [...this.problems.values()] };
  }

  /** Its answer, or undefined if it is lost first. */
  ask(question: pb.FollowResponse): Promise<pb.FollowerAnswer__Output | undefined> {
    if (this.isLost) return Promise.resolve(undefined);
    const id = ++this.lastId;
    this.tell({ ...question, id });
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }

  tell(message: pb.FollowResponse): void {
    if (!this.isLost) this.call.write(message);
  }

  /** Keeps the latest problem with each matter, where "" is none, and logs a new one. */
  note(matter: string, problem: string): void {
    if (problem !== "" && problem !== this.problems.get(matter))
      this.options.log.warn(`The follower ${this.name} has a problem. ${problem}`);
    if (problem === "") this.problems.delete(matter);
    else this.problems.set(matter, problem);
  }

  /** Without a reason, nothing is logged. */
  drop(why?: string): void {
    if (this.isLost) return;
    this.isLost = true;
    this.silence.stop();
    for (const resolve of this.waiting.values()) resolve(undefined);
    if (!this.call.destroyed) this.call.end();
    if (why) this.options.log.warn(`The follower ${this.name} is lost: ${why}.`);
    this.onLost();
  }
}
