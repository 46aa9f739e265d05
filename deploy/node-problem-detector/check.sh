#!/bin/sh
# node-problem-detector takes status 1 as the problem. A Python that cannot start exits 1 too, so
# the words must agree.
report=$(/usr/local/bin/cltrace health "$@")
status=$?
printf '%s\n' "${report:-cannot tell: cltrace health exited $status}"
case $status:$report in
0:*) exit 0 ;;
1:unusable:*) exit 1 ;;
*) exit 2 ;;
esac
