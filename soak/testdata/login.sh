#!/bin/sh
# login.sh -x HOST /bin/sh stands in for ssh. There is no exec, so that the shell outlives a signal to this, as a remote one would.
SOAK_HOST=$2 "$3"
exit
