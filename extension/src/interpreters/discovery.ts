/** Finds and questions interpreters. Knows nothing of the editor, so that it is tested on real folders. */

import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import * as path from "node:path";
import { promisify } from "node:util";
import { bestHost, type Facts, type Interpreter, problemWith, type Source } from "./model";
import { environmentPythons, isInside, type Machine, placesForSetting, placesOnPath, searchPath } from "./paths";

const PROBE_MILLISECONDS = 60_000;
const USUAL_ENVIRONMENTS = [".venv", "venv", ".conda", "env"];
const COMMANDS = ["python", "python3"];
const VERSIONED_COMMANDS = ["python3.14", "python3.13", "python3.12", "python3.11", "python3.10"];

export interface Preferences {
  folder?: string;
  setting?: string;
  fromPythonExtension?: string;
}

export class Discovery {
  constructor(
    private readonly machine: Machine,
    private readonly probeScript: string,
    /** The folders of an untrusted workspace. Nothing that lies in them is run, or put on a child's PATH. */
    private readonly untrusted: string[] = [],
  ) {}

  /** The interpreter that a folder's programs run with. One that the user chose is never passed over. */
  async choose({ folder, setting, fromPythonExtension }: Preferences): Promise<Interpreter | undefined> {
    const chosen: [string | undefined, Source][] = [
      [setting, "the inplaceLens.python setting"],
      [fromPythonExtension, "the Python extension"],
    ];
    for (const [value, source] of chosen) {
      if (!value) continue;
      const [file] = await existing(placesForSetting(this.machine, value, folder));
      if (!file) return { path: value, source };
      if (await this.mayRun(file)) return this.inspect(file, source, folder);
    }
    return preferred(await this.inWorkspace(folder)) ?? preferred(await this.onPath(folder));
  }

  async inWorkspace(folder: string | undefined): Promise<Interpreter[]> {
    if (!folder || this.untrusted.length > 0) return [];
    const environments = [...(await environmentsIn(folder)), ...(await namedCondaEnvironments(this.machine, folder))];
    const files = await existing(environments.flatMap((environment) => environmentPythons(this.machine, environment)));
    return Promise.all(files.map((file) => this.inspect(file, "the workspace", folder)));
  }

  /** What `python` and `python3` mean in a terminal. */
  async onPath(folder: string | undefined): Promise<Interpreter[]> {
    const files = await Promise.all(COMMANDS.map(async (command) => (await this.commandFiles(command)).slice(0, 1)));
    const found = await Promise.all(files.flat().map((file) => this.inspect(file, "PATH", folder)));
    return found.filter((interpreter) => interpreter.facts);
  }

  /** The interpreter for the server and the debug adapter, which need no torch. */
  async host(chosen: (Interpreter | undefined)[]): Promise<Interpreter | undefined> {
    let best = bestHost(chosen);
    for (const command of [...COMMANDS, ...VERSIONED_COMMANDS]) {
      for (const file of await this.commandFiles(command)) {
        if (best?.facts?.fixes) return best;
        best = bestHost([best, await this.inspect(file, "PATH", undefined)]);
      }
    }
    return best;
  }

  private async commandFiles(command: string): Promise<string[]> {
    return filterAsync(await existing(placesOnPath(this.machine, command)), (file) => this.mayRun(file));
  }

  private async mayRun(file: string): Promise<boolean> {
    const resolved = await Promise.all([file, path.dirname(file)].map(realPath));
    const folders = [...this.untrusted, ...(await Promise.all(this.untrusted.map(realPath)))];
    return !folders.some((folder) => [file, ...resolved].some((place) => isInside(this.machine, folder, place)));
  }

  private async inspect(file: string, source: Source, folder: string | undefined): Promise<Interpreter> {
    const facts = await this.probe(file, folder).catch(() => undefined);
    if (!facts) return { path: file, source };
    // A shim on PATH, such as pyenv's, means another Python in another working directory.
    return { path: source === "PATH" ? facts.executable : file, source, facts };
  }

  private async probe(file: string, folder: string | undefined): Promise<Facts> {
    const trusted = this.untrusted.length === 0;
    const allowedPath = await filterAsync(searchPath(this.machine), (entry) => this.mayRun(entry));
    const { stdout } = await promisify(execFile)(file, trusted ? [this.probeScript] : ["-I", this.probeScript], {
      cwd: trusted && folder ? folder : path.dirname(this.probeScript),
      env: trusted ? this.machine.env : { ...this.machine.env, PATH: allowedPath.join(path.delimiter) },
      timeout: PROBE_MILLISECONDS,
      windowsHide: true,
    });
    const facts = JSON.parse(stdout.trim().split("\n").at(-1) ?? "");
    if (!Array.isArray(facts.version)) throw new Error(`${file} is not Python`);
    return facts;
  }
}

function preferred(interpreters: Interpreter[]): Interpreter | undefined {
  return (
    interpreters.find((interpreter) => !problemWith(interpreter)) ??
    interpreters.find((interpreter) => interpreter.facts?.supported) ??
    interpreters[0]
  );
}

async function environmentsIn(folder: string): Promise<string[]> {
  const names = new Set([...USUAL_ENVIRONMENTS, ...(await fs.readdir(folder).catch(() => []))]);
  const children = [...names].map((name) => path.join(folder, name));
  return filterAsync(children, async (child) => {
    const markers = await existing([path.join(child, "pyvenv.cfg"), path.join(child, "conda-meta", "history")]);
    return markers.length > 0;
  });
}

/** The environments that conda lists under the name in the folder's environment.yml. */
async function namedCondaEnvironments(machine: Machine, folder: string): Promise<string[]> {
  const read = (...parts: string[]) => fs.readFile(path.join(...parts), "utf8").catch(() => "");
  const definition = (await read(folder, "environment.yml")) || (await read(folder, "environment.yaml"));
  const name = /^name:\s*["']?([\w.-]+)/m.exec(definition)?.[1];
  if (!name) return [];
  const listed = await read(machine.home, ".conda", "environments.txt");
  return listed.split(/\r?\n/).filter((environment) => path.basename(environment) === name);
}

/** The paths that exist and are not folders. Only `lstat` sees the aliases that the Microsoft Store installs. */
function existing(files: string[]): Promise<string[]> {
  return filterAsync(files, async (file) => {
    const status = await fs
      .stat(file)
      .catch(() => fs.lstat(file))
      .catch(() => undefined);
    return status?.isDirectory() === false;
  });
}

function realPath(file: string): Promise<string> {
  return fs.realpath(file).catch(() => file);
}

async function filterAsync<T>(items: T[], keep: (item: T) => Promise<boolean>): Promise<T[]> {
  const kept = await Promise.all(items.map(keep));
  return items.filter((_, index) => kept[index]);
}
