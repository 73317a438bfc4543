// For shell scripts: `tsx print-path.ts nodejs=24 node` installs a conda-forge package and prints its program's path.
import { condaProgram } from "./conda.ts";

const [spec, name] = process.argv.slice(2);
if (!spec || !name) throw new Error("usage: print-path.ts PACKAGE PROGRAM");
console.log(await condaProgram(spec, name));
