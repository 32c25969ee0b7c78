// Builds dist/ as CommonJS, which both `import` and `require` can load. A second, ESM build would give a program that
// uses both two trace injectors and two of each error class.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, [tsc, "--module", "commonjs", "--moduleResolution", "bundler"], { stdio: "inherit" });
writeFileSync("dist/package.json", '{ "type": "commonjs" }\n');
