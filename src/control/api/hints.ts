/** Why a command failed or differed because of the sandbox. */
export interface Hint {
  /** Whole sentences on one line, written for an agent. */
  why: string;
  mend?: Mend;
}

/** The one command that mends it. The editor's button runs just that command, and shows it. */
export interface Mend {
  /** Leads up to the command, as in "To let commands read it". */
  purpose: string;
  /** What follows `bulkhead`. */
  args: string[];
  button: string;
  /** It gives the sandbox no right, so an agent may run it. */
  harmless?: boolean;
  /** The path on the user's computer that it opens to the sandbox. Nobody has looked at that path yet. */
  grants?: string;
  /** The button opens this folder as the workspace instead. */
  opens?: string;
}

export interface HintNotices {
  hint: Hint;
}
