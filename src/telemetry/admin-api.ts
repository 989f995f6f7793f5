import type { Registry } from "prom-client";
import { type HttpApi, jsonErrorReply, jsonReply } from "../transport/http-api.js";

export function adminApi(isReady: () => Promise<boolean>, registry: Registry): HttpApi {
  return {
    errorReply: jsonErrorReply,
    routes: [
      { method: "GET", pattern: /^\/healthz$/, handle: async () => jsonReply({ live: true }) },
      {
        method: "GET",
        pattern: /^\/readyz$/,
        handle: () => isReady().then((ready) => jsonReply({ ready }, ready ? 200 : 503)),
      },
      {
        method: "GET",
        pattern: /^\/metrics$/,
        handle: async () => ({
          headers: { "content-type": registry.contentType },
          body: [Buffer.from(await registry.metrics())],
        }),
      },
    ],
  };
}
