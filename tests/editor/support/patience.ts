/** Every wait is for a condition, so this limit costs nothing until something is wrong. Lower it while debugging. */
export const PATIENCE_MILLISECONDS = Number(process.env.EDITOR_PATIENCE_SECONDS ?? 120) * 1000;
