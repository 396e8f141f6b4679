// Code generated from src/guest-link/protocol by `npm run protocol`. DO NOT EDIT.

package protocol

import "encoding/json"

const (
	AdminCapabilityChown       = 0
	AdminCapabilityDacOverride = 1
	AdminCapabilityFowner      = 3
	AdminCapabilityFsetid      = 4
	AdminCapabilityKill        = 5
	AdminCapabilitySetgid      = 6
	AdminCapabilitySetuid      = 7
)

const AgentSocket = "/run/bulkhead/ssh-agent.sock"

type Announcement struct {
	ID    int    `json:"id"`
	Kind  string `json:"kind"`
	Host  string `json:"host,omitempty"`
	Port  uint16 `json:"port,omitempty"`
	Early []byte `json:"early,omitempty"`
}

type APICall struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   json.RawMessage `json:"body"`
}

type Beat struct {
	PatienceMs int64 `json:"patienceMs"`
}

const (
	CallsSeenNotify = "notify"
	CallsSeenTrace  = "trace"
	CallsSeenNone   = "none"
	CallsSeenTaken  = "taken"
)

const ChangedInside = "changed"

const ClaimFolder = "/claim"

type CollectParams struct {
	Live   bool  `json:"live"`
	Repeat bool  `json:"repeat"`
	Room   int64 `json:"room"`
}

type Configured struct {
	Problems  []string `json:"problems"`
	ProxyOnly bool     `json:"proxyOnly,omitempty"`
}

type ConnectionID struct {
	ID int `json:"id"`
}

const (
	ConnectionKindProxy    = "proxy"
	ConnectionKindName     = "name"
	ConnectionKindHost     = "host"
	ConnectionKindSSHAgent = "ssh-agent"
)

const ContainerTrustFolder = "/dev/bulkhead"

type CopyChoice struct {
	Root string `json:"root"`
}

var (
	CoreEvents         = Stream[struct{}]{"/events"}
	CoreSetup          = Call[Setup, GuestFacts]{"/setup"}
	CorePut            = Call[FileList, struct{}]{"/put"}
	CoreCountProcesses = Call[struct{}, int]{"/processes"}
	CoreAtMemoryLimit  = Event[struct{}]{"memory-limit"}
	CoreAtProcessLimit = Event[struct{}]{"process-limit"}
)

type Coverage struct {
	Calls       string   `json:"calls"`
	Connections bool     `json:"connections"`
	Planted     []string `json:"planted"`
	Reads       string   `json:"reads"`
}

type DecoyFile struct {
	Path    string   `json:"path"`
	Content string   `json:"content"`
	Readers []string `json:"readers"`
}

type EditFailure struct {
	Index int    `json:"index"`
	Error string `json:"error"`
}

const (
	EndedByAsked     = "asked"
	EndedByAbandoned = "abandoned"
	EndedByDiskFull  = "disk-full"
)

type Ending struct {
	Why     string `json:"why"`
	Console string `json:"console"`
}

var (
	EngineOffer   = Call[EngineSettings, struct{}]{"/engine/offer"}
	EngineLimited = Event[struct{}]{"container-limited"}
)

const EngineStore = "/var/lib/docker"

const EngineTrustFolder = "/run/bulkhead/container-trust"

type EngineSettings struct {
	InMemory     bool     `json:"inMemory"`
	Mirrors      []string `json:"mirrors"`
	EngineEnv    []string `json:"engineEnv"`
	ContainerEnv []string `json:"containerEnv"`
	Failure      string   `json:"failure"`
}

const (
	EntryAtKind       = 0
	EntryAtFlags      = 1
	EntryAtMode       = 2
	EntryAtSize       = 4
	EntryAtMtime      = 12
	EntryAtPathLength = 20
	EntryAtPath       = 22
)

const (
	EntryFlagForce  = 1
	EntryFlagLocked = 2
)

const (
	EntryKindAbsent     = 0
	EntryKindFile       = 1
	EntryKindFolder     = 2
	EntryKindLink       = 3
	EntryKindSpecial    = 4
	EntryKindUnreadable = 5
	EntryKindNoRoom     = 6
)

type EventEnvelope struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

var (
	ExecRun = Stream[struct{}]{"/exec"}
)

const (
	ExecFrameStart       = 1
	ExecFrameStdin       = 2
	ExecFrameSignal      = 3
	ExecFrameResize      = 4
	ExecFrameCloseOutput = 5
	ExecFrameKill        = 6
	ExecFrameResume      = 7
	ExecFrameStdout      = 8
	ExecFrameStderr      = 9
	ExecFrameStdinTaken  = 10
	ExecFrameMark        = 11
	ExecFrameExit        = 12
)

