/** The fields that we read of a run's report. `sources` has a key for each file that a finding names. */
export interface RunReport {
  findings: { kind: string; cause?: { path: string; line: number } | null }[];
  launch?: { program?: string | null } | null;
  sources?: Record<string, string>;
}
