module bulkhead/guest

go 1.26.0

require (
	github.com/creack/pty v1.1.24
	github.com/pierrec/lz4/v4 v4.2.0
	github.com/vishvananda/netlink v1.3.1
	golang.org/x/net v0.65.0
	golang.org/x/sys v0.51.0
)

require github.com/vishvananda/netns v0.0.5 // indirect
