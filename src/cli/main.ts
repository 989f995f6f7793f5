#!/usr/bin/env node
// A file in commands/ declares a command's flags, and loads the code that runs it only when it is called.
import { Command, CommanderError } from "commander";
import { ConfigError } from "../config/error.js";
import { VERSION } from "../transport/version.js";
import { addCall } from "./commands/call.js";
import { addConformance } from "./commands/conformance.js";
import { addInspect } from "./commands/inspect.js";
import { addReplay } from "./commands/replay.js";
import { addReport } from "./commands/report.js";
import { addServe } from "./commands/serve.js";

const USAGE_EXIT_CODE = 2;

// A reader such as `head` may leave early. The command still finishes, so that its files and exit code are right.
for (const stream of [process.stdout, process.stderr])
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") return;
    if (stream === process.stdout) console.error(`tensorferry: cannot write the output: ${error.message}`);
    process.exit(USAGE_EXIT_CODE);
  });

const program = new Command("tensorferry")
  .description("Lets an unchanged inference client talk to a server of another protocol.")
  .version(VERSION)
  .exitOverride();

for (const add of [addServe, addInspect, addCall, addReplay, addReport, addConformance]) add(program);

program
  .command("demo")
  .description("classify digits through every protocol, then stop the upstream and do it again")
  .action(async () => (await import("./demo.js")).demo());

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_EXIT_CODE;
  } else {
    console.error((error as Error).message.replace(/^/gm, "tensorferry: "));
    process.exitCode = error instanceof ConfigError ? USAGE_EXIT_CODE : 1;
  }
}
