# A resident that runs each request in a new shell, then kills all that it left running.
# The commands' input is an empty pipe. This shell's own remarks, such as "Killed", are dropped.
exec 3<&0 4>&2 2>/dev/null < <(:)
wait
SHLVL=0

# What one call shares with the next, as far as /proc shows it: the flags and locks of its streams, what it
# inherits from this process, and the sandbox's network, System V objects and keys. The host checks the rest.
look() {
    state=()
    for file in 1/fdinfo/{0,1,4} 1/{limits,oom_score_adj,coredump_filter,autogroup,net/dev} \
        sysvipc/{shm,sem,msg} key-users; do
        mapfile -O "${#state[@]}" -u 5 state 5<"/proc/$file"
    done
}

look
began=${state[*]}
echo >&3
while IFS= read -r -d '' -u 3 request; do
    (exec bash -c -- "$request" 2>&4 3<&- 4>&-)
    status=$?
    while kill -KILL -1; do :; done
    look
    # If the call changed any of that, or wrote to its own input, the sandbox ends with it. So it does after a
    # signal, which may have reached the whole process group.
    if [ "${state[*]}" != "$began" ] || ((status > 128)) || read -r -d '' -n 1; then exit "$status"; fi
    echo "$status" >&3
done
