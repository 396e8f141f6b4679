#!/usr/bin/env bash
# A one-node Kubernetes cluster. It is process 1 of new network, mount and process namespaces, and ends with its input.
# Usage: cluster.sh FOLDER, which has the settings that cluster.ts writes.
set -euo pipefail
[ $$ = 1 ] || { echo 'This needs namespaces of its own.' >&2; exit 1; }
cd "$1"

# The kubelet would set these for the whole machine. It leaves alone one that reads as it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=${setting%=*}
  [ -e "/proc/sys/$file" ] || continue
  echo "${setting#*=}" >"sysctl-${file//\//-}"
  mount --bind "sysctl-${file//\//-}" "/proc/sys/$file"
done
for folder in /run /var/log /var/lib/cni /var/lib/kubelet; do
  mkdir -p $folder
  mount -t tmpfs tmpfs $folder
done
# Where the controller manager's own provisioner makes volumes.
mkdir -p volumes /tmp/hostpath_pv
mount --bind volumes /tmp/hostpath_pv
mount --make-rshared /

ip link set lo up
ip link add node type bridge
ip address add 10.98.0.1/24 dev node
ip link set node up

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test-cluster \
  -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt 2>/dev/null
openssl ec -in server.key -pubout -out server.pub 2>/dev/null

run() { "$@" >>"$1.log" 2>&1; }
run etcd --data-dir /run/etcd --unsafe-no-fsync --log-level error &
run containerd --config containerd.toml &
# A test restarts the API server by writing a line to `restart`.
mkfifo -m 666 restart
while :; do
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.98.0.1 --cert-dir /run/certs \
    --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file server.pub --service-account-signing-key-file server.key \
    --service-account-issuer https://cluster.test --service-cluster-ip-range 10.97.0.0/24 \
    --kubelet-preferred-address-types InternalIP >>kube-apiserver.log 2>&1 &
  read -r <restart
  kill -9 $!
  wait $! || true
done &
run socat -b 262144 UNIX-LISTEN:api.sock,fork,mode=666,backlog=256 TCP:127.0.0.1:6443,nodelay &

until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
for image in images/*.tar; do run ctr --namespace k8s.io images import "$image"; done
until kubectl --kubeconfig admin.json get --raw /readyz >/dev/null 2>&1; do sleep 1; done
run kube-controller-manager --kubeconfig admin.json --leader-elect=false --secure-port 0 --enable-hostpath-provisioner \
  --flex-volume-plugin-dir /run/volume-plugins --root-ca-file server.crt --node-monitor-grace-period 10m --controllers \
  serviceaccount,root-ca-cert-publisher,persistentvolume-binder,pvc-protection,pv-protection,resourcequota,nodelifecycle &
run kube-scheduler --kubeconfig admin.json --leader-elect=false --secure-port 0 &
run kubelet --kubeconfig admin.json --config kubelet.json --hostname-override node --node-ip 10.98.0.1 &
touch started
read -r || true
