# A job of the race storm: job.sh KIND [NAME]. It keeps a ledger of what it printed, to compare with what was stored.
ledger=ledgers/$PROCKEEP_JOB.$$ count=0
: >>"$ledger"

say() {
    count=$((count + 1))
    echo "<$$:$count:$1>"
    echo >>"$ledger"
}

if [ "$2" ]; then
    read -r holder <"holders/$2" && kill -0 "$holder" 2>&- && echo "$PROCKEEP_JOB shares $2 with PID $holder" >>clashes
    echo $$ >"holders/$2"
fi

say up
case $1 in
quick) say bye ;;
failing) exit 3 ;;
leaving) sleep 600 & ;;
ticking) while sleep .1; do say tick; done ;;
stubborn | reading)
    [ "$1" = reading ] || trap '' TERM
    while read -r line; do say "$line"; done
    ;;
esac
