// Reads the messages of one call, within the limits on their size, number, pace and time.

import type { Readable } from "node:stream";
import type { CallRecord } from "../../../ir/call-record.js";
import { FerryError, invalid, quote, toFerryError, tooLarge, unsupported } from "../../../ir/error.js";
import { ITEM_BYTES } from "../../../ir/memory/charge.js";
import type { CallSignal } from "../../../support/call-signal.js";
import type { Ticket } from "../../admission.js";
import { inflate } from "../../inflate.js";
import type { ListenOptions } from "../../listener.js";
import { COMPRESSED, Deframer, type Framed, type FrameEvents, PLAIN } from "../framing.js";
import { READ_AHEAD_BYTES, WINDOW_BYTES } from "../window.js";
import { ENCODINGS } from "./reply-headers.js";
import type { GrpcRoute } from "./routes.js";
import { TransferTimer } from "./transfer-timer.js";

/** The call whose messages are read. */
export interface Reading {
  readonly stream: Readable;
  readonly route: GrpcRoute;
  readonly encoding: string;
  readonly ticket: Ticket;
  readonly signal: CallSignal;
  readonly record: CallRecord | undefined;
  /** Ends the call, which aborts `signal` and stops the reader. */
  refuse(error: FerryError): void;
}

/**
 * A message is charged to the ticket from its prefix, waits here once it has arrived, is taken by the handler, and is
 * refunded when consumed. A stream of requests is read a little ahead of its handler. Beyond that it is paused,
 * and HTTP/2's flow control holds the caller back.
 */
export class RequestReader implements FrameEvents {
  readonly #call: Reading;
  readonly #options: ListenOptions;
  readonly #isLone: boolean;
  readonly #deframer = new Deframer(this);
  readonly #timer: TransferTimer;
  #arrived: Framed[] = [];
  #arrivedBytes = 0;
  #isPaused = false;
  /** The charge of each message that is taken and not yet consumed. */
  readonly #takenBytes: number[] = [];
  /** Nothing more will arrive. */
  #isOver = false;
  #onChange: (() => void) | undefined;

