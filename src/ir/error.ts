import type { WireReply } from "./relay/wire.js";

/** The gRPC status codes. A code's position is its number on the wire. */
export const STATUS_CODES = [
  "OK",
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
] as const;

export type ErrorCode = Exclude<(typeof STATUS_CODES)[number], "OK">;

/** Whose doing an error is. Policies read this, because servers disagree on what their codes mean. */
export type Fault = "caller" | "upstream" | "sidecar";

/** The side of a route that had a call, with the replica's address if that side is an upstream. */
export interface Place {
  readonly side: "upstream" | "fallback" | "embedded" | "canary";
  readonly replica?: string;
}

/** The settings whose refusals are counted by name. */
export const LIMIT_NAMES = [
  "maxInFlightCalls",
  "maxInFlightBytes",
  "maxMessageBytes",
  "maxMemoryBytes",
  "maxQueue",
] as const;

export type LimitName = (typeof LIMIT_NAMES)[number];

export interface ErrorDetails {
  /** "caller" unless stated. */
  readonly fault?: Fault;
  /** Whether the call may have reached the target. False unless stated. */
  readonly sent?: boolean;
  /** The message is over a size limit, which HTTP tells apart from overload (413, not 429). */
  readonly tooLarge?: boolean;
  /** The sidecar's own setting that refused the call. */
  readonly limit?: LimitName;
  /**
   * The upstream or its gateway did not take the call: it has no route for it, refused its stream for now, has said in
   * its own fixed words that it lacks the model or method, or could not read the request in that form.
   */
  readonly turnedAway?: "noRoute" | "refused" | "noModel" | "unread";
  /** The upstream's own reply to a relayed call, which its caller gets in place of the message. */
  readonly reply?: WireReply;
  /** The call cannot be made again whatever its route allows, as when part of its reply has gone out. */
  readonly isFinal?: boolean;
  /** The target answered, and it was the sidecar that could not pass the reply on. */
  readonly wasAnswered?: boolean;
  /** Where the call failed. A caller may get the error of an earlier attempt than the last. */
  readonly failedAt?: Place;
  /** For the log only; a cause never reaches the caller. */
  readonly cause?: unknown;
}

/** The one error class. Its message is fit to show to the caller. */
export class FerryError extends Error {
  override readonly name = "FerryError";
  readonly code: ErrorCode;
  readonly fault: Fault;
  readonly sent: boolean;
  readonly tooLarge: boolean;
  readonly limit: LimitName | undefined;
  readonly turnedAway: ErrorDetails["turnedAway"];
  readonly reply: WireReply | undefined;
  readonly isFinal: boolean;
  readonly wasAnswered: boolean;
  /** A client does not know its place in a route, so this is set on the error's way back. */
  failedAt: Place | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.fault = details.fault ?? "caller";
    this.sent = details.sent ?? false;
    this.tooLarge = details.tooLarge ?? false;
    this.limit = details.limit;
    this.turnedAway = details.turnedAway;
    this.reply = details.reply;
    this.isFinal = details.isFinal ?? false;
    this.wasAnswered = details.wasAnswered ?? false;
    this.failedAt = details.failedAt;
  }

  with(changes: ErrorDetails): FerryError {
    return new FerryError(this.code, this.message, { ...this, cause: this.cause, ...changes });
  }
}

export function invalid(message: string): FerryError {
  return new FerryError("INVALID_ARGUMENT", message);
}

export function unsupported(message: string): FerryError {
  return new FerryError("UNIMPLEMENTED", message);
}

export function tooLarge(what: string, limitBytes: number): FerryError {
  const message = `${what} is over the limit of ${limitBytes} bytes (limits.maxMessageBytes)`;
  return new FerryError("RESOURCE_EXHAUSTED", message, { tooLarge: true, limit: "maxMessageBytes" });
}

/** Anything else that is thrown is a bug here, and its text may hold paths, so the caller gets none of it. */
export function toFerryError(error: unknown): FerryError {
  if (error instanceof FerryError) return error;
  return new FerryError("INTERNAL", "internal error in the sidecar; its log has the cause", {
    fault: "sidecar",
    cause: error,
  });
}

/** Why no connection could be had, in words that are all the sidecar's own and so quote nothing of a call. */
export function whyUnreached({ code, fault, sent, message, cause }: FerryError): string | undefined {
  if (code !== "UNAVAILABLE" || fault !== "upstream" || sent) return undefined;
  const { code: ofSystem, message: text = "" } = (cause ?? {}) as Partial<NodeJS.ErrnoException>;
  // grpc-js has the system's code only in its text.
  const hint = ofSystem ?? /\bE[A-Z_]{4,}\b/.exec(text)?.[0];
  return hint && !message.includes(hint) ? `${message} (${hint})` : message;
}

/** Runs code that reads an upstream's reply. What a decoder would blame on a caller is then the upstream's doing. */
export function readingReply<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw asReplyError(error);
  }
}

/** What an error means that came of reading an upstream's reply. */
export function asReplyError(error: unknown): unknown {
  if (!(error instanceof FerryError) || error.fault === "upstream" || error.sent) return error;
  if (error.fault === "sidecar") return error.with({ sent: true, wasAnswered: true });
  const { tooLarge, limit } = error;
  const details = { fault: "upstream", sent: true, wasAnswered: true, tooLarge, limit } as const;
  return new FerryError(
    tooLarge ? error.code : "INTERNAL",
    `bad reply from the upstream: ${error.message}`,
    details,
  );
}

/** A name from outside, made safe and short enough for a message. */
export function quote(name: string): string {
  // Every call makes labels for errors that it may never have, and this is cheaper than JSON.stringify.
  if (/^[\w.:/-]{0,200}$/.test(name)) return `"${name}"`;
  return JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}...` : name);
}

export function quoteAll(names: Iterable<string>): string {
  const all = [...names];
  const shown = all.slice(0, 32).map(quote).join(", ") || "none";
  return all.length > 32 ? `${shown} and ${all.length - 32} more` : shown;
}

/** How messages refer to a tensor. */
export function tensorLabel(name: string): string {
  return name === "" ? "the tensor" : `tensor ${quote(name)}`;
}
