# In namespaces of its own, with a real `systemd --user`: an IDE's scope starts a job, and is then killed.
set -eu
mount -t tmpfs none /run
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/user/0
group=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/$1
mkdir "$group"
echo $$ >"$group/cgroup.procs"
export XDG_RUNTIME_DIR=/run/user/0
/lib/systemd/systemd --user --unit=basic.target &
until systemd-run --user --scope --quiet true 2>/dev/null; do sleep .05; done

mkfifo started
ide='env -u XDG_RUNTIME_DIR $0 prockeep start --name web sleep 600; echo >started; exec sleep 600'
systemd-run --user --scope --quiet --unit=ide sh -c "$ide" "$2" >/dev/null &
read -r _ <started
prockeep doctor --json >doctor.json
systemctl --user kill --signal=KILL ide.scope
while systemctl --user is-active --quiet ide.scope; do sleep .05; done
prockeep status --json web >status.json
