import { expect, test } from "@playwright/test";
import { environmentPythons, isInside, placesForSetting, searchPath } from "../../../extension/src/interpreters/paths";

const windows = {
  windows: true,
  home: "C:\\Users\\Ada",
  env: { Path: 'C:\\Python312;"D:\\Program Files\\conda";.;;bin', Conda_Prefix: "D:\\envs\\rl" },
};
const linux = { windows: false, home: "/home/ada", env: { PATH: "/usr/bin::.:bin:/opt/conda/bin" } };

test("a Windows path is inside a folder whatever the case of its drive letter and its slashes", () => {
  expect(isInside(windows, "c:\\work\\project", "C:\\Work\\Project\\.venv\\Scripts\\python.exe")).toBe(true);
  expect(isInside(windows, "c:\\work\\project", "C:/work/project/python.exe")).toBe(true);
  expect(isInside(windows, "\\\\server\\share\\project", "\\\\SERVER\\share\\project\\python.exe")).toBe(true);
  expect(isInside(windows, "c:\\work\\project", "D:\\work\\project\\python.exe")).toBe(false);
  expect(isInside(windows, "c:\\work\\project", "C:\\work\\project-old\\python.exe")).toBe(false);
});

test("a POSIX path is inside a folder by whole names, and case matters", () => {
  expect(isInside(linux, "/work/project", "/work/project/..env/bin/python")).toBe(true);
  expect(isInside(linux, "/work/project", "/work/project/../python")).toBe(false);
  expect(isInside(linux, "/work/project", "/work/Project/python")).toBe(false);
});

test("PATH is read as each system writes it, without the entries that mean the working directory", () => {
  expect(searchPath(windows)).toEqual(["C:\\Python312", "D:\\Program Files\\conda"]);
  expect(searchPath(linux)).toEqual(["/usr/bin", "/opt/conda/bin"]);
});

test("on Windows a venv keeps its interpreter in Scripts, and conda at the top", () => {
  expect(environmentPythons(windows, "c:\\p\\env")).toEqual([
    "c:\\p\\env\\Scripts\\python.exe",
    "c:\\p\\env\\python.exe",
  ]);
});

for (const [setting, place] of [
  ["${workspaceFolder}/.venv/Scripts/python.exe", "c:\\p$&q\\.venv\\Scripts\\python.exe"],
  [".venv\\Scripts\\python", "c:\\p$&q\\.venv\\Scripts\\python.exe"],
  ["~\\miniconda3\\python.EXE", "C:\\Users\\Ada\\miniconda3\\python.EXE"],
  ["${env:CONDA_PREFIX}/python.exe", "D:\\envs\\rl\\python.exe"],
  ["E:/envs/rl/python.exe", "E:\\envs\\rl\\python.exe"],
  ["python3.12", "C:\\Python312\\python3.12.exe"],
] as const) {
  test(`on Windows the setting ${setting} means ${place}`, () => {
    expect(placesForSetting(windows, setting, "c:\\p$&q")[0]).toBe(place);
  });
}
