/** Ends work on a value that is past a bound. Its message is written for the agent. */
export class PastBound extends Error {}
