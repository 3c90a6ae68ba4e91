#!/bin/sh
# Adds the CAs of node-settings to the trust store of this distribution.
set -eu
cd /etc/node-settings/cas
if [ -d /etc/pki/ca-trust/source/anchors ]; then
  # Red Hat and its relatives.
  cp ./*.crt /etc/pki/ca-trust/source/anchors
  update-ca-trust
elif [ -d /etc/pki/trust/anchors ]; then
  # SUSE.
  cp ./*.crt /etc/pki/trust/anchors
  update-ca-certificates
elif [ -d /usr/local/share/ca-certificates ]; then
  # Debian and Ubuntu.
  cp ./*.crt /usr/local/share/ca-certificates
  update-ca-certificates
else
  # Photon has a command of its own, and Flatcar has Debian's. Both look for .pem files.
  for file in *.crt; do
    cp "$file" "/etc/ssl/certs/$file.pem"
  done
  if command -v rehash_ca_certificates.sh >/dev/null; then
    rehash_ca_certificates.sh
  else
    update-ca-certificates
  fi
fi
