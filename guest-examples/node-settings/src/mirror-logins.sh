#!/bin/sh
# Puts each mirror's login in the place that its hosts.toml keeps for it. No password appears in a program's arguments.
set -eu
for folder in /etc/node-settings/logins/*/; do
  username=$(tr -d '\r\n' <"$folder/username")
  password=$(tr -d '\r\n' <"$folder/password")
  login=$(printf '%s:%s' "$username" "$password" | base64 | tr -d '\n')
  printf 's|@login-%s@|%s|\n' "$(basename "$folder")" "$login" | sed -i -f - /etc/containerd/certs.d/*/hosts.toml
  rm -r "$folder"
done
