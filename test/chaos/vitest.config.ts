import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/chaos/**/*.chaos.ts"],
    // The longest run lasts ten minutes: this only ends a hang.
    testTimeout: 900_000,
    hookTimeout: 120_000,
    fileParallelism: false,
    env: { ORT_DISABLE_TELEMETRY: "1" },
  },
});
