import { followCertificates, type Pem } from "./certificates.js";
import type { Followed, FollowOptions } from "./followed.js";
import type { Listener } from "./listener.js";
import type { Secret } from "./secret.js";
import { followTokens, type Tokens } from "./tokens.js";

export interface GuardSettings {
  readonly tls?: { readonly cert: string; readonly key: string; readonly clientCa?: string };
  readonly auth?: { readonly tokens: readonly Secret[] };
}

/** What a listener asks of its callers. */
export interface Guard {
  readonly tls?: Followed<Pem>;
  readonly tokens?: Tokens;
}

/** Opens a listener behind its guard, whose files are followed for as long as it listens. */
export async function withGuard(
  { tls: files, auth }: GuardSettings,
  options: FollowOptions,
  open: (guard: Guard) => Promise<Listener>,
): Promise<Listener> {
  let tls: Guard["tls"];
  let tokens: Guard["tokens"];
  function release(): void {
    tls?.close();
    tokens?.close();
  }
  try {
    tls = files && followCertificates({ cert: files.cert, key: files.key, ca: files.clientCa }, options);
    tokens = auth && followTokens(auth.tokens, options);
    const listener = await open({ tls, tokens });
    return {
      ...listener,
      tls: tls !== undefined,
      close: (graceMs) => listener.close(graceMs).finally(release),
    };
  } catch (error) {
    release();
    throw error;
  }
}
