import { type FerryError, toFerryError } from "../ir/error.js";
import type { Limits } from "../ir/limits.js";
import type { Log } from "../ir/log.js";

export interface ListenOptions {
  readonly host: string;
  /** 0 takes any free port. */
  readonly port: number;
  readonly limits: Limits;
  readonly log: Log;
}

export interface Listener {
  /** `host:port`, with the port really bound. */
  readonly address: string;
  /** Stops accepting, and gives calls in flight this long to finish. */
  close(graceMs: number): Promise<void>;
}

export function joinHostPort(host: string, port: number): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** The error to send for whatever a handler threw. The cause, which the caller does not get, is logged. */
export function reportedError(thrown: unknown, log: Log): FerryError {
  const error = toFerryError(thrown);
  if (error.fault === "sidecar") log.error({ err: error.cause ?? error }, error.message);
  return error;
}

export function listenFailure({ host, port }: ListenOptions, cause: Error): Error {
  const reason = /EADDRINUSE/.test(cause.message)
    ? "the port is in use"
    : /EACCES/.test(cause.message)
      ? "permission denied"
      : "this machine has no such address";
  return new Error(`cannot listen on ${joinHostPort(host, port)}: ${reason}`, { cause });
}