  constructor(call: Reading, options: ListenOptions) {
    this.#call = call;
    this.#options = options;
    this.#isLone = call.route.type === "unary" || call.route.type === "serverStream";
    this.#timer = new TransferTimer(options.admission.limits, call.refuse);
    call.stream.on("data", this.#onData).on("end", this.#onEnd);
    if (call.route.type !== "bidi") this.#timer.start();
  }

  /** The request of a method that takes one. Only the end of the stream shows that there is no second. */
  async only(): Promise<Uint8Array> {
    while (!this.#isOver) await this.#change();
    this.#call.signal.throwIfAborted();
    const message = this.#arrived.pop();
    if (!message) throw wrongCount(this.#call.route, "none");
    const request = message.flag === PLAIN ? message.bytes : await this.#inflate(message.bytes);
    this.#call.record?.received();
    return request;
  }

  /**
   * The requests of a stream. A cancelled stream throws, but a Node client half-closes just before it cancels,
   * so a handler must still judge from the content whether an upload is whole.
   */
  async *each(): AsyncIterable<Uint8Array> {
    for (;;) {
      while (this.#arrived.length > 0 ? !this.#hasRoom() : !this.#isOver) await this.#change();
      this.#call.signal.throwIfAborted();
      const message = this.#arrived.shift();
      if (!message) return;
      const { flag, bytes } = message;
      this.#arrivedBytes -= bytes.length + ITEM_BYTES;
      const plain = flag === PLAIN ? bytes : await this.#inflate(bytes);
      this.#takenBytes.push(flag === PLAIN ? bytes.length : bytes.length + plain.length);
      this.#pace();
      yield plain;
      if (!this.#call.route.repliesToEach) this.consumed();
    }
  }

  /** The oldest message that was taken is done with. */
  consumed(): void {
    const bytes = this.#takenBytes.shift();
    if (bytes === undefined) return;
    this.#call.ticket.refund(bytes);
    this.#call.ticket.memory?.refund(ITEM_BYTES);
    this.#pace();
    this.#wake();
  }

  /** Lets go of the stream and of every message that is not yet taken. */
  stop(): void {
    this.#call.stream.off("data", this.#onData).off("end", this.#onEnd);
    this.#deframer.discard();
    this.#arrived = [];
    this.#finish();
  }

  onPrefix(flag: number, length: number): void {
    const { route, encoding, ticket } = this.#call;
    const { maxMessageBytes } = this.#options.limits;
    if (this.#isLone && this.#arrived.length > 0) throw wrongCount(route, "more");
    if (length > maxMessageBytes) throw tooLarge(`the message of ${length} bytes`, maxMessageBytes);
    if (flag !== PLAIN) checkCompression(flag, encoding);
    ticket.charge(length);
    ticket.memory?.charge(ITEM_BYTES);
  }

  onMessage(flag: number, bytes: Buffer): void {
    this.#arrived.push({ flag, bytes });
    this.#arrivedBytes += bytes.length + ITEM_BYTES;
    if (this.#isLone) return;
    // Each message of a stream has its own time to arrive.
    this.#timer.stop();
    this.#wake();
  }

  readonly #onData = (chunk: Buffer): void => {
    try {
      this.#deframer.push(chunk);
      if (!this.#isLone) this.#pace();
    } catch (error) {
      this.#call.refuse(toFerryError(error));
    }
  };

  readonly #onEnd = (): void => {
    if (this.#deframer.isMidMessage)
      this.#call.refuse(invalid("the request ends in the middle of a message"));
    else this.#finish();
  };

  #finish(): void {
    this.#isOver = true;
    this.#timer.stop();
    this.#wake();
  }

  /** Reads on or pauses. The caller is timed only while it is read, and on a two-way stream only within a message. */
  #pace(): void {
    if (this.#isOver) return;
    const isWanted = this.#arrivedBytes < READ_AHEAD_BYTES && this.#hasRoom();
    const isAwaited = this.#call.route.type !== "bidi" && this.#arrived.length === 0;
    if (isWanted && (isAwaited || this.#deframer.isMidMessage)) this.#timer.start();
    else this.#timer.stop();
    if (isWanted === this.#isPaused) this.#setPaused(!isWanted);
  }

  /** Node goes on taking in a window's worth of a paused stream. */
  #setPaused(isPaused: boolean): void {
    const { stream, ticket, refuse } = this.#call;
    this.#isPaused = isPaused;
    if (!isPaused) {
      ticket.memory?.refund(WINDOW_BYTES);
      return void stream.resume();
    }
    stream.pause();
    try {
      ticket.memory?.charge(WINDOW_BYTES);
    } catch (error) {
      refuse(toFerryError(error));
    }
  }

  #hasRoom(): boolean {
    const heldBytes = this.#takenBytes.reduce((sum, bytes) => sum + bytes, 0);
    return heldBytes <= this.#options.admission.maxStreamBytes;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#onChange = resolve;
    });
  }

  /** Resolving a promise a second time is harmless, but slow. */
  #wake(): void {
    this.#onChange?.();
    this.#onChange = undefined;
  }

  #inflate(bytes: Buffer): Promise<Buffer> {
    return inflate(bytes, "message", this.#call.encoding, this.#options.limits, this.#call.ticket);
  }
}

/** gRPC's code for this is UNIMPLEMENTED: the caller has another method in mind than the server has. */
function wrongCount({ path }: GrpcRoute, sent: "none" | "more"): FerryError {
  return unsupported(`${path} takes one request message, and was sent ${sent}`);
}

function checkCompression(flag: number, encoding: string): void {
  if (flag !== COMPRESSED) throw invalid(`a message's compression flag is ${flag}, and must be 0 or 1`);
  // The fault is the caller's, but gRPC's compression spec says that this one must fail with INTERNAL.
  if (encoding === "identity")
    throw new FerryError("INTERNAL", "a message is compressed, but grpc-encoding does not say how");
  if (!ENCODINGS.includes(encoding))
    throw unsupported(`the grpc-encoding ${quote(encoding)} is not supported; use ${ENCODINGS.join(" or ")}`);
}
