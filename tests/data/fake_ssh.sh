#!/bin/sh
# Stands in for ssh: runs the remote command on this machine, with ./HOST as the home directory, after its .profile.
echo "$*" >>ssh.log
while [ "$1" != -- ]; do shift; done
mkdir -p "$2"
cd "$2" || exit
export HOME="$PWD"
# shellcheck source=/dev/null
[ ! -e .profile ] || . ./.profile
exec sh -c "$3"
