# A resident that runs each request in a new shell, then kills all that it left running.
# The commands' input is an empty pipe. This shell's own remarks, such as "Killed", are dropped.
exec 3<&0 4>&2 2>/dev/null < <(:)
wait
SHLVL=0
echo >&3
while IFS= read -r -d '' -u 3 request; do
    (exec bash -c -- "$request" 2>&4 3<&- 4>&-)
    status=$?
    while kill -KILL -1; do :; done
    echo "$status" >&3
done
