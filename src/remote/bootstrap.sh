# What the device's sh reads from its standard input: it finds or receives the static recorder, and
# becomes its relay. The braces have it read whole before any of it runs, since the desk's replies
# and the recorder come by the same way. Each is sent only when asked for, so that nothing can be
# read ahead. It needs uname, mkdir, chmod, cat, mv, rm and head.
# shellcheck shell=dash
{
    # A login script may have left a line unfinished.
    dwell_say() { echo && echo "@dwell@ $*"; }

    # Only the very file that the desk has will do, not an older or a cut one.
    dwell_run() {
        if [ -f "$1" ] && [ "$("$1" checksum 2>/dev/null </dev/null)" = "$dwell_sum" ]; then
            [ -z "$2" ] || mv -f "$1" "$2" || return
            exec "${2:-$1}" relay
        fi
    }

    # Whoever owns the folder chooses what is run from it.
    dwell_is_own() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }

    dwell_tidy() {
        for dwell_file in "$dwell_folder"/dwell-recorder-*; do
            [ "$dwell_file" = "$dwell_folder/$dwell_name" ] || rm -f "$dwell_file"
        done
        for dwell_file in "$dwell_folder"/draft.*; do
            kill -0 "${dwell_file##*.}" 2>/dev/null || rm -f "$dwell_file"
        done
    }

    # Returns only if this is no place for it, with the reason in dwell_fault.
    dwell_copy() {
        dwell_fault="cannot be written"
        (umask 077 && mkdir -p "$dwell_folder") 2>/dev/null || return
        dwell_is_own "$dwell_folder" || { dwell_fault="${dwell_folder##*/} is not yours" && return; }
        { chmod 700 "$dwell_folder" && echo : >"$dwell_draft"; } 2>/dev/null || return
        dwell_fault="runs no programs"
        { chmod 700 "$dwell_draft" && "$dwell_draft"; } 2>/dev/null </dev/null || return
        dwell_tidy
        dwell_say send
        dwell_fault="has no room"
        # It is counted in lines, since a small busybox has no head -c.
        # After a failure the rest must still be read, or it would be taken for what comes next.
        head -n "$dwell_lines" |
            { cat >"$dwell_draft" || { cat >/dev/null && false; }; } 2>/dev/null || return
        dwell_run "$dwell_draft" "$dwell_folder/$dwell_name"
        rm -f "$dwell_draft"
        dwell_say unusable
        exit 1
    }

    dwell_say cpu "$(uname -m)"
    read -r dwell_sum dwell_lines || exit 1
    dwell_name=dwell-recorder-$dwell_sum
    dwell_own=dwell-recorder-$(id -u 2>/dev/null || echo "$LOGNAME")
    dwell_run "$(command -v dwell-recorder)"
    set -- "${TMPDIR%/}" /tmp "$XDG_RUNTIME_DIR" /dev/shm /var/tmp /data/local/tmp "$HOME"
    for dwell_place; do
        [ -n "$dwell_place" ] && dwell_is_own "$dwell_place/$dwell_own" &&
            dwell_run "$dwell_place/$dwell_own/$dwell_name"
    done
    for dwell_place; do
        [ -d "$dwell_place" ] || continue
        dwell_folder=$dwell_place/$dwell_own
        dwell_draft=$dwell_folder/draft.$$
        dwell_copy
        dwell_is_own "$dwell_folder" && rm -f "$dwell_draft" 2>/dev/null &&
            rmdir "$dwell_folder" 2>/dev/null
        dwell_say unfit "$dwell_place: $dwell_fault"
    done
    dwell_say homeless
    exit 1
}
