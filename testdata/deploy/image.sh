#!/bin/bash
# image.sh localhost/NAME:TAG PATH[=DESTINATION]...
# Gives the containerd of kubernetes.sh an image of these files and folders, and of the libraries that they link.
# Kubernetes would try to pull the tag "latest", so use another.
set -euo pipefail
name=$1 work=$(mktemp -d /run/kube/image.XXXXXX)
root=$work/root
shift

libraries_of() {
	find -H "$1" -type f \( -perm /111 -o -name '*.so*' \) -exec ldd {} + 2>/dev/null | grep -oP '\s\K/\S+(?= \(0x)' || :
}

install -d -m 1777 "$root/tmp"
for item; do
	from=${item%%=*} to=${item#*=}
	mkdir -p "$root/$(dirname "$to")"
	cp -RH --preserve=mode,links -T "$from" "$root/$to"
	libraries_of "$from"
done | xargs -r realpath -s | sort -u | while read -r library; do
	[ -e "$root$library" ] || cp -L --parents "$library" "$root"
done

cd "$work"
tar -C root -cf layer.tar .
cat >config.json <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ["sleep", "infinity"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -c-64)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["'"$name"'"], "Layers": ["layer.tar"]}]' >manifest.json
tar -c manifest.json config.json layer.tar | ctr -n k8s.io image import - >/dev/null
rm -r "$work"
