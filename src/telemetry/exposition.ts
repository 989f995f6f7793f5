import type { Registry } from "prom-client";

/** What `/metrics` answers with. */
export type Exposition = Pick<Registry, "contentType" | "metrics">;