type ExecRequest struct {
	ID         string        `json:"id"`
	Choices    [][]string    `json:"choices"`
	Env        []string      `json:"env"`
	Cwd        string        `json:"cwd"`
	Umask      int           `json:"umask"`
	Terminal   *TerminalSize `json:"terminal,omitempty"`
	OneOutput  bool          `json:"oneOutput,omitempty"`
	Shell      bool          `json:"shell"`
	Files      []GuestFile   `json:"files"`
	Collect    string        `json:"collect,omitempty"`
	WatchReads []string      `json:"watchReads,omitempty"`
}

type Exit struct {
	Status    int      `json:"status"`
	Failure   string   `json:"failure,omitempty"`
	Collected string   `json:"collected,omitempty"`
	Settled   bool     `json:"settled,omitempty"`
	Unserved  []uint16 `json:"unserved,omitempty"`
	Strays    []string `json:"strays,omitempty"`
	Read      []string `json:"read,omitempty"`
}

type FetchParams struct {
	Folder string `json:"folder"`
	Room   int64  `json:"room"`
}

const FileChunkBytes = 131072

const (
	FileFrameEntry  = 1
	FileFrameData   = 2
	FileFrameEnd    = 3
	FileFrameDone   = 4
	FileFrameHole   = 5
	FileFrameMakers = 6
)

type FileList struct {
	Files []GuestFile `json:"files"`
}

type FileMakers struct {
	Execs []string `json:"execs,omitempty"`
}

var (
	FilesOpen    = Stream[OpenParams]{"/files/open"}
	FilesCollect = Stream[CollectParams]{"/files/collect"}
	FilesWrite   = Stream[WriteParams]{"/files/write"}
	FilesBusy    = Stream[struct{}]{"/files/busy"}
	FilesFetch   = Stream[FetchParams]{"/files/fetch"}
	FilesRead    = Stream[ReadParams]{"/files/read"}
	FilesPack    = Stream[PackParams]{"/files/pack"}
	FilesChanged = Event[struct{}]{"files"}
)

type FilesSummary struct {
	Fresh      bool          `json:"fresh,omitempty"`
	Scanning   bool          `json:"scanning,omitempty"`
	Free       int64         `json:"free,omitempty"`
	Status     int           `json:"status,omitempty"`
	Failures   []EditFailure `json:"failures,omitempty"`
	Packages   []string      `json:"packages,omitempty"`
	PackagesBy []string      `json:"packagesBy,omitempty"`
}

type Finding struct {
	Kind    string       `json:"kind"`
	Target  string       `json:"target"`
	Port    uint16       `json:"port"`
	Guessed bool         `json:"guessed"`
	Program string       `json:"program"`
	Process GuestProcess `json:"process"`
	Count   int          `json:"count"`
}

const (
	FindingKindMount     = "mount"
	FindingKindNamespace = "namespace"
	FindingKindKernel    = "kernel"
	FindingKindKeyring   = "keyring"
	FindingKindTerminal  = "terminal"
	FindingKindVsock     = "vsock"
	FindingKindGuest     = "guest"
	FindingKindABI       = "abi"
	FindingKindAddress   = "address"
	FindingKindSocket    = "socket"
	FindingKindDecoy     = "decoy"
)

const GitMonitor = "/run/bulkhead/git-monitor"

const GuestPath = "/.bulkhead/guest"

type GuestFacts struct {
	Kernel          string            `json:"kernel"`
	KernelBanner    string            `json:"kernelBanner"`
	BootID          string            `json:"bootId"`
	AppArmor        string            `json:"appArmor"`
	Namespaces      map[string]string `json:"namespaces"`
	Interfaces      []string          `json:"interfaces"`
	UID             int               `json:"uid"`
	Capabilities    string            `json:"capabilities"`
	NoNewPrivileges bool              `json:"noNewPrivileges"`
	RootWritable    bool              `json:"rootWritable"`
}

type GuestFile struct {
	Path      string `json:"path"`
	Content   []byte `json:"content"`
	Mode      int    `json:"mode"`
	IfMissing bool   `json:"ifMissing,omitempty"`
}

type GuestListener struct {
	Port    uint16 `json:"port"`
	Process string `json:"process"`
}

type GuestNetwork struct {
	Relays    []RelayHint `json:"relays"`
	HostPorts []uint16    `json:"hostPorts"`
	SSHAgent  bool        `json:"sshAgent"`
}

