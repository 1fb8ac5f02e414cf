# Usage: sweep.sh DIRECTORY
#
# Deletes a temporary cluster once standard input, a pipe that only the parent holds, yields a line
# or closes. Its server is shutting down at that moment, and gets ten seconds to finish.
read -r _
tries=0
while [ -e "$1/data/postmaster.pid" ] && [ $((tries += 1)) -le 100 ]; do sleep 0.1; done
# An interrupted initdb may still be writing.
rm -rf "$1" || { sleep 1 && rm -rf "$1"; }
