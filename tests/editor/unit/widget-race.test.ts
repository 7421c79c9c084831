import { mock } from "node:test";
import { expect, test } from "@playwright/test";
import { WidgetRaceRemedy } from "../../../extension/src/debugging/widget-race";

/** How often the top frame is focused after a stop at which the editor asks for frames from each of `startFrames`. */
function refocusCount(reason: string, startFrames: number[], lastEvent?: string): number {
  mock.timers.enable({ apis: ["setTimeout"] });
  let count = 0;
  const remedy = new WidgetRaceRemedy(() => count++);
  remedy.onDidSendMessage({ seq: 1, event: "stopped", body: { reason, threadId: 7 } });
  for (const [seq, startFrame] of startFrames.entries()) {
    remedy.onWillReceiveMessage({ seq, command: "stackTrace", arguments: { threadId: 7, startFrame } });
    remedy.onDidSendMessage({ seq: 2 + seq, command: "stackTrace", request_seq: seq });
  }
  if (lastEvent) remedy.onDidSendMessage({ seq: 99, event: lastEvent });
  mock.timers.runAll();
  mock.timers.reset();
  return count;
}

test("the top frame is focused again, once, when it was asked for twice at an exception", () => {
  expect(refocusCount("exception", [0, 0, 1, 0])).toBe(1);
});

test("the user's focus is left alone otherwise", () => {
  expect(refocusCount("exception", [0, 1])).toBe(0);
  expect(refocusCount("breakpoint", [0, 0])).toBe(0);
  expect(refocusCount("exception", [0, 0], "continued")).toBe(0);
});