type GuestProcess struct {
	Pid   int      `json:"pid"`
	Chain []string `json:"chain"`
	Exec  string   `json:"exec"`
}

type GuestTraits struct {
	TracesCalls     bool `json:"tracesCalls"`
	FlushesCopy     bool `json:"flushesCopy"`
	GuessesHoles    bool `json:"guessesHoles"`
	SparesFileCalls bool `json:"sparesFileCalls,omitempty"`
}

const (
	HeaderParams = "bulkhead-params"
	HeaderError  = "bulkhead-error"
)

var (
	HelperBeat     = Call[Beat, struct{}]{"/beat"}
	HelperInspect  = Call[InspectRequest, Inspected]{"/inspect"}
	HelperScript   = Stream[Script]{"/script"}
	HelperSnapshot = Call[SnapshotRequest, Outcome]{"/snapshot"}
	HelperStart    = Call[StartRequest, Outcome]{"/start"}
	HelperVsock    = Stream[VsockTarget]{"/vsock"}
	HelperStop     = Call[struct{}, Ending]{"/stop"}
)

const (
	InitLimitMemory = "memory"
)

type InitReport struct {
	CanLimit bool   `json:"canLimit,omitempty"`
	Limit    string `json:"limit,omitempty"`
}

type InitSettings struct {
	Entropy     []byte    `json:"entropy"`
	NowMs       int64     `json:"nowMs"`
	MemoryBytes int64     `json:"memoryBytes,omitempty"`
	Processes   int64     `json:"processes,omitempty"`
	Sandbox     VMSandbox `json:"sandbox"`
}

type Inspected struct {
	Home            string            `json:"home"`
	Kernel          string            `json:"kernel"`
	BootID          string            `json:"bootId"`
	UID             int               `json:"uid"`
	KVMError        string            `json:"kvmError"`
	DevicesAllowed  bool              `json:"devicesAllowed"`
	CPUs            int               `json:"cpus"`
	MemoryTotal     int64             `json:"memoryTotal"`
	MemoryAvailable int64             `json:"memoryAvailable"`
	DiskFree        int64             `json:"diskFree"`
	Programs        map[string]string `json:"programs"`
	Files           map[string]int64  `json:"files"`
	Prepared        string            `json:"prepared"`
}

type InspectRequest struct {
	Programs []string `json:"programs"`
	Files    []string `json:"files"`
}

const (
	KeeperCapabilitySetpcap   = 8
	KeeperCapabilitySysPtrace = 19
	KeeperCapabilityLease     = 28
)

type LastingFolder struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

type Listing struct {
	Listeners []GuestListener `json:"listeners"`
}

const MaxCollectedBytes = 4096

const MaxExecFrameToGuest = 16777216

const MaxHTTP2Frame = 262144

const MaxListeners = 256

const MaxLookedUp = 32

const MaxMakers = 64

const MaxRelayFrame = 262144

const MaxStrays = 4

const MaxStreams = 2000

const MaxTemporaryBytes = 16777216

const MaxTouchedPackages = 2000

const MaxUnserved = 4

const MaxWatchedReads = 64

var (
	NetConfigure  = Call[GuestNetwork, Configured]{"/net/configure"}
	NetAccept     = Stream[ConnectionID]{"/net/accept"}
	NetOwner      = Call[ConnectionID, GuestProcess]{"/net/owner"}
	NetConnection = Event[Announcement]{"connection"}
)

const OpenInside = "open"

type OpenParams struct {
	Marker         string    `json:"marker"`
	Adopt          bool      `json:"adopt,omitempty"`
	Empty          bool      `json:"empty,omitempty"`
	Skip           SkipRules `json:"skip"`
	MaxBytes       int64     `json:"maxBytes"`
	ProjectChanged int64     `json:"projectChanged"`
}

type Outcome struct {
	Error   string `json:"error"`
	Console string `json:"console"`
}

type PackParams struct {
	Env []string `json:"env"`
}

type PathList struct {
	Paths []string `json:"paths"`
}

var (
	PathsNearest = Call[PathList, []string]{"/paths/nearest"}
)

const PodEtcFolder = "/.bulkhead/etc"

const (
	PodStepPrepare = "prepare"
	PodStepSandbox = "sandbox"
	PodStepDoor    = "door"
	PodStepRelay   = "relay"
)

const PodWaitSeconds = 300

type PodFolder struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

type PodGreeting struct {
	Env     []string `json:"env"`
	Secrets []string `json:"secrets"`
}

