#!/bin/sh
# Usage: [DESTDIR=...] [PREFIX=/usr/local] [PYTHON=...] [EXTRAS=otlp] systemd/install.sh
# Installs this checkout in a virtual environment of its own, with the files of its service.
# With DESTDIR it only writes files there. It never enables the service.
set -eu
umask 022
# The build imports scripts/, and must leave nothing of root's in the checkout.
export PYTHONDONTWRITEBYTECODE=1

checkout=$(cd "$(dirname "$0")/.." && pwd)
destdir=${DESTDIR:-}
prefix=${PREFIX:-/usr/local}
prefix=${prefix%/}
extras=${EXTRAS-otlp}
# The system's own Python first: the one on PATH often lives in a home folder.
python=${PYTHON:-$(PATH=/usr/bin:$PATH command -v python3 || echo python3)}

fail() {
    echo "install: $*" >&2
    exit 1
}

check_path() {
    case $2 in
    *[!A-Za-z0-9/._+~-]*) fail "$1 may hold only letters, digits and /._+~- but is '$2'" ;;
    /*) ;;
    *) fail "$1 must be an absolute path, not '$2'" ;;
    esac
}

check_service_sees() {
    case $1 in
    /home/* | /root/* | /run/user/* | /tmp/* | /var/tmp/*)
        fail "the service's sandbox hides $1. $2"
        ;;
    esac
}

check_everything() {
    check_path PREFIX "$prefix/"
    check_service_sees "$prefix/" "Choose another PREFIX."
    if [ -n "$destdir" ]; then
        case $destdir in /*) ;; *) destdir=$PWD/$destdir ;; esac
        check_path DESTDIR "$destdir"
    elif [ "$(id -u)" != 0 ]; then
        fail "this needs root: run 'sudo make install', or stage the files with DESTDIR=FOLDER."
    fi
    python=$("$python" -c 'import ensurepip, os, sys
assert sys.version_info >= (3, 10)
print(os.path.realpath(sys.executable))' 2>/dev/null) ||
        fail "needs Python 3.10 or newer with its venv module (Debian, Ubuntu: python3-venv)." \
            "Install that, or name one with PYTHON=/path/to/python3."
    # Staged files may be meant for another machine, so only a real install insists.
    [ -n "$destdir" ] || check_service_sees "$python" "Name another with PYTHON=/usr/bin/python3."
}

pip_install() {
    CLTRACE_MANYLINUX=$1 "$venv/bin/python" -I -m pip install --quiet \
        --disable-pip-version-check "$checkout${extras:+[$extras]}"
}

mirror() {
    "$python" -I "$checkout/scripts/mirror_folder.py" "$@"
}

# Earlier installs made this a link into the environment, so containers have the link's target
# mounted. A mount follows a folder that is renamed, which takes it out of pip's reach.
keep_the_mounted_folder() {
    [ -L "$home/cltrace" ] || return 0
    mounted=$(readlink -e "$home/cltrace" || true)
    rm "$home/cltrace"
    if [ -n "$mounted" ]; then
        mv "$mounted" "$home/cltrace"
        cp -a "$home/cltrace" "$mounted"
    fi
}

install_program() {
    home=$destdir$prefix/lib/cltrace
    venv=$home/venv
    keep_the_mounted_folder
    [ "$(readlink -f "$venv/bin/python")" = "$python" ] || "$python" -m venv --clear "$venv"
    # Containers mount the recorder, and their glibc may be older than this host's.
    pip_install "$(uname -m)" || {
        echo "install: that failed with the recorder built for glibc 2.17. Trying again for this" \
            "host alone: containers with an older glibc will run untraced." >&2
        pip_install ""
    }
    if [ -n "$destdir" ]; then
        grep -lIF "$destdir$prefix" "$venv/pyvenv.cfg" "$venv"/bin/* | while read -r file; do
            sed -i "s|$destdir$prefix|$prefix|g" "$file"
        done
    fi
    # Traced services and containers use this copy, since pip deletes its own at each install.
    package=$(echo "$venv"/lib/python*/site-packages/cltrace)
    if [ -e "$package/native/libcltrace.so" ]; then
        mirror "$package" "$home/cltrace"
    elif [ -e "$home/cltrace/native/libcltrace.so" ]; then
        echo "install: the recorder could not be built. $home/cltrace keeps the last one, but" \
            "'cltrace run' will not trace." >&2
    else
        mirror "$package" "$home/cltrace"
        echo "install: the recorder could not be built, so programs will run untraced." >&2
    fi
    mkdir -p "$destdir$prefix/bin"
    for program in cltrace cltrace-exporter; do
        ln -sf "../lib/cltrace/venv/bin/$program" "$destdir$prefix/bin/$program"
    done
}

# By rename, since Slurm may be running the old one.
install_file() {
    mkdir -p "$(dirname "$destdir$2")"
    sed "s|/usr/local/|$prefix/|g" "$checkout/$1" >"$destdir$2.new"
    [ ! -x "$checkout/$1" ] || chmod +x "$destdir$2.new"
    mv -f "$destdir$2.new" "$destdir$2"
}

install_service() {
    # systemd looks under these two prefixes only.
    case $prefix in /usr | /usr/local) config=$prefix/lib ;; *) config=/etc ;; esac
    install_file systemd/cltrace-exporter.service "$config/systemd/system/cltrace-exporter.service"
    install_file systemd/sysusers.conf "$config/sysusers.d/cltrace.conf"
    install_file systemd/tmpfiles.conf "$config/tmpfiles.d/cltrace.conf"
    install_file systemd/trace.conf "$prefix/share/cltrace/trace.conf"
    settings=/etc/cltrace/exporter.env
    if [ -e "$destdir$settings" ] || [ -L "$destdir$settings" ]; then
        echo "Keeping $destdir$settings"
    else
        install_file systemd/exporter.env "$settings"
        # It may come to hold an OTLP token, and it is systemd that reads it.
        chmod 600 "$destdir$settings"
    fi
}

# Prometheus and Grafana may have these folders mounted too.
install_shared_files() {
    share=$prefix/share/cltrace
    for folder in docs dashboards/grafana dashboards/prometheus/rules; do
        mirror "$checkout/$folder" "$destdir$share/${folder#dashboards/}"
    done
    for file in $(cd "$checkout" && echo dashboards/prometheus/*.yml deploy/slurm/*.* \
        deploy/node-problem-detector/*.json deploy/node-problem-detector/*.sh); do
        install_file "$file" "$share/${file#*/}"
    done
}

prepare_this_host() {
    systemd-sysusers "$config/sysusers.d/cltrace.conf"
    systemd-tmpfiles --create "$config/tmpfiles.d/cltrace.conf"
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload
        systemctl try-restart cltrace-exporter.service
    fi
}

check_everything
if [ -n "$destdir" ]; then
    mkdir -p "$destdir"
    destdir=$(cd "$destdir" && pwd)
fi
echo "Installing cltrace in $destdir$prefix/lib/cltrace with $python"
install_program
install_service
install_shared_files
if [ -n "$destdir" ]; then
    echo "Staged in $destdir. No user was created, and nothing was started."
else
    prepare_this_host
    echo "Installed. Next: sudo systemctl enable --now cltrace-exporter && $prefix/bin/cltrace doctor"
fi
