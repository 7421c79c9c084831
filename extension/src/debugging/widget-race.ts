/**
 * When a stack arrives slowly, VS Code asks for its top frame twice and then jumps there without showing the
 * exception widget. Focusing the top frame again, once the second answer has been drawn, brings the widget up.
 */

const DRAWING_MILLISECONDS = 300;

/** The fields that we read of a DAP message. */
interface Message {
  seq: number;
  event?: string;
  command?: string;
  request_seq?: number;
  arguments?: { startFrame?: number; threadId?: number };
  body?: { reason?: string; threadId?: number };
}

export class WidgetRaceRemedy {
  private stop: { thread: number | undefined; requests: number[] } | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly focusTopFrame: () => void) {}

  onWillReceiveMessage({ seq, command, arguments: request }: Message): void {
    const asksForTop = command === "stackTrace" && !request?.startFrame;
    if (asksForTop && this.stop && this.stop.thread === request?.threadId) this.stop.requests.push(seq);
  }

  onDidSendMessage({ event, body, request_seq }: Message): void {
    if (event === "stopped" || event === "continued" || event === "terminated") {
      clearTimeout(this.timer);
      this.stop = body?.reason === "exception" ? { thread: body.threadId, requests: [] } : undefined;
    } else if (request_seq !== undefined && request_seq === this.stop?.requests[1]) {
      this.timer = setTimeout(this.focusTopFrame, DRAWING_MILLISECONDS);
    }
  }
}
