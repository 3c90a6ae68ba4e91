#!/bin/sh
# Points kube-vip at the kubeconfig $1, on the one machine that runs `kubeadm init`. No other has super-admin.conf.
set -eu
# cloud-init keeps kubeadm's configuration in the first file, and Ignition in the second.
if ! grep -qs '^kind: InitConfiguration' /run/kubeadm/kubeadm.yaml /etc/kubeadm.yml; then
  exit 0
fi
# The kubelet would take a temporary file in its own folder for another pod.
sed "s|^\( *path: /etc/kubernetes/\).*admin\.conf$|\1$1|" /etc/kubernetes/manifests/kube-vip.yaml >/etc/kubernetes/kube-vip.new
mv /etc/kubernetes/kube-vip.new /etc/kubernetes/manifests/kube-vip.yaml
