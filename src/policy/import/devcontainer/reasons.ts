/** Why a part of a dev container is left out, where several parts share the reason. */
export const REASONS = {
  mounts: 'Mounts are never taken. To share a folder, see "files.read" and "files.write".',
  privileges: "Privileges and Docker's own options are never taken.",
  user: 'Commands run as you.',
  localValue: 'It is made from a variable of yours, which a policy cannot hold.',
  noImage: 'The dev container names no image, so the sandbox keeps its own.',
  ownCommands: 'A sandbox runs only the commands that you give it.',
  editor: 'It is for the editor, which stays on your computer.',
};
