/** Where interpreters live on each operating system. Pure, so that the Windows rules are tested everywhere. */

import * as path from "node:path";

export interface Machine {
  windows: boolean;
  home: string;
  env: Record<string, string | undefined>;
}

export function pathsOf(machine: Machine): path.PlatformPath {
  return machine.windows ? path.win32 : path.posix;
}

export function isInside(machine: Machine, folder: string, file: string): boolean {
  const paths = pathsOf(machine);
  // On Windows `relative` ignores case, and answers with an absolute path for another drive.
  const relative = paths.relative(folder, file);
  return relative.split(paths.sep)[0] !== ".." && !paths.isAbsolute(relative);
}

/** The places where a venv or a conda environment keeps its interpreter. */
export function environmentPythons(machine: Machine, environment: string): string[] {
  const places = machine.windows ? ["Scripts/python.exe", "python.exe"] : ["bin/python"];
  return places.map((place) => pathsOf(machine).join(environment, place));
}

/** The folders on PATH. Relative ones are dropped, since they would mean the working directory. */
export function searchPath(machine: Machine): string[] {
  const paths = pathsOf(machine);
  const folders = (variable(machine, "PATH") ?? "").split(paths.delimiter);
  return folders.map((folder) => folder.replace(/^"(.*)"$/, "$1")).filter((folder) => paths.isAbsolute(folder));
}

export function placesOnPath(machine: Machine, command: string): string[] {
  return searchPath(machine).map((folder) => pathsOf(machine).join(folder, executableName(machine, command)));
}

/** The files that the `python` setting may mean, likeliest first. It holds a command, a file or an environment. */
export function placesForSetting(machine: Machine, setting: string, folder: string | undefined): string[] {
  const paths = pathsOf(machine);
  const base = folder ?? machine.home;
  const expanded = setting
    .replace(/^~(?=$|[\\/])|\$\{userHome\}/g, () => machine.home)
    .replaceAll("${workspaceFolder}", () => base)
    .replace(/\$\{env:(\w+)\}/g, (_, name: string) => variable(machine, name) ?? "");
  const place = paths.resolve(base, expanded);
  const isCommand = paths.basename(expanded) === expanded;
  return [
    ...(isCommand ? placesOnPath(machine, expanded) : []),
    executableName(machine, place),
    ...environmentPythons(machine, place),
  ];
}

function executableName(machine: Machine, name: string): string {
  return machine.windows && !/\.exe$/i.test(name) ? `${name}.exe` : name;
}

function variable(machine: Machine, name: string): string | undefined {
  if (!machine.windows) return machine.env[name];
  return Object.entries(machine.env).find(([key]) => key.toUpperCase() === name.toUpperCase())?.[1];
}