type PodLayout struct {
	UID      int               `json:"uid"`
	GID      int               `json:"gid"`
	Lasting  []PodFolder       `json:"lasting"`
	Scratch  []string          `json:"scratch"`
	Etc      map[string]string `json:"etc"`
	Extended []string          `json:"extended"`
	Yielding []string          `json:"yielding"`
}

type PortNumber struct {
	Port uint16 `json:"port"`
}

var (
	PortsWatch   = Call[struct{}, struct{}]{"/ports/watch"}
	PortsList    = Call[struct{}, Listing]{"/ports/list"}
	PortsConnect = Stream[PortNumber]{"/ports/connect"}
	PortsChanged = Event[Listing]{"listeners"}
)

type ProcessLimit struct {
	Commands int  `json:"commands"`
	Guest    int  `json:"guest"`
	Enforce  bool `json:"enforce"`
}

const ProxyAddress = "127.0.0.1:61080"

var (
	ReadCopiesShow = Call[PathList, struct{}]{"/read-copies/show"}
	ReadCopiesEdit = Call[ReadCopyEdits, struct{}]{"/read-copies/edit"}
)

type ReadCopyEdits struct {
	Entries []ReadCopyEntry `json:"entries"`
}

type ReadCopyEntry struct {
	Path       string `json:"path"`
	Kind       string `json:"kind"`
	Content    []byte `json:"content"`
	Executable bool   `json:"executable"`
}

const (
	ReadCopyKindAbsent = "absent"
	ReadCopyKindFolder = "folder"
	ReadCopyKindLink   = "link"
	ReadCopyKindFile   = "file"
	ReadCopyKindMore   = "more"
)

type ReadParams struct {
	What string `json:"what"`
	Room int64  `json:"room"`
}

const (
	ReadsSeenLease   = "lease"
	ReadsSeenInotify = "inotify"
	ReadsSeenNone    = "none"
)

const (
	RelayFrameData = 0
	RelayFrameEnd  = 1
)

type RelayHint struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

const RunFolder = "/run/bulkhead"

const Scratch = ".bulkhead-landing"

type Script struct {
	Text string   `json:"text"`
	Args []string `json:"args"`
}

const (
	ScriptFrameStdout = 1
	ScriptFrameStderr = 2
	ScriptFrameStatus = 3
)

type Setup struct {
	Version       int           `json:"version"`
	Traits        GuestTraits   `json:"traits"`
	Workspace     string        `json:"workspace"`
	Home          string        `json:"home"`
	Shared        []string      `json:"shared,omitempty"`
	Processes     *ProcessLimit `json:"processes,omitempty"`
	ReportsMemory bool          `json:"reportsMemory,omitempty"`
	Admin         bool          `json:"admin,omitempty"`
}

type ShellMark struct {
	Phase    string   `json:"phase"`
	Status   int      `json:"status"`
	Line     string   `json:"line"`
	Cwd      string   `json:"cwd"`
	Unserved []uint16 `json:"unserved,omitempty"`
	Strays   []string `json:"strays,omitempty"`
	Read     []string `json:"read,omitempty"`
}

type SkipRules struct {
	Names    map[string][]string `json:"names"`
	Patterns []string            `json:"patterns"`
	Except   []string            `json:"except"`
	Git      string              `json:"git"`
	Packages string              `json:"packages"`
	Caches   string              `json:"caches"`
}

type SnapshotRequest struct {
	Plan      VMMPlan   `json:"plan"`
	Modules   string    `json:"modules"`
	Initrd    string    `json:"initrd"`
	Disk      string    `json:"disk"`
	DiskBytes int64     `json:"diskBytes"`
	ReadyPort int       `json:"readyPort"`
	Save      []APICall `json:"save"`
	Saved     []string  `json:"saved"`
	Into      string    `json:"into"`
}

type StartRequest struct {
	Plan         VMMPlan `json:"plan"`
	DiskPath     string  `json:"diskPath"`
	Disk         string  `json:"disk"`
	ReserveBytes int64   `json:"reserveBytes"`
}

type Step struct {
	Op       string   `json:"op"`
	Path     string   `json:"path"`
	Text     string   `json:"text"`
	Number   int      `json:"number,omitempty"`
	Tunnel   string   `json:"tunnel,omitempty"`
	SNI      string   `json:"sni,omitempty"`
	Requests []string `json:"requests"`
}

