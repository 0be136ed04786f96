import type { ClientDuplexStream, ServiceError } from "@grpc/grpc-js";
import { within } from "../core/deadlines.js";
import { type ErrorCode, messageOf, RiglineError } from "../core/errors.js";
import { VERSION } from "../wire/definitions.js";
import type * as pb from "../wire/generated/messages.js";
import { Channel, type ClientTls, LeadLost } from "./channel.js";
import type { EpochSnapshot } from "./messages.js";
import { type ClusterOptions, watchSilence } from "./timing.js";

export type FollowStream = ClientDuplexStream<pb.FollowRequest, pb.FollowResponse__Output>;

export interface LinkOptions extends ClusterOptions {
  /** The lead's address. */
  readonly lead: string;
  readonly token: string | undefined;
  readonly tls?: ClientTls | undefined;
}

export interface LinkListener {
  onMessage(message: pb.FollowResponse__Output, stream: FollowStream): void;
  onLost(): void;
}

/** A follower's connection to its lead, which it makes again whenever it is lost. */
export class Link {
  /** Set while the lead is there. */
  live: { readonly channel: Channel; readonly stream: FollowStream } | undefined;
  private attempt: Promise<Channel> | undefined;
  private hangUp = () => {};
  private retry: NodeJS.Timeout | undefined;
  private ownAddress = "";
  private lastTrouble = "";
  private isClosed = false;

  constructor(
    private readonly options: LinkOptions,
    private readonly listener: LinkListener,
  ) {}

  /** A lead that refuses us is an error. One that is not there yet is waited for. */
  async start(ownAddress: string): Promise<void> {
    this.ownAddress = ownAddress;
    await this.channel().catch((error) => {
      if (!(error instanceof LeadLost)) throw error;
    });
  }

  /** If the lead is lost, this tries it again at once. */
  channel(): Promise<Channel> {
    if (this.isClosed)
      return Promise.reject(new LeadLost(this.options.lead, "this server is stopping."));
    this.attempt ??= this.connect();
    return this.attempt;
  }

  /** Fetches one of the lead's epochs: the latest, unless a number is given. */
  async snapshot(curriculum: string, number?: number): Promise<EpochSnapshot> {
    const [channel, method] = [await this.channel(), "ClusterService.GetSnapshot"];
    const answer = await channel.unary<pb.GetSnapshotResponse__Output>(method, {
      curriculum,
      number,
    });
    return answer.snapshot as EpochSnapshot;
  }

  /** Waits briefly for the lead to read what was sent. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.retry);
    const stream = this.live?.stream;
    const hungUp = stream && new Promise((resolve) => stream.once("status", resolve).end());
    if (hungUp) await within(this.options.beatMs / 5, hungUp);
    this.hangUp();
  }

  private connect(): Promise<Channel> {
    const { lead, token, tls, beatMs, log } = this.options;
    clearTimeout(this.retry);
    const channel = new Channel(lead, token, tls);
    const stream: FollowStream = channel.converse("ClusterService.Follow");
    return new Promise((resolve, reject) => {
      let isOver = false;
      const end = (error: RiglineError, why = messageOf(error)) => {
        if (isOver) return;
        isOver = true;
        silence.stop();
        channel.close(why);
        this.lose(error);
        reject(error);
      };
      const lose = (why: string) => end(new LeadLost(lead, why), why);
      const refuse = ({ code, message }: { code: string; message: string }) =>
        end(new RiglineError(code as ErrorCode, `Cannot follow ${lead}. ${message}`));
      const silence = watchSilence(beatMs, () => lose("it stopped responding."));
      this.hangUp = () => lose("this server is stopping.");
      stream.on("end", () => lose("it ended the connection."));
      stream.on("error", (failure: ServiceError) => {
        const error = channel.explain(failure);
        if (error instanceof LeadLost) lose(failure.details);
        else refuse(error);
      });
      stream.on("data", (message: pb.FollowResponse__Output) => {
        if (isOver) return;
        silence.heard();
        if (message.error) return refuse(message.error);
        if (!this.live) log.info(`Following ${lead}.`);
        this.live ??= { channel, stream };
        this.lastTrouble = "";
        this.listener.onMessage(message, stream);
        resolve(channel);
      });
      stream.write({ hello: { version: VERSION, address: this.ownAddress } });
    });
  }

  private lose(error: RiglineError): void {
    const { log, beatMs } = this.options;
    this.live = this.attempt = undefined;
    this.listener.onLost();
    if (this.isClosed) return;
    if (error.code !== this.lastTrouble)
      log.warn(
        `${error.message} Until it is back, this server serves the last epochs that it received.`,
      );
    this.lastTrouble = error.code;
    // At random within a beat, so that a lead that returns does not meet every follower at once.
    const wait = beatMs * (0.1 + 0.9 * Math.random());
    this.retry = setTimeout(() => this.channel().catch(() => {}), wait);
  }
}
