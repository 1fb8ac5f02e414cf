# Usage: supervise.sh SIGNAL PROGRAM [ARGUMENT...]
#
# Runs PROGRAM until standard input, a pipe that only the parent holds, yields the name of a signal
# or closes. Any death of the parent closes it; SIGNAL is then the one sent.
#
# The parent passes the cluster's locked directory as standard output. PROGRAM gets it as
# descriptor 4, so the lock lasts for as long as any of its processes does.
default=$1
shift
exec 3<&0 4<&1 </dev/null >&2

"$@" 3<&- &
program=$!
(
    exec 4<&-
    read -r signal <&3 || signal=$default
    # A signal that arrives before the program has set its handlers is ignored.
    while kill -s "$signal" "$program" 2>/dev/null; do sleep 0.1; done
) &
watcher=$!

wait "$program"
status=$?
kill "$watcher" 2>/dev/null
exit "$status"