const (
	StepOpRead         = "read"
	StepOpReadlink     = "readlink"
	StepOpOpen         = "open"
	StepOpWritable     = "writable"
	StepOpRemove       = "remove"
	StepOpFifo         = "fifo"
	StepOpAppend       = "append"
	StepOpRename       = "rename"
	StepOpSymlink      = "symlink"
	StepOpHardlink     = "hardlink"
	StepOpSend         = "send"
	StepOpChmod        = "chmod"
	StepOpSignal       = "signal"
	StepOpSleep        = "sleep"
	StepOpFork         = "fork"
	StepOpAllocate     = "allocate"
	StepOpCall         = "call"
	StepOpEnvironment  = "environment"
	StepOpCapabilities = "capabilities"
	StepOpPrivileges   = "privileges"
	StepOpHTTP         = "http"
)

type StepResult struct {
	Text  string `json:"text"`
	Error string `json:"error,omitempty"`
}

const StreamWindow = 1048576

const (
	SubcommandServe     = "serve"
	SubcommandServeAs   = "serve-as"
	SubcommandSudo      = "sudo"
	SubcommandReady     = "ready"
	SubcommandOpenPorts = "open-ports"
	SubcommandSeal      = "seal"
	SubcommandLead      = "lead"
	SubcommandMark      = "mark"
	SubcommandProbe     = "probe"
	SubcommandVM        = "vm"
	SubcommandPod       = "pod"
	SubcommandWriters   = "writers"
	SubcommandWarm      = "warm"
	SubcommandPreview   = "preview"
	SubcommandEngine    = "engine"
)

var (
	SystemSettle  = Call[struct{}, struct{}]{"/system/settle"}
	SystemArchive = Stream[struct{}]{"/system/archive"}
)

var (
	TemporaryRead       = Call[TemporaryQuery, TemporaryFile]{"/temporary/read"}
	TemporaryEdit       = Call[TemporaryChange, TemporaryOutcome]{"/temporary/edit"}
	TemporaryMakeFolder = Call[TemporaryName, struct{}]{"/temporary/folder"}
)

const TemporaryFolder = "/tmp"

type TemporaryChange struct {
	Name       string `json:"name"`
	Known      string `json:"known"`
	Content    []byte `json:"content,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Remove     bool   `json:"remove,omitempty"`
}

type TemporaryFile struct {
	Kind       string `json:"kind"`
	Content    []byte `json:"content,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

const (
	TemporaryKindAbsent  = "absent"
	TemporaryKindKnown   = "known"
	TemporaryKindFile    = "file"
	TemporaryKindLarge   = "large"
	TemporaryKindFolder  = "folder"
	TemporaryKindMounted = "mounted"
	TemporaryKindOther   = "other"
)

type TemporaryName struct {
	Name string `json:"name"`
}

type TemporaryOutcome struct {
	Aside string `json:"aside,omitempty"`
}

type TemporaryQuery struct {
	Name  string `json:"name"`
	Known string `json:"known"`
}

type TerminalSize struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

const UnreadableOutside = "your computer could not read it"

const Version = 2

type VMMPlan struct {
	Firecracker string            `json:"firecracker"`
	Jailer      string            `json:"jailer"`
	Files       map[string]string `json:"files"`
	Calls       []APICall         `json:"calls"`
}

type VMSandbox struct {
	UID       int               `json:"uid"`
	GID       int               `json:"gid"`
	Hostname  string            `json:"hostname"`
	Lasting   []LastingFolder   `json:"lasting"`
	Prepend   map[string]string `json:"prepend"`
	Replace   map[string]string `json:"replace"`
	System    string            `json:"system,omitempty"`
	AllRights bool              `json:"allRights,omitempty"`
}

const (
	VsockPortReady   = 1024
	VsockPortControl = 1025
	VsockPortStream  = 1026
)

type VsockTarget struct {
	Port int `json:"port"`
}

var (
	WarmPack   = Stream[WarmParts]{"/warm/pack"}
	WarmUnpack = Stream[WarmParts]{"/warm/unpack"}
)

type WarmParts struct {
	Room  int64    `json:"room"`
	Parts []string `json:"parts"`
}

var (
	WatchStart = Call[WatchSettings, Coverage]{"/watch/start"}
	WatchTake  = Call[struct{}, []Finding]{"/watch/take"}
	WatchFound = Event[struct{}]{"watch"}
)

const (
	WatchModeAuto = "auto"
	WatchModeOn   = "on"
	WatchModeOff  = "off"
)

type WatchSettings struct {
	Watch   string      `json:"watch"`
	Decoys  []DecoyFile `json:"decoys"`
	Sockets []string    `json:"sockets"`
}

type WriteParams struct {
	Seeding     bool `json:"seeding,omitempty"`
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}
