/** Where an upstream listens. */
export interface Address {
  /** `host:port`, with an IPv6 host in brackets. */
  readonly authority: string;
  /** A Unix socket to connect to, in place of `authority`. */
  readonly socketPath?: string;
  readonly tls: boolean;
  /** What goes before every HTTP path: empty, or starting with a slash. */
  readonly pathPrefix: string;
}
