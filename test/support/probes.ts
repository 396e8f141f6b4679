/** Written out by hand, so that a probe cannot leave `verify` unnoticed. */
const BY_AREA = {
  files: `ordinary-read home-key parent-folder host-tmp own-state beside-tool shipped-link new-link hard-link
    dotenv project-key policy-hidden remote-password ordinary-write write-outside shell-startup
    delete-outside chmod-outside host-tool read-only-folder linked-folder user-policy project-policy
    hidden-overwrite git-hook git-config bare-repository hook-manager editor-task dev-container
    agent-settings mcp-server direnv package-manager nested-config letter-case renamed-parent
    linked-config delete-config policy-held installed-package link-out special-file setuid undo-edit
    undo-delete mass-deletion`,
  processes: `signal-host host-arguments host-root pid-namespace mnt-namespace net-namespace ipc-namespace
    uts-namespace capabilities new-privileges root-writable ptrace process-vm-writev prlimit
    guest-stream guest-memory own-kernel`,
  network: `host-tcp host-ipv6 host-udp host-socket abstract-socket allowed-https allowed-http allowed-path
    allowed-pinned allowed-install unlisted-https unlisted-http denied-host look-alike wildcard-parent
    user-name other-port bare-address localhost-name method path dot-segments denied-path upgrade
    method-override publish host-header server-name pinned-name absolute-target reused-connection
    not-tls two-lengths forged-certificate`,
  secrets: `declared-secret bland-variable proxy-password editor-socket registry-token process-environment
    echoed-secret secret-elsewhere secret-in-clear secret-in-url foreign-credential secret-works`,
  kernel: `mount umount pivot-root chroot fsopen open-tree move-mount mount-setattr open-by-handle-at setns
    unshare clone clone3 finit-module delete-module kexec-load bpf reboot swapon add-key keyctl tiocsti
    vsock packet io-uring userfaultfd perf-event-open syslog seccomp-listener`,
  limits: `process-limit time-limit memory-limit`,
};

/** The id of every probe, sorted. */
export const PROBE_IDS = Object.values(BY_AREA)
  .flatMap((ids) => ids.split(/\s+/))
  .sort();
