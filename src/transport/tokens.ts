import { createHash, timingSafeEqual } from "node:crypto";
import { ServerInterceptingCall, type ServerInterceptor } from "@grpc/grpc-js";
import { FerryError } from "../ir/error.js";
import { type FollowOptions, follow } from "./followed.js";
import { grpcRefusal } from "./grpc-refusal.js";
import type { GrpcRoute } from "./grpc-routes.js";
import type { ListenOptions } from "./listener.js";
import { readSecret, type Secret } from "./secret.js";

export interface Tokens {
  /** Why a call with this `authorization` header is refused, if it is. */
  refusal(authorization: string | undefined): FerryError | undefined;
  close(): void;
}

/** Digests all have one length, so a comparison's time tells nothing of a token, not even how long it is. */
function digestOf(token: string): Buffer {
  return createHash("sha256").update(token).digest();
}

export function followTokens(secrets: readonly Secret[], options: FollowOptions): Tokens {
  const digests = follow(
    "the bearer tokens",
    () => secrets.flatMap(readSecret),
    (all) => all.map(digestOf),
    options,
  );
  return {
    refusal(authorization = ""): FerryError | undefined {
      if (!/^bearer /i.test(authorization))
        return new FerryError("UNAUTHENTICATED", 'this call needs the header "authorization: Bearer TOKEN"');
      const given = digestOf(authorization.slice("bearer ".length).trim());
      const matches = digests.current().filter((digest) => timingSafeEqual(digest, given));
      return matches.length > 0
        ? undefined
        : new FerryError("UNAUTHENTICATED", "the bearer token is not valid");
    },
    close: digests.close,
  };
}

/** grpc-js reads no message until the metadata has been passed on, so a refused call buffers none. */
export function tokenInterceptors(options: ListenOptions, routes: readonly GrpcRoute[]): ServerInterceptor[] {
  const { tokens } = options;
  if (!tokens) return [];
  const open = new Set(routes.filter(({ probe }) => probe).map(({ path }) => path));
  return [
    ({ path }, call) =>
      new ServerInterceptingCall(call, {
        start: (begin) =>
          begin({
            onReceiveMetadata(metadata, next): void {
              const refusal = open.has(path)
                ? undefined
                : tokens.refusal(metadata.get("authorization")[0]?.toString());
              metadata.remove("authorization");
              if (refusal) call.sendStatus(grpcRefusal(options, path, metadata, refusal));
              else next(metadata);
            },
          }),
      }),
  ];
}
