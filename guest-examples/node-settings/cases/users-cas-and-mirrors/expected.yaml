- cluster: default/demo
  role: control plane
  sets:
    spec:
      template:
        spec:
          kubeadmConfigSpec:
            files:
            - content: net.ipv4.ip_forward = 1
              path: /etc/sysctl.d/forward.conf
            - content: |
                -----BEGIN CERTIFICATE-----
                MIIB
                -----END CERTIFICATE-----
              owner: root:root
              path: /etc/node-settings/cas/node-settings-0.crt
              permissions: "0644"
            - content: |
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
              owner: root:root
              path: /etc/node-settings/trust-cas.sh
              permissions: "0644"
            - contentFrom:
                secret:
                  key: username
                  name: mirror
              owner: root:root
              path: /etc/node-settings/logins/0/username
              permissions: "0600"
            - contentFrom:
                secret:
                  key: password
                  name: mirror
              owner: root:root
              path: /etc/node-settings/logins/0/password
              permissions: "0600"
            - content: |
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
              owner: root:root
              path: /etc/node-settings/mirror-logins.sh
              permissions: "0644"
            - content: |
                [host."https://cache.example.com"]
                  capabilities = ["pull", "resolve"]
              owner: root:root
              path: /etc/containerd/certs.d/_default/hosts.toml
              permissions: "0600"
            - content: |
                [host."https://mirror.example.com/v2/hub"]
                  capabilities = ["pull", "resolve"]
                  override_path = true
                [host."https://mirror.example.com/v2/hub".header]
                  Authorization = "Basic @login-0@"
                [host."http://10.0.0.5:5000"]
                  capabilities = ["pull", "resolve"]
              owner: root:root
              path: /etc/containerd/certs.d/docker.io/hosts.toml
              permissions: "0600"
            preKubeadmCommands:
            - sh /etc/node-settings/mirror-logins.sh
            - sh /etc/node-settings/trust-cas.sh
            - systemctl daemon-reload && systemctl restart containerd
            users:
            - groups: adm
              name: ops
              shell: /bin/bash
              sshAuthorizedKeys:
              - ssh-ed25519 AAAA ops@example.com
              sudo: ALL=(ALL) NOPASSWD:ALL
- cluster: default/demo
  role: deployment md-0 bootstrap
  sets:
    spec:
      template:
        spec:
          files:
          - content: |
              -----BEGIN CERTIFICATE-----
              MIIB
              -----END CERTIFICATE-----
            owner: root:root
            path: /etc/node-settings/cas/node-settings-0.crt
            permissions: "0644"
          - content: |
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
            owner: root:root
            path: /etc/node-settings/trust-cas.sh
            permissions: "0644"
          - contentFrom:
              secret:
                key: username
                name: mirror
            owner: root:root
            path: /etc/node-settings/logins/0/username
            permissions: "0600"
          - contentFrom:
              secret:
                key: password
                name: mirror
            owner: root:root
            path: /etc/node-settings/logins/0/password
            permissions: "0600"
          - content: |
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
            owner: root:root
            path: /etc/node-settings/mirror-logins.sh
            permissions: "0644"
          - content: |
              [host."https://cache.example.com"]
                capabilities = ["pull", "resolve"]
            owner: root:root
            path: /etc/containerd/certs.d/_default/hosts.toml
            permissions: "0600"
          - content: |
              [host."https://mirror.example.com/v2/hub"]
                capabilities = ["pull", "resolve"]
                override_path = true
              [host."https://mirror.example.com/v2/hub".header]
                Authorization = "Basic @login-0@"
              [host."http://10.0.0.5:5000"]
                capabilities = ["pull", "resolve"]
            owner: root:root
            path: /etc/containerd/certs.d/docker.io/hosts.toml
            permissions: "0600"
          preKubeadmCommands:
          - sh /etc/node-settings/mirror-logins.sh
          - sh /etc/node-settings/trust-cas.sh
          - systemctl daemon-reload && systemctl restart containerd
          - swapoff -a
          users:
          - groups: adm
            name: ops
            shell: /bin/bash
            sshAuthorizedKeys:
            - ssh-ed25519 AAAA ops@example.com
            sudo: ALL=(ALL) NOPASSWD:ALL
